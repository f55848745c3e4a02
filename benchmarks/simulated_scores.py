"""Simulated score tables of any size, with known truth.

python -m benchmarks.simulated_scores scores.csv --proteins 15000
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from atlas.files.columns import LEVEL_COLUMNS, LOCATION_COLUMNS
from atlas.files.tables.writing import write_csv


def simulate_scores(
    *,
    proteins: int,
    normal_patients: int = 3,
    cancer_patients: int = 12,
    changed_share: float = 0.1,
    moved_share: float = 0.0,
    change: float = 2.0,
    slide_deviation: float = 0.3,
    patient_deviation: float = 0.4,
    core_deviation: float = 0.2,
    location: bool = True,
    seed: int = 0,
) -> pd.DataFrame:
    """A row per image, as `read_scores` gives it: one core per normal donor and two per cancer patient.

    `truth` is gain, loss, moved or none. Deviations are in levels. Each arm of each protein lies on its own
    slide, and `slide_deviation` is that of the difference between the two. Location scatters by a fifth as
    much, in nuclear share.
    """
    random = np.random.default_rng(seed)
    place = random.permutation(proteins) / proteins
    limits = [place < changed_share / 2, place < changed_share, place < changed_share + moved_share]
    truth = np.select(limits, ["gain", "loss", "moved"], "none")
    shift = change * np.select(limits[:2], [1, -1], 0)
    # Both arms' true levels stay on the scale, so that a planted change has its stated size.
    normal_level = random.uniform(0.2 + np.maximum(-shift, 0), 2.8 - np.maximum(shift, 0))
    normal_level = np.where(truth == "moved", np.maximum(normal_level, 1.5), normal_level)
    normal_share = random.choice([0.1, 0.5, 0.9], proteins, p=[0.7, 0.15, 0.15])
    move = np.where(truth == "moved", np.where(normal_share < 0.5, 0.8, 0.1 - normal_share), 0)

    patient = np.concatenate(
        [np.arange(normal_patients), normal_patients + np.arange(cancer_patients).repeat(2)]
    )
    is_cancer = patient >= normal_patients

    def scatter() -> np.ndarray:
        slides = random.normal(0, slide_deviation / np.sqrt(2), (proteins, 2))[:, is_cancer.astype(int)]
        patients = random.normal(0, patient_deviation, (proteins, patient.max() + 1))[:, patient]
        return slides + patients + random.normal(0, core_deviation, patients.shape)

    level = np.clip(normal_level[:, None] + shift[:, None] * is_cancer + scatter(), 0, 3).ravel()
    share = np.clip(normal_share[:, None] + move[:, None] * is_cancer + scatter() / 5, 0, 1).ravel()
    genes = np.repeat([f"SIM{number:05}" for number in range(1, proteins + 1)], len(patient))
    scores = pd.DataFrame({"gene": genes, "name": genes})
    scores["antibody"] = "AB-" + scores["gene"]
    scores["condition"] = np.tile(np.where(is_cancer, "cancer", "normal"), proteins)
    scores["patient"] = np.tile([f"P{number + 1:02}" for number in patient], proteins)
    scores["image"] = [f"core{number:07}.jpg" for number in range(len(scores))]
    scores["level_score"] = level
    scores[LEVEL_COLUMNS] = _probabilities(level / 3, len(LEVEL_COLUMNS))
    scores[LOCATION_COLUMNS] = _probabilities(share, len(LOCATION_COLUMNS)) if location else np.nan
    return scores.assign(truth=truth.repeat(len(patient))).round(6)


def _probabilities(position: np.ndarray, classes: int) -> np.ndarray:
    """Binomial probabilities over ordered classes, whose mean lies at `position` (0 to 1)."""
    steps, chance = np.arange(classes), position[:, None]
    return special.comb(classes - 1, steps) * chance**steps * (1 - chance) ** (classes - 1 - steps)


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes a simulated score table, with 27 images a protein.")
    parser.add_argument("target", type=Path)
    parser.add_argument("--proteins", type=int, default=15_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    write_csv(simulate_scores(proteins=options.proteins, moved_share=0.02, seed=options.seed), options.target)


if __name__ == "__main__":
    main()
