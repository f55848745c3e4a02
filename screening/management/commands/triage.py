from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.template.defaultfilters import pluralize

from atlas.catalog.gene_lists import expand_genes
from atlas.catalog.pairs import find_pair
from atlas.files.local import protect_inputs
from atlas.management import base
from screening.management import options
from screening.triage.ranking import DEFAULT_TOP, TRIAGE_FILES, top_genes, triage, why_unranked, write_triage


class Command(base.Command):
    help = "Ranks proteins by the Atlas's own labels, cancer minus normal. It gives no P values."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--cancer", required=True, metavar="NAME")
        options.add_output_folder(parser)
        add("--genes", nargs="+", default=[], metavar="GENE", help="only these genes, or those in a file")
        add(
            "--top",
            type=base.count,
            default=DEFAULT_TOP,
            metavar="N",
            help=f"genes in genes.txt ({DEFAULT_TOP})",
        )
        options.add_triage_options(parser)
        base.add_pair_options(parser)

    def handle(
        self, *, cancer: str, out: Path, genes: list[str], top: int, direction: str, **given: Any
    ) -> None:
        protect_inputs(genes, out, TRIAGE_FILES)
        pair = find_pair(cancer, normals=given["normal"], cell_types=given["cell_type"])
        rows = triage(
            pair,
            genes=expand_genes(genes),
            direction=direction,
            min_reliability=given["min_reliability"] or "",
        )
        write_triage(rows, out, top=top)
        self.list_problems(why_unranked(rows))
        ranked = sum(1 for row in rows if row.rank)
        self.say(
            f"Ranked {ranked:,} gene{pluralize(ranked)}: {pair.cancer} against {' and '.join(pair.normals)}."
        )
        for row in top_genes(rows, 10):
            self.say(f"  {row.name:<16}{row.effect:+.2f}")
        self.say(
            f"Wrote {out / 'triage.csv'}, and the leading genes for `markerlens sync` to {out / 'genes.txt'}"
        )
