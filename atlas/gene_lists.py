"""Lists of genes, typed on a command line or kept in a file."""

import re
from collections.abc import Iterable
from pathlib import Path

from atlas.errors import InputError
from atlas.tabular import read_table
from atlas.tabular.rows import numbered_rows

LIST_ENDINGS = (".txt", ".csv", ".tsv", ".xlsx")


def split_genes(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^\s,;]+", text)))


def expand_genes(arguments: Iterable[str]) -> list[str]:
    """The genes that arguments name, each once: an argument is a gene, several with commas, or a file."""
    genes = []
    for argument in arguments:
        is_file = argument.lower().endswith(LIST_ENDINGS) or Path(argument).is_file()
        genes += read_gene_list(Path(argument)) if is_file else split_genes(argument)
    return list(dict.fromkeys(genes))


def read_gene_list(path: Path) -> list[str]:
    """A table's `gene` column, or else every word of the file. `#` starts a comment."""
    with path.open("rb") as stream:
        try:
            genes = read_table(stream, name=path.name, header_has=["gene"])["gene"].tolist()
        except InputError:
            stream.seek(0)
            rows = numbered_rows(stream, name=path.name, header_has=[])
            genes = [gene for _, cells in rows for gene in split_genes(" ".join(cells).partition("#")[0])]
    if not any(genes):
        raise InputError(f"{path.name} names no gene")
    return [gene for gene in genes if gene]
