from argparse import ArgumentParser
from contextlib import suppress
from socket import socket
from typing import Any

from atlas.accounts import people
from atlas.management import base
from atlas.models import Role, User
from workers.supervisor import DEFAULT_PORT, listen, serve


class Command(base.Command):
    help = "Runs the dashboard, the API, workers and the scheduler on this machine."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--port", type=int, metavar="N", help=f"default: the first free one from {DEFAULT_PORT}")
        add("--host", default="127.0.0.1", help="default: this machine alone")
        add("--jobs", type=base.count, metavar="N", help="analysis processes (default: one per core)")

    def handle(self, *, host: str, port: int | None, jobs: int | None, **_: Any) -> None:
        self.run_server(listen(host, port), jobs)

    def run_server(self, listener: socket, jobs: int | None) -> None:
        with suppress(KeyboardInterrupt):
            serve(listener, jobs=jobs, on_ready=self.welcome)

    def welcome(self, address: str) -> None:
        self.say(f"Markerlens is at {address}")
        if password := self.first_password():
            self.say(f"  User:     {people.FIRST_ADMIN}\n  Password: {password}")
        self.say("Press Ctrl-C to stop.")

    def first_password(self) -> str | None:
        return None if User.objects.exists() else people.add_user(name=people.FIRST_ADMIN, role=Role.ADMIN)[1]
