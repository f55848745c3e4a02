"""Accounts, their roles and their API tokens."""

from django.contrib.auth.models import AbstractUser
from django.db import models


class Role(models.TextChoices):
    """Each role may do all that the ones before it may."""

    VIEWER = "viewer"
    CURATOR = "curator"
    ADMIN = "admin"


class User(AbstractUser):
    role = models.CharField(max_length=10, choices=Role, default=Role.VIEWER)

    def has_role(self, role: str) -> bool:
        return self.is_superuser or Role.values.index(self.role) >= Role.values.index(role)

    @property
    def can_curate(self) -> bool:
        return self.has_role(Role.CURATOR)

    @property
    def can_administer(self) -> bool:
        return self.has_role(Role.ADMIN)


class ApiToken(models.Model):
    """Only a hash is kept, so a copy of the database gives no access."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    prefix = models.CharField(max_length=12)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)"


class LoginAttempt(models.Model):
    """A recent login that has not succeeded. It is in the database so that all web servers count together."""

    name_digest = models.CharField(max_length=64, help_text="Hashed, since people type passwords as names")
    address = models.CharField(max_length=64)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return f"login attempt from {self.address}"
