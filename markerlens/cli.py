"""The `markerlens` console script. Django and the rest are imported late, so that help answers at once."""

import difflib
import sys

from atlas.storage.home import create_home, switch_to_demo_home
from markerlens import __version__

COMMANDS = {
    "Start": {
        "demo": "Build a simulated cohort, screen it and serve the dashboard",
        "serve": "Run the dashboard, the API, workers and the scheduler on this machine",
    },
    "Import data": {
        "ingest": "Load Atlas XML or tables, or a sample sheet with its images",
        "sync": "Fetch genes with their images, or the tables, from the Human Protein Atlas",
        "upload": "Send a sample sheet with its images to a Markerlens server",
        "process": "Run the pending analyses, and return when they are done",
    },
    "Find markers": {
        "discover": "From nothing to a report: triage, sync the top genes, analyse, screen",
        "triage": "Rank proteins by the Atlas's own labels",
        "screen": "Test normal against cancer per protein, and write a report",
        "compare": "Say which calls differ between two runs, and why",
        "pair": "Show or set the normal tissue that a cancer is compared with",
    },
    "Learn": {
        "train": "Cross-validate and fit a classifier, from stored features and labels",
        "classifier": "List, show, activate, roll back, export and import classifiers",
        "teach": "Teach a cohort's scorer its tissue types and thresholds, and undo that",
        "methods": "Print a paper's comparison of methods, from your data",
        "map": "Cluster proteins by their features, and draw the map",
    },
    "Work on files, storing nothing": {
        "analyze": "Segment and classify fields, or score tissue cores",
        "patch_count": "Search for the patch count that best tells expression levels apart",
    },
    "Administer": {
        "user": "Add people, and set roles and passwords",
        "worker": "Run one kind of worker, or the scheduler, for a server",
        "token": "Create, list and revoke API tokens",
        "backup": "Copy the database and the stored files into a folder",
        "restore": "Fill an empty installation from a backup, or move to PostgreSQL",
        "verify": "Check stored files against their hashes",
        "health": "Check that the database, the broker and the storage answer",
    },
}
DJANGO_COMMANDS_ON_DATA = {"changepassword", "createsuperuser", "dbshell", "dumpdata", "loaddata", "shell"}
DJANGO_COMMANDS_ON_SCHEMA = {"check", "makemigrations", "migrate", "showmigrations", "sqlmigrate"}


def overview() -> str:
    lines = [f"Markerlens {__version__}", "", "Usage: markerlens COMMAND [OPTIONS]"]
    for heading, commands in COMMANDS.items():
        lines += ["", f"{heading}:", *(f"  {name:<13}{summary}" for name, summary in commands.items())]
    return "\n".join([*lines, "", "`markerlens COMMAND --help` describes a command's options."])


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in ([], ["-h"], ["--help"], ["help"]):
        print(overview())
        return
    if arguments in (["--version"], ["version"]):
        print(__version__)
        return
    from markerlens.environment import configure_process

    if arguments[0] == "demo":
        switch_to_demo_home()
    configure_process()
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        _run_django_command(arguments)
    except KeyboardInterrupt:
        sys.exit(130)


def _run_django_command(arguments: list[str]) -> None:
    import django
    from django.core import management
    from django.core.exceptions import ImproperlyConfigured

    from atlas.storage.database import prepare_database

    try:
        django.setup()
    except (ValueError, ImproperlyConfigured) as error:
        sys.exit(f"A setting in the environment is wrong: {error.__cause__ or error}")
    command = arguments[0]
    if command != "help" and command not in management.get_commands():
        close = difflib.get_close_matches(command, [name for group in COMMANDS.values() for name in group], 1)
        hint = f"Did you mean {close[0]}?" if close else "See `markerlens --help`."
        sys.exit(f"Unknown command {command!r}. {hint}")
    if command in DJANGO_COMMANDS_ON_DATA:
        prepare_database()
    elif command in DJANGO_COMMANDS_ON_SCHEMA:
        create_home()
    management.execute_from_command_line(["markerlens", *arguments])
