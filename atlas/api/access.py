"""Authentication by token, and permission by role."""

from typing import Any

from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from atlas.accounts.people import find_token
from atlas.models import ApiToken, Role, User


class TokenAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, ApiToken] | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() not in ("bearer", "token"):
            return None
        token = find_token(secret.strip())
        if token is None:
            raise AuthenticationFailed("The token is unknown or revoked")
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def role_needed(view: Any, method: str) -> str:
    """Viewers read and curators write, unless the view names a `role`."""
    return getattr(view, "role", None) or (Role.VIEWER if method in SAFE_METHODS else Role.CURATOR)


class HasRole(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        if not isinstance(request.user, User):
            return False
        role = role_needed(view, request.method or "")
        if not request.user.has_role(role):
            raise PermissionDenied(f"This needs the {role} role, and yours is {request.user.role}")
        return True
