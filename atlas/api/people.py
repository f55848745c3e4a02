"""Accounts and tokens."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from atlas.accounts import people
from atlas.api.requests import Body, validated
from atlas.api.views import Readable
from atlas.models import ApiToken, Role, User


class UserSerializer(serializers.ModelSerializer):
    name = serializers.CharField(source="username")
    active = serializers.BooleanField(source="is_active")

    class Meta:
        model = User
        fields = ["id", "name", "role", "active"]


class AddedUserSerializer(UserSerializer):
    password = serializers.CharField(read_only=True, help_text="Generated, and not shown again")

    class Meta(UserSerializer.Meta):
        fields = [*UserSerializer.Meta.fields, "password"]


class NewUserSerializer(Body):
    name = serializers.CharField(max_length=150)
    role = serializers.ChoiceField(Role.values, default=Role.VIEWER.value)


class AccessSerializer(Body):
    role = serializers.ChoiceField(Role.values, required=False)
    active = serializers.BooleanField(required=False, help_text="A closed account's tokens stop working")


class TokenSerializer(serializers.ModelSerializer):
    user = serializers.CharField(source="user.username")

    class Meta:
        model = ApiToken
        fields = ["id", "user", "name", "prefix", "created_at"]


class IssuedTokenSerializer(TokenSerializer):
    secret = serializers.CharField(read_only=True, help_text="Not shown again")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "secret"]


class NewTokenSerializer(Body):
    name = serializers.CharField(max_length=100, help_text="What it is for")


class Users(Readable):
    """Accounts."""

    queryset = User.objects.all()
    serializer_class = UserSerializer
    role = Role.ADMIN

    @extend_schema(request=NewUserSerializer, responses={201: AddedUserSerializer})
    def create(self, request: Request) -> Response:
        """Adds an account with a generated password."""
        user, password = people.add_user(**validated(NewUserSerializer, request.data))
        return Response({**UserSerializer(user).data, "password": password}, status=201)

    @extend_schema(request=AccessSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Changes a role, or closes or reopens an account."""
        user = self.get_object()
        people.change_access(user, **validated(AccessSerializer, request.data))
        return self.show(user)

    @extend_schema(request=NewTokenSerializer, responses={201: IssuedTokenSerializer})
    @action(detail=True, methods=["post"])
    def tokens(self, request: Request, pk: str) -> Response:
        """Issues a token that acts with this account's role."""
        token, secret = people.issue_token(self.get_object(), **validated(NewTokenSerializer, request.data))
        return Response({**TokenSerializer(token).data, "secret": secret}, status=201)

    @action(detail=False, role=Role.VIEWER)
    def me(self, request: Request) -> Response:
        """The account that is asking."""
        return self.show(self.user)


class Tokens(Readable):
    """Your tokens that are in force. An admin sees everyone's."""

    queryset = ApiToken.objects.filter(revoked_at=None).select_related("user")
    serializer_class = TokenSerializer
    role = Role.VIEWER

    def filter_queryset(self, queryset: Any) -> QuerySet[Any, Any]:
        return queryset if self.user.can_administer else queryset.filter(user=self.user)

    def destroy(self, request: Request, pk: str) -> Response:
        """Revokes a token at once."""
        people.revoke_token(self.get_object())
        return Response(status=204)
