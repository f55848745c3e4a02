from argparse import ArgumentParser
from typing import Any

from atlas.accounts import people
from atlas.management import base
from atlas.models import Role, User


class Command(base.Command):
    help = "Adds people, and sets their roles and passwords."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="list everyone")
        named = {
            action: actions.add_parser(action, help=summary)
            for action, summary in {
                "add": "add someone, with a generated password",
                "role": "change someone's role",
                "password": "give someone a new generated password",
                "close": "close an account; its reviews stay",
                "reopen": "reopen an account",
            }.items()
        }
        for action in named.values():
            action.add_argument("name")
        named["add"].add_argument("--role", choices=Role.values, default=Role.VIEWER)
        named["role"].add_argument("role", choices=Role.values)

    def handle(self, *, action: str, name: str = "", role: str = "", **_: Any) -> None:
        if action == "add":
            self.say(f"Added {name} as {role}. Password: {people.add_user(name=name, role=role)[1]}")
            return
        if action == "password":
            self.say(f"Password: {people.reset_password(people.find_user(name))}")
            return
        if action == "role":
            people.change_access(people.find_user(name), role=role)
        elif action != "list":
            people.change_access(people.find_user(name), active=action == "reopen")
        for user in User.objects.filter(username=name) if name else User.objects.order_by("username"):
            self.say(f"{user.username}\t{user.role}" + ("" if user.is_active else "\tclosed"))
