from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from atlas.catalog.gene_lists import expand_genes
from atlas.catalog.pairs import find_pair
from atlas.files.local import protect_inputs
from atlas.management import base
from screening.management import options
from screening.report.formats import counted
from screening.triage.ranking import TRIAGE_FILES, top_genes, why_unranked, write_triage


class Command(base.Command):
    help = "Ranks proteins by the Atlas's own labels, cancer minus normal. It gives no P values."

    def add_arguments(self, parser: ArgumentParser) -> None:
        options.add_shortlist_options(parser, top_help="genes in genes.txt")
        options.add_triage_options(parser)

    def handle(self, *, out: Path, genes: list[str], top: int, **given: Any) -> None:
        protect_inputs(genes, out, TRIAGE_FILES)
        pair = find_pair(given["cancer"], normals=given["normal"], cell_types=given["cell_type"])
        rows = options.run_triage(pair, expand_genes(genes), given)
        write_triage(rows, out, top=top)
        self.list_problems(why_unranked(rows))
        ranked = counted(sum(1 for row in rows if row.rank), "gene")
        self.say(f"Ranked {ranked}: {pair.cancer} against {' and '.join(pair.normals)}.")
        for row in top_genes(rows, 10):
            self.say(f"  {row.name:<16}{row.effect:+.2f}")
        self.say(
            f"Wrote {out / 'triage.csv'}, and the leading genes for `markerlens sync` to {out / 'genes.txt'}"
        )
