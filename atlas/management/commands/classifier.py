from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils.text import slugify

from atlas.analysis.classifiers import active_classifiers
from atlas.errors import InputError
from atlas.management import base
from atlas.models import Classifier
from atlas.training.activation import activate, previous_classifier
from atlas.training.cards import card_text, describe, headline, markdown_table
from atlas.training.exchange import export_classifier, import_classifier

# What each action is done to.
ACTIONS = {"list": "", "show": "ID", "activate": "ID", "rollback": "TASK", "export": "ID", "import": "FILE"}


class Command(base.Command):
    help = "Lists, shows, activates, rolls back, exports and imports classifiers."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        usage = ", ".join(f"{action} {subject}".strip() for action, subject in ACTIONS.items())
        add("action", nargs="?", default="list", choices=ACTIONS, metavar="ACTION", help=usage)
        add("subject", nargs="?", default="", metavar="ID|TASK|FILE")
        add(
            "--out",
            type=Path,
            metavar="PATH",
            help="export: the file or folder; show: a folder for the card and its plots",
        )

    def handle(self, *, action: str, subject: str, out: Path | None, **_: Any) -> None:
        active_classifiers()
        if ACTIONS[action] and not subject:
            raise InputError(f"Usage: markerlens classifier {action} {ACTIONS[action]}")
        match action:
            case "list":
                rows = [_summary(row) for row in Classifier.objects.order_by("task", "pk")]
                self.say(markdown_table(("Id", "Task", "Name", "State", "Added", "Held out"), rows))
            case "show":
                self._show(_find(subject), out)
            case "activate":
                self._activate(_find(subject), rollback=False)
            case "rollback":
                self._activate(previous_classifier(subject), rollback=True)
            case "export":
                self._export(_find(subject), out or Path())
            case "import":
                with Path(subject).open("rb") as stream:
                    classifier, is_new = import_classifier(stream)
                self.say(f"{'Imported' if is_new else 'Already here as'} {classifier}.")
                if not classifier.active:
                    self.say(f"To use it: markerlens classifier activate {classifier.pk}")

    def _show(self, classifier: Classifier, folder: Path | None) -> None:
        card = describe(classifier)
        text = f"{card_text(classifier)}\n\n{card.verdict}".strip()
        self.say(text)
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            for plot in card.plots:
                (folder / f"{slugify(plot.title)}.svg").write_text(plot.svg, encoding="utf-8")
                text += f"\n\n![{plot.title}]({slugify(plot.title)}.svg)\n\n{plot.caption}"
            (folder / "card.md").write_text(f"{text}\n", encoding="utf-8")

    def _activate(self, classifier: Classifier, *, rollback: bool) -> None:
        with self.progress("Predicting") as progress:
            predicted = activate(classifier, rollback=rollback, progress=progress)
        self.say(f"{classifier} is active for {classifier.task}. It made {predicted:,} new predictions.")

    def _export(self, classifier: Classifier, out: Path) -> None:
        name, data = export_classifier(classifier)
        path = out / name if out.is_dir() or not out.suffix else out
        if path.exists() and path.read_bytes() != data:
            raise InputError(f"{path} already holds something else: name another file with --out")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        self.say(f"Wrote {path}")


def _summary(row: Classifier) -> tuple[str, ...]:
    return str(row.pk), row.task, row.name, "active" * row.active, f"{row.created_at:%Y-%m-%d}", headline(row)


def _find(number: str) -> Classifier:
    digits = number.removeprefix("#")
    classifier = Classifier.objects.filter(pk=int(digits)).first() if digits.isdecimal() else None
    if classifier is None:
        raise InputError(f"There is no classifier {number}. `markerlens classifier list` gives their ids")
    return classifier
