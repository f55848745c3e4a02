from argparse import ArgumentParser
from dataclasses import replace
from typing import Any

from atlas.catalog.gene_lists import BUILT_IN_LISTS, expand_genes
from atlas.errors import InputError
from atlas.management import base
from screening.management.syncing import SyncingCommand
from screening.triage.ranking import top_genes


class Command(SyncingCommand):
    help = (
        "Fetches genes with their images from the Human Protein Atlas, or from the mirror that "
        "MARKERLENS_ATLAS_URL names. It fetches only what is missing. "
        "Check the Atlas's terms before bulk fetching."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        lists = ", ".join(BUILT_IN_LISTS)
        add(
            "genes",
            nargs="*",
            metavar="GENE",
            help=f"symbols, synonyms, Ensembl ids, a file of them, or {lists}",
        )
        add(
            "--cancer", default="", metavar="NAME", help="only the cores of this cancer and its normal tissue"
        )
        add(
            "--top",
            type=base.count,
            metavar="N",
            help="the first N of this cancer's triage, among any genes named",
        )
        add("--tables", action="store_true", help="fetch the tables that triage reads")
        only = parser.add_mutually_exclusive_group().add_argument
        for option, images, meaning in (
            ("--tissue-only", "tissue", "no fluorescence fields"),
            ("--fields-only", "fields", "no tissue cores"),
            ("--no-images", "none", "only the labels and the lists of images"),
        ):
            only(option, dest="images", action="store_const", const=images, default="all", help=meaning)
        super().add_arguments(parser)

    def handle(self, *, genes: list[str], top: int | None, tables: bool, dry_run: bool, **given: Any) -> None:
        if not (genes or top or tables):
            raise InputError("Name some genes, or give --top with --cancer, or --tables")
        if top and not given["cancer"]:
            raise InputError("--top needs --cancer, since a triage is of one cancer")
        if not top and (given["direction"] != "both" or given["min_reliability"] or given["cell_type"]):
            raise InputError("--direction, --min-reliability and --cell-type apply only with --top")
        request = self.request(expand_genes(genes), given["images"], given)
        if tables:
            self.sync_tables(request, dry_run=dry_run)
        if top:
            leaders = top_genes(self.triage(request, given), top)
            request = replace(request, genes=[row.gene for row in leaders])
        if request.genes:
            self.sync(request, dry_run=dry_run)
        self.end_load(dry_run=dry_run)
        self.exit_if_failed()
