"""The options that `train` and `methods` share."""

from argparse import ArgumentParser
from collections.abc import Mapping

from atlas.management import base
from atlas.models import Task
from atlas.training.request import CLASS_SETS, TrainingRequest


def add_training_set_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("task", choices=Task.values, help="what to learn")
    add("--classes", default="", metavar="SET", help=by_task(CLASS_SETS))
    add("--cohort", default="", metavar="NAME", help="learn from this cohort alone (default: all)")
    add("--folds", type=base.count, default=TrainingRequest.folds, metavar="N", help="default: %(default)s")
    add("--seed", type=int, default=TrainingRequest.seed, metavar="N", help="of folds and learners")


def by_task(choices: Mapping[str, Mapping[str, str]]) -> str:
    return "; ".join(f"{task}: {', '.join(names)}" for task, names in choices.items())
