"""Accounts, API tokens, and the limit on failed logins."""

import hashlib
import secrets
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db.models import Count, Q
from django.utils import timezone

from atlas.errors import InputError, LimitError
from atlas.models import ApiToken, LoginAttempt, Role, User

FIRST_ADMIN = "admin"
PREFIX_LENGTH = 11
LOGIN_WINDOW_MINUTES = 15
LOGIN_TRIES = 5
# A wider limit, against one address that tries many accounts and many addresses that try one.
LOGIN_TRIES_PER_ADDRESS_OR_NAME = 50


def add_user(*, name: str, role: str) -> tuple[User, str]:
    """The new account and its generated password."""
    user = User(username=name, role=role)
    password = _generate_password(user)
    try:
        user.full_clean()
    except ValidationError as error:
        raise InputError(f"Cannot add {name!r}: {' '.join(error.messages)}") from error
    user.save()
    return user, password


def find_user(name: str) -> User:
    user = User.objects.filter(username=name).first()
    if user is None:
        raise InputError(f"There is no user {name!r}. Add one with `markerlens user add {name}`")
    return user


def reset_password(user: User) -> str:
    password = _generate_password(user)
    user.save(update_fields=["password"])
    return password


def change_access(user: User, *, role: str | None = None, active: bool | None = None) -> None:
    """Changes a role, or closes or reopens an account. The last admin cannot be removed."""
    was_admin = user.is_active and user.can_administer
    if role is not None:
        user.role, user.is_superuser = role, user.is_superuser and role == Role.ADMIN
    if active is not None:
        user.is_active = active
    others = User.objects.filter(is_active=True).exclude(pk=user.pk)
    is_admin = user.is_active and user.can_administer
    if was_admin and not is_admin and not any(other.can_administer for other in others):
        raise InputError(f"{user} is the only admin: make someone else an admin first")
    user.save(update_fields=["role", "is_superuser", "is_active"])


def issue_token(user: User, *, name: str) -> tuple[ApiToken, str]:
    """The token's record and its secret, which cannot be shown again."""
    secret = f"ml_{secrets.token_hex(24)}"
    token = ApiToken.objects.create(
        user=user, name=name[:100], prefix=secret[:PREFIX_LENGTH], digest=_digest(secret)
    )
    return token, secret


def revoke_token(token: ApiToken) -> None:
    ApiToken.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now())


def find_token(secret: str) -> ApiToken | None:
    valid = ApiToken.objects.filter(revoked_at=None, user__is_active=True)
    return valid.select_related("user").filter(digest=_digest(secret)).first()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _generate_password(user: User) -> str:
    password = "-".join(secrets.token_hex(3) for _ in range(3))
    user.set_password(password)
    return password


def admit_login_attempt(name: str, address: str) -> None:
    """Counts an attempt before its password is checked, so that parallel guesses count too."""
    start = timezone.now() - timedelta(minutes=LOGIN_WINDOW_MINUTES)
    LoginAttempt.objects.filter(created_at__lt=start).delete()
    attempt = LoginAttempt.objects.create(name_digest=_digest(name.casefold()), address=address)
    by_name, by_address = Q(name_digest=attempt.name_digest), Q(address=address)
    counts = LoginAttempt.objects.aggregate(
        both=Count("pk", filter=by_name & by_address),
        of_name=Count("pk", filter=by_name),
        of_address=Count("pk", filter=by_address),
    )
    if counts["both"] > LOGIN_TRIES or max(counts.values()) > LOGIN_TRIES_PER_ADDRESS_OR_NAME:
        attempt.delete()  # Refusals do not prolong the wait.
        raise LimitError(f"Too many failed attempts. Try again in {LOGIN_WINDOW_MINUTES} minutes.")


def forget_login_attempts(name: str, address: str) -> None:
    LoginAttempt.objects.filter(name_digest=_digest(name.casefold()), address=address).delete()
