"""What the columns of tissue.csv or of a stored run tell of how the cores were scored."""

import pandas as pd

from atlas.errors import InputError

NAMED_ANTIBODIES = 5
_CELLS = {
    "epithelium": "epithelial or tumour cells",
    "stroma": "stromal cells",
    "immune": "immune cells",
    "lymphoid": "lymphoid and tumour cells",
    "all": "all cells",
}
_PLACES = {"whole_cell": "darkest of the three"}


def _scored(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows that Markerlens scored, in any release. Other tools' tables have neither of its marks."""
    marks = ["pixel_size_source", "scorer"]
    if scores.columns.intersection(marks).empty:
        scores = scores[:0]
    columns = [*marks, "gene", "antibody", "status", "target", "compartment", "intensity", "cells"]
    texts = scores.reindex(columns=columns).astype(object).fillna("").astype(str)
    return texts[(texts[marks] != "").any(axis=1) & texts["status"].isin(["", "ok"])]


def check_scoring(scores: pd.DataFrame) -> list[str]:
    """Refuses a protein's scores by two scorers, and notes antibodies that have two compartments."""
    cores = _scored(scores)
    is_new = cores["compartment"] != ""
    if both := set(cores.loc[is_new, "gene"]) & set(cores.loc[~is_new, "gene"]):
        raise InputError(
            f"The scores of {min(both)} mix two scorers: the rows without a compartment are from release "
            "0.1.0. Analyse those cores again"
        )
    places = cores[is_new].groupby(["gene", "antibody"])["compartment"].nunique()
    names = [" ".join(filter(None, key)) for key in places.index[places > 1]]
    if not names:
        return []
    more = f" and {len(names) - NAMED_ANTIBODIES:,} more" if len(names) > NAMED_ANTIBODIES else ""
    return [
        f"The cores of {', '.join(names[:NAMED_ANTIBODIES])}{more} were scored in different compartments, "
        "which can look like a change. Analyse an antibody's cores together, or give one compartment"
    ]


def describe_scorer(scores: pd.DataFrame) -> list[str]:
    """Sentences for the methods paragraph."""
    cores = _scored(scores)
    cores = cores[cores["compartment"] != ""]
    # A stored run has no such column, and names its classifiers itself.
    has_grades = "intensity" in scores
    graded = cores[cores["intensity"] != ""] if has_grades else cores
    sentences = []
    if len(graded):
        sentences += [
            "Nuclei and tissue types were found by Markerlens’s neural networks, and DAB was measured in "
            "optical density in each cell’s nucleus, cytoplasm and membrane.",
            f"The cells that counted were {_listed(graded['target'], _CELLS)}, and each was graded negative, "
            f"weak, moderate or strong in the {_listed(graded['compartment'], _PLACES)}.",
        ]
    if len(graded) and has_grades:
        sentences.append(
            "A core’s level followed from the intensity and the share of its stained cells, by the Human "
            "Protein Atlas’s rule."
        )
    if "cells" in scores and (coarse := (graded["cells"] == "").sum()):
        sentences.append(
            f"In {_cores(coarse)} too coarse to show nuclei, evenly spaced sites stood in for cells."
        )
    if others := len(cores) - len(graded):
        sentences.append(
            f"The levels of {_cores(others)} came from a trained classifier or from the published rule "
            "(Xue et al. 2022), and not from grading cells."
        )
    return sentences


def _cores(count: int) -> str:
    return f"{count:,} core{'s' * (int(count) != 1)}"


def _listed(column: pd.Series, words: dict[str, str]) -> str:
    counts = {words.get(str(name), str(name)): count for name, count in column.value_counts().items()}
    if len(counts) == 1:
        return next(iter(counts))
    return " or ".join(f"{name} ({_cores(count)})" for name, count in counts.items())
