"""Reading tables as people save them, and writing CSV that is safe to open in a spreadsheet."""

from atlas.tabular.formulas import safe_cell
from atlas.tabular.reading import read_table
from atlas.tabular.values import DATE_GENE_MESSAGE, looks_like_date, parse_condition, parse_numbers
from atlas.tabular.writing import csv_text, write_csv

__all__ = [
    "DATE_GENE_MESSAGE",
    "csv_text",
    "looks_like_date",
    "parse_condition",
    "parse_numbers",
    "read_table",
    "safe_cell",
    "write_csv",
]
