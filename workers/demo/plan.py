"""What the simulated cohort plants. Its proteins and patients are invented."""

from dataclasses import dataclass

COHORT = "Simulated colon cohort"
CANCER = "colorectal cancer"
NORMAL_PATIENTS = 4
CANCER_PATIENTS = 7
CELL_LINES = ("Simulated line A", "Simulated line B")


@dataclass(frozen=True)
class Planted:
    """Levels run from 0 to 3, and nuclear shares from 0 to 1: normal first, then cancer.

    `affected` cancer patients show the change. `patterns` has the fluorescence of each cell line.
    """

    gene: str
    change: str
    levels: tuple[float, float]
    nuclear_shares: tuple[float, float]
    patterns: tuple[str, str]
    affected: int = CANCER_PATIENTS


PROTEINS = (
    Planted("SIM01", "overexpression", (0.1, 2.6), (0.05, 0.05), ("plasma_membrane", "plasma_membrane")),
    Planted("SIM02", "overexpression", (1.0, 2.9), (0.95, 0.95), ("nucleus", "nucleus")),
    Planted("SIM03", "overexpression", (0.9, 2.5), (0.05, 0.05), ("mitochondria", "mitochondria")),
    Planted("SIM04", "loss", (2.8, 0.2), (0.05, 0.05), ("cytosol", "cytosol")),
    Planted("SIM05", "loss", (2.9, 1.0), (0.95, 0.95), ("nucleoli", "nucleoli;nucleus")),
    Planted("SIM06", "translocation", (2.4, 2.4), (0.05, 0.95), ("cytosol", "nucleus")),
    Planted("SIM07", "translocation", (2.3, 2.3), (0.95, 0.05), ("nucleus", "cytosol;nucleus")),
    Planted("SIM08", "loss in a subgroup", (2.7, 0.0), (0.95, 0.95), ("nucleus", "nucleus"), affected=3),
    Planted("SIM09", "none", (2.0, 2.0), (0.05, 0.05), ("golgi", "golgi")),
    Planted("SIM10", "none", (2.8, 2.8), (0.05, 0.05), ("cytoskeleton", "cytoskeleton")),
    Planted("SIM11", "none", (2.2, 2.2), (0.95, 0.95), ("nucleus", "nucleus")),
    Planted("SIM12", "none", (1.1, 1.1), (0.05, 0.05), ("punctate", "punctate")),
    Planted("SIM13", "none", (2.4, 2.4), (0.5, 0.5), ("er", "er")),
    Planted("SIM14", "none", (0.0, 0.0), (0.05, 0.05), ("centrosome", "centrosome")),
)
