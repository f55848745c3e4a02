"""Small score tables whose answers can be worked out by hand."""

import pandas as pd

from atlas.files.columns import LOCATION_COLUMNS
from screening.statistics.parameters import ScreenParameters
from screening.statistics.screen import screen_scores

CYTOPLASMIC, MIXED, NUCLEAR = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)


def cores(normal, cancer, *, gene="G", antibody="A", matched=False, **columns):
    """A core per patient. A value is a level, three location probabilities, or a level and those three."""
    rows = []
    for condition, values in (("normal", normal), ("cancer", cancer)):
        for number, value in enumerate(values):
            patient = f"{'P' if matched else condition[0].upper()}{number:02}"
            numbers = value if isinstance(value, tuple) else (value,)
            names = ["level_score"] * (len(numbers) != 3) + LOCATION_COLUMNS
            rows.append(
                {"gene": gene, "antibody": antibody, "condition": condition, "patient": patient}
                | {"image": f"{gene}-{antibody}-{condition}-{number}.jpg"}
                | dict(zip(names, numbers, strict=False))
            )
    return pd.DataFrame(rows).assign(**columns)


def screen(*tables, triaged_genes=0, **parameters):
    return screen_scores(pd.concat(tables), ScreenParameters(**parameters), triaged_genes=triaged_genes)


def result(*tables, **parameters):
    """The first-ranked protein's row."""
    return screen(*tables, **parameters).results.iloc[0]
