"""Options and messages that several commands share."""

from argparse import ArgumentParser
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from atlas.catalog.vocabulary import RELIABILITIES
from screening.models import Result
from screening.statistics.parameters import DESIGNS, METHODS, ScreenParameters
from screening.triage.ranking import DIRECTIONS


def add_output_folder(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the files go")


def add_triage_options(parser: ArgumentParser) -> None:
    parser.add_argument("--direction", choices=DIRECTIONS, default="both", help="default: gains and losses")
    parser.add_argument(
        "--min-reliability",
        type=str.lower,
        choices=RELIABILITIES,
        default=None,
        help="the lowest Atlas grade to rank",
    )


def add_screen_parameters(parser: ArgumentParser) -> None:
    defaults = ScreenParameters()
    add = parser.add_argument_group("statistics").add_argument
    add("--method", choices=METHODS, default=defaults.method, help="paper: the published test, on images")
    add(
        "--design",
        choices=DESIGNS,
        default=defaults.design,
        help="auto: paired if 80%% of each arm is matched",
    )
    for axis, unit in (("expression", "LEVELS"), ("location", "SHARE")):
        margin = getattr(defaults, f"{axis}_margin")
        add(
            f"--{axis}-margin",
            type=float,
            default=margin,
            metavar=unit,
            help=f"the least change that matters ({margin})",
        )
        large = getattr(defaults, f"large_{axis}_change")
        add(
            f"--large-{axis}-change",
            type=float,
            default=large,
            metavar=unit,
            help=f"what marks a subgroup ({large})",
        )


def screen_parameters(options: Mapping[str, Any]) -> ScreenParameters:
    return ScreenParameters(
        **{field.name: options[field.name] for field in fields(ScreenParameters) if field.name in options}
    )


def describe_screen(
    calls: Mapping[str, int], left_out: Mapping[str, int], notes: list[str], out: Path
) -> str:
    counts = ", ".join(f"{calls[call]:,} {call.label.lower()}" for call in Result.Call if calls.get(call))
    lines = [
        f"Proteins screened: {sum(calls.values()):,} ({counts})",
        f"Cores left out: {sum(left_out.values()):,}",
    ]
    lines += [f"  {cores:,} {reason}" for reason, cores in left_out.items()]
    return "\n".join([*lines, *notes, f"Report: {out / 'report.html'}"])
