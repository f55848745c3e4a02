"""Lists of genes, typed on a command line or kept in a file."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from atlas.errors import InputError
from atlas.files.tables.reading import read_table
from atlas.files.tables.rows import HeaderNotFoundError, numbered_rows

LIST_ENDINGS = (".txt", ".csv", ".tsv", ".xlsx")
GENE_COLUMNS = (
    *("gene", "genes", "ensembl_id", "ensembl", "ensembl_gene_id"),
    *("gene_symbol", "hgnc_symbol", "symbol", "gene_name", "gene_id"),
)

# The colon cancer markers that Xue et al. (2020) took from the literature. Their released scores give SMAD3
# the id of SAMD3; this is SMAD3's own.
COLON_MARKERS = {
    "AHR": "ENSG00000106546", "AKT1": "ENSG00000142208", "ARRB1": "ENSG00000137486",
    "BCAR1": "ENSG00000050820", "BCL2": "ENSG00000171791", "BRD4": "ENSG00000141867",
    "CACYBP": "ENSG00000116161", "CCNE1": "ENSG00000105173", "CDKN1B": "ENSG00000111276",
    "CTNNB1": "ENSG00000168036", "CYSLTR1": "ENSG00000173198", "DDX5": "ENSG00000108654",
    "ELAVL1": "ENSG00000066044", "HNRNPK": "ENSG00000165119", "NDRG1": "ENSG00000104419",
    "PRKCA": "ENSG00000154229", "PRKCB": "ENSG00000166501", "SLC9A3R1": "ENSG00000109062",
    "SMAD3": "ENSG00000166949", "STAT3": "ENSG00000168610", "TET2": "ENSG00000168769",
    "TP53": "ENSG00000141510",
}  # fmt: skip
BUILT_IN_LISTS = {"colon-markers": list(COLON_MARKERS.values())}


def with_built_in_lists(genes: Iterable[str]) -> list[str]:
    """Each gene once, with the name of a built-in list replaced by its Ensembl ids."""
    return list(dict.fromkeys(one for gene in genes for one in BUILT_IN_LISTS.get(gene.lower(), [gene])))


def split_genes(text: str) -> list[str]:
    return with_built_in_lists(re.findall(r"[^\s,;]+", text))


def expand_genes(arguments: Iterable[str]) -> list[str]:
    """The genes that arguments name, each once: a gene, several with commas, a built-in list or a file."""
    genes = []
    for argument in arguments:
        is_file = argument.lower().endswith(LIST_ENDINGS) or (
            len(argument) < 256 and Path(argument).is_file()
        )
        genes += read_gene_list(Path(argument)) if is_file else split_genes(argument)
    return list(dict.fromkeys(genes))


def read_gene_list(path: Path) -> list[str]:
    """A table's column of genes, or else every word of the file. `#` starts a comment."""
    with path.open("rb") as stream:
        for column in GENE_COLUMNS:
            with suppress(HeaderNotFoundError):
                genes = read_table(stream, name=path.name, header_has=[column])[column].tolist()
                break
            stream.seek(0)
        else:
            rows = numbered_rows(stream, name=path.name, header_has=[])
            genes = [gene for _, cells in rows for gene in split_genes(" ".join(cells).partition("#")[0])]
    if not any(genes):
        raise InputError(f"{path.name} names no gene")
    return [gene for gene in genes if gene and not gene.startswith("#")]
