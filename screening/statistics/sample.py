"""The patients that one axis is tested on."""

import numpy as np
import pandas as pd

from screening.statistics.arms import Groups
from screening.statistics.axes import LOCATION, Axis
from screening.statistics.parameters import MIN_CANCER_PATIENTS, MIN_NORMAL_PATIENTS


class Sample:
    """The patients who count on one axis, grouped by antibody.

    `selected` says that the antibodies were picked from many more because they seemed to change.
    """

    def __init__(self, patients: pd.DataFrame, axis: Axis, assays: int, *, selected: bool) -> None:
        columns = ["assay", "person", "is_cancer", "paired", "level_score", "nuclear_share"]
        scored = patients.loc[
            (patients["not_counted"] == "") & patients[axis.score].notna(), columns + LOCATION.probabilities
        ]
        self.axis, self.selected = axis, selected
        self.rows = scored[~scored["paired"] | scored.duplicated(["assay", "person"], keep=False)]
        self.groups = Groups(self.rows["assay"].to_numpy(), assays)
        self.cancer = self.rows["is_cancer"].to_numpy()
        self.normal = ~self.cancer
        self.in_pair = self.rows["paired"].to_numpy()
        self.paired = self.groups.count(self.in_pair) > 0
        self.tested = (self.groups.count(self.normal) >= MIN_NORMAL_PATIENTS) & (
            self.groups.count(self.cancer) >= MIN_CANCER_PATIENTS
        )

    def values(self, column: str) -> np.ndarray:
        return self.rows[column].to_numpy()

    def changes(self, column: str, typical: np.ndarray | None = None) -> np.ndarray:
        """Each value less the patient's own normal if paired, else less `typical` or the normal mean."""
        values = self.values(column)
        reference = (self.groups.mean(values, self.normal) if typical is None else typical)[
            self.groups.labels
        ]
        # Both arms of a paired antibody hold the same patients in the same order.
        reference[self.in_pair & self.cancer] = values[self.in_pair & self.normal]
        return values - reference
