from typing import Any

from django.core.management.base import CommandError

from atlas.management import base
from workers.health import check_services


class Command(base.Command):
    help = "Checks that the database, the broker and the storage answer."

    def handle(self, **_: Any) -> None:
        answers = check_services()
        for service, is_up in answers.items():
            self.say(f"{service}: {'ok' if is_up else 'failed'}")
        if not all(answers.values()):
            raise CommandError("Not ready")
