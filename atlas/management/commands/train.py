from argparse import ArgumentParser
from dataclasses import fields
from typing import Any

from atlas.management import base
from atlas.management.training_options import add_training_set_options, by_task
from atlas.training.cards import card_text
from atlas.training.jobs import queue_training
from atlas.training.request import ACTIVATIONS, FEATURES, METHODS, PRESETS, UNITS, TrainingRequest
from atlas.training.service import train
from imaging.learning.choices import LEARNERS, SELECTIONS


class Command(base.Command):
    help = "Cross-validates and fits a classifier, from stored features and labels."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_training_set_options(parser)
        add = parser.add_argument
        add("--method", choices=METHODS, default="default", help="paper: the published settings and classes")
        add("--learner", choices=LEARNERS, default="", help="default: blend, or svm with --method paper")
        add("--selection", choices=SELECTIONS, default="", help="how features are chosen")
        add("--features", choices=FEATURES, default="measured", help="a network needs the deep extra")
        add("--unit", default="", help=by_task(UNITS))
        add(
            "--preset",
            choices=[*filter(None, PRESETS)],
            default="",
            help="first sync a training set from the Atlas",
        )
        add(
            "--size",
            type=base.count,
            default=TrainingRequest.size,
            metavar="N",
            help="a preset's images (default: %(default)s)",
        )
        add("--activate", choices=ACTIVATIONS, default="if-better", help="default: %(default)s")
        add("--name", default="", help="what to call the classifier")
        add("--background", action="store_true", help="leave it to the workers, and return at once")

    def handle(self, **options: Any) -> None:
        request = TrainingRequest(**{field.name: options[field.name] for field in fields(TrainingRequest)})
        if options["background"]:
            self.say(f"Queued as job {queue_training(request).pk}. It waits for a running server or worker.")
            return
        with self.progress("Training") as progress:
            trained = train(request, progress=progress)
        self.say(f"{card_text(trained.classifier)}\n\n{trained.verdict}")
        if not trained.classifier.active:
            self.say(f"To use it: markerlens classifier activate {trained.classifier.pk}")
