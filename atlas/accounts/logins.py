"""Limits the rate of failed logins."""

import hashlib
from datetime import timedelta

from django.db.models import Count, Q
from django.utils import timezone

from atlas.errors import LimitError
from atlas.models import LoginAttempt

WINDOW_MINUTES = 15
TRIES = 5
# A wider limit, against one address that tries many accounts and many addresses that try one.
TRIES_PER_ADDRESS_OR_NAME = 50


def admit_attempt(name: str, address: str) -> None:
    """Counts an attempt before its password is checked, so that parallel guesses count too."""
    LoginAttempt.objects.filter(created_at__lt=timezone.now() - timedelta(minutes=WINDOW_MINUTES)).delete()
    attempt = LoginAttempt.objects.create(name_digest=_name_digest(name), address=address)
    by_name, by_address = Q(name_digest=attempt.name_digest), Q(address=address)
    counts = LoginAttempt.objects.aggregate(
        both=Count("pk", filter=by_name & by_address),
        of_name=Count("pk", filter=by_name),
        of_address=Count("pk", filter=by_address),
    )
    if counts["both"] > TRIES or max(counts.values()) > TRIES_PER_ADDRESS_OR_NAME:
        attempt.delete()  # Refusals do not prolong the wait.
        raise LimitError(f"Too many failed attempts. Try again in {WINDOW_MINUTES} minutes.")


def forget_attempts(name: str, address: str) -> None:
    LoginAttempt.objects.filter(name_digest=_name_digest(name), address=address).delete()


def _name_digest(name: str) -> str:
    return hashlib.sha256(name.casefold().encode()).hexdigest()
