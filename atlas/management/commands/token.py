from argparse import ArgumentParser
from typing import Any

from atlas.accounts import people
from atlas.errors import InputError
from atlas.management import base
from atlas.models import ApiToken


class Command(base.Command):
    help = "Creates, lists and revokes API tokens. A token acts with its user's role."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="print a new token, which cannot be shown again")
        create.add_argument("user")
        create.add_argument("--name", default="command line", help="what it is for")
        actions.add_parser("list", help="list the tokens in force")
        actions.add_parser("revoke", help="revoke a token").add_argument("prefix", help="as listed")

    def handle(self, *, action: str, user: str = "", name: str = "", prefix: str = "", **_: Any) -> None:
        in_force = ApiToken.objects.filter(revoked_at=None).select_related("user").order_by("pk")
        if action == "create":
            self.say(people.issue_token(people.find_user(user), name=name)[1])
        elif action == "list":
            for token in in_force:
                self.say(f"{token.prefix}\t{token.user}\t{token.created_at:%Y-%m-%d}\t{token.name}")
        elif revoked := in_force.filter(prefix=prefix[: people.PREFIX_LENGTH]).first():
            people.revoke_token(revoked)
            self.say(f"Revoked {revoked}")
        else:
            raise InputError("No token in force has that prefix: see `markerlens token list`")
