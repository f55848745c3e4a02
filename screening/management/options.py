"""Options and messages that several commands share."""

from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from atlas.catalog.pairs import Pair
from atlas.catalog.vocabulary import RELIABILITIES
from atlas.management import base
from screening.models import Result
from screening.statistics.parameters import DESIGNS, METHODS, ScreenParameters
from screening.triage.ranking import DEFAULT_TOP, DIRECTIONS, TriageRow, triage


def add_output_folder(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the files go")


def add_shortlist_options(parser: ArgumentParser, *, top_help: str) -> None:
    add = parser.add_argument
    add("--cancer", required=True, metavar="NAME")
    add_output_folder(parser)
    add("--top", type=base.count, default=DEFAULT_TOP, metavar="N", help=f"{top_help} ({DEFAULT_TOP})")
    add("--genes", nargs="+", default=[], metavar="GENE", help="rank only these genes, or those in a file")


def add_triage_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--direction", choices=DIRECTIONS, default="both", help="default: gains and losses")
    add("--min-reliability", type=str.lower, choices=RELIABILITIES, help="the lowest Atlas grade to rank")
    base.add_pair_options(parser)


def run_triage(pair: Pair, genes: Sequence[str], given: Mapping[str, Any]) -> list[TriageRow]:
    least = given["min_reliability"] or ""
    return triage(pair, genes=genes, direction=given["direction"], min_reliability=least)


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
        for option, meaning in (
            (f"{axis}-margin", "the least change that matters"),
            (f"large-{axis}-change", "what marks a subgroup"),
        ):
            default = getattr(defaults, option.replace("-", "_"))
            add(f"--{option}", type=float, default=default, metavar=unit, help=f"{meaning} ({default})")


def screen_parameters(options: Mapping[str, Any]) -> ScreenParameters:
    return ScreenParameters(**{field.name: options[field.name] for field in fields(ScreenParameters)})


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
