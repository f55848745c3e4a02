import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils.timezone import localtime

from atlas.accounts.people import find_user
from atlas.analysis.scoring import undo_version, version_options
from atlas.catalog.cohorts import find_cohort
from atlas.errors import InputError
from atlas.management import base
from atlas.models import Cohort
from atlas.review import teaching
from imaging.vocabulary import INTENSITIES

ACTIONS = {
    "list": "list the versions of a cohort's scoring",
    "strokes": "teach tissue types from a JSON file of strokes",
    "thresholds": "set the thresholds from control cores, or as numbers",
    "undo": "go back to the version before the present one",
}


class Command(base.Command):
    help = "Teaches a cohort's scorer its tissue types and thresholds, and lists and undoes the versions."

    def add_arguments(self, parser: ArgumentParser) -> None:
        subparsers = parser.add_subparsers(dest="action", required=True)
        actions = {name: subparsers.add_parser(name, help=text) for name, text in ACTIONS.items()}
        for name, action in actions.items():
            action.add_argument("cohort")
            if name != "list":
                action.add_argument("--user", help="the curator to record as the author")
            if name in ("strokes", "thresholds"):
                action.add_argument("--note", default="", help="why, for the list of versions")
                action.add_argument(
                    "--dry-run", action="store_true", help="show the effect, and store nothing"
                )
        actions["strokes"].add_argument("file", type=Path, help="see docs/teaching.md")
        add = actions["thresholds"].add_argument
        for name in INTENSITIES:
            text = f"the ids or names of {name} control cores"
            add(f"--{name}", nargs="+", action="extend", default=[], metavar="CORE", help=text)
        add("--set", nargs=3, type=float, metavar="DAB", help="three numbers, in place of those proposed")

    def handle(self, *, action: str, **options: Any) -> None:
        cohort = find_cohort(options["cohort"])
        if action == "list":
            return self._list(cohort)
        author = find_user(options["user"]) if options["user"] else None
        if author and not author.can_curate:
            raise InputError(f"This needs the curator role, and {author} is a {author.role}")
        signature: dict[str, Any] = {"author": author, "seen": cohort.scorer_version_id}
        if action == "undo":
            undo_version(cohort, **signature)
        else:
            teach = self._strokes if action == "strokes" else self._thresholds
            teach(cohort, options, None if options["dry_run"] else signature | {"note": options["note"]})
        if not options.get("dry_run"):
            self.say(f"{cohort} is now scored with {cohort.scorer_version or 'the defaults'}.")
        return self.end_load(dry_run=options.get("dry_run", False))

    def _list(self, cohort: Cohort) -> None:
        for version in teaching.versions_of(cohort):
            made = f"{localtime(version.created_at):%Y-%m-%d %H:%M}, {version.author or 'command line'}"
            self.say(f"Version {version.number} ({teaching.version_state(version)}), {made}")
            for line in filter(None, (teaching.describe_changes(version), version.note)):
                self.say(f"  {line}")
        thresholds = teaching.thresholds_text(version_options(cohort.scorer_version).thresholds)
        self.say(
            f"{cohort} is scored with {cohort.scorer_version or 'the defaults'}: thresholds {thresholds}."
        )
        progress = teaching.reanalysis(cohort)
        self.say(f"Cores analysed: {progress.done:,} of {progress.cores:,}; failed: {progress.failed:,}.")

    def _strokes(self, cohort: Cohort, options: dict[str, Any], signature: dict[str, Any] | None) -> None:
        try:
            strokes = json.loads(options["file"].read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{options['file']} is not JSON: {error}") from error
        if signature:
            trial = teaching.apply_strokes(cohort, strokes, **signature)[1]
        else:
            trial = teaching.try_strokes(cohort, strokes)
        for effect in (*trial.effects, *trial.elsewhere):
            shares = ", ".join(f"{name} {old:.0%} to {new:.0%}" for name, (old, new) in effect.shares.items())
            paint = "unpainted" if effect.followed is None else f"follows {effect.followed:.0%} of its paint"
            self.say(f"{effect.core} ({paint}): {shares}")

    def _thresholds(self, cohort: Cohort, options: dict[str, Any], signature: dict[str, Any] | None) -> None:
        given = cohort, {name: options[name] for name in INTENSITIES}, options["set"]
        trial = (
            teaching.apply_thresholds(*given, **signature)[1]
            if signature
            else teaching.try_thresholds(*given)
        )
        new, old = map(teaching.thresholds_text, (trial.thresholds, trial.present))
        self.say(f"Thresholds {new}, in place of {old}")
        for effect in trial.effects:
            before, after = effect.before, effect.after
            self.say(
                f"{effect.core} ({effect.intensity} control): {before.intensity} to {after.intensity}, "
                f"H-score {before.h_score:.0f} to {after.h_score:.0f}"
                + ("" if effect.agrees else f". It does not read as {effect.intensity}")
            )
