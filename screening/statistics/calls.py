"""From P values to calls, words and ranks."""

import numpy as np
import pandas as pd

from screening.statistics.axes import AXES, EXPRESSION, LOCATION, Axis
from screening.statistics.inference import q_values
from screening.statistics.parameters import CANDIDATE_Q, SUGGESTIVE_P

CALLS = ("candidate", "suggestive", "no_evidence", "too_few_patients")
FOUND = CALLS[:2]
# Of an axis's range: a smaller shift is not worth words, unless a test finds it.
SLIGHT_SHARE = 0.05


def call_and_rank(table: pd.DataFrame, *, method: str, family: int) -> pd.DataFrame:
    """The table in rank order, with `q_value`, `call`, `type`, `direction` and each arm's class in words."""
    p = table["p_value"].to_numpy()
    q = q_values(p, family=family)
    passed = [p < SUGGESTIVE_P] * 2 if method == "paper" else [q <= CANDIDATE_Q, p <= SUGGESTIVE_P]
    tier = np.select([*passed, ~np.isnan(p)], [0, 1, 2], 3)
    table = table.assign(q_value=q, call=np.array(CALLS)[tier])
    found = table["call"].isin(FOUND)

    changed, words = {}, {}
    for axis, noun in ((EXPRESSION, "level"), (LOCATION, "location")):
        for arm in ("normal", "cancer"):
            table[f"{arm}_{noun}"] = (
                table[f"{axis.name}_{arm}_class"].map(dict(enumerate(axis.classes))).fillna("")
            )
            table[f"{arm}_{axis.score}"] = table[f"{axis.name}_{arm}_mean"]
        leads = table["leading_axis"] == axis.name
        changed[axis.name] = found & (leads | (table[f"{axis.name}_p"] <= SUGGESTIVE_P))
        normal, cancer, effect = (
            table[f"normal_{noun}"],
            table[f"cancer_{noun}"],
            table[f"{axis.name}_effect"],
        )
        mixed = table["mixed_effect"] if axis is LOCATION and method != "paper" else effect * 0
        # The papers' vote stands however narrow it is. Two means may just lie either side of a boundary.
        moved = normal != cancer if method == "paper" else changed[axis.name]
        moved = moved | (np.maximum(effect.abs(), mixed.abs() / 2) >= SLIGHT_SHARE * axis.top)
        shown = changed[axis.name] | (leads & ~np.isnan(p))
        words[axis.name] = [
            _direction(axis, *change) if is_shown else ""
            for is_shown, *change in zip(shown, normal, cancer, effect, mixed, moved, strict=True)
        ]
    table["type"] = np.select(
        [changed[EXPRESSION.name] & changed[LOCATION.name], *changed.values()],
        ["both", *(axis.name for axis in AXES)],
        "",
    )
    table["direction"] = ["; ".join(filter(None, parts)) for parts in zip(*words.values(), strict=True)]

    if method == "paper":
        order = np.lexsort([p, tier])
    else:
        # Findings rank by the effect that their interval assures, the rest by distance from normal.
        strength = table["assured"].where(found, table["size"]).round(9)
        order = np.lexsort([p, -strength, found & (table["agreement"] == "conflict"), tier])
    return table.iloc[order].assign(rank=np.arange(1, len(table) + 1)).reset_index(drop=True)


def _direction(axis: Axis, normal: str, cancer: str, effect: float, mixed: float, moved: bool) -> str:
    normal, cancer = axis.class_words(normal), axis.class_words(cancer)
    if not moved:
        return f"stays {normal}" if normal == cancer else f"stays between {normal} and {cancer}"
    if normal != cancer:
        return f"{normal} → {cancer}"
    if abs(mixed) > 4 * abs(effect):  # Mixed staining comes from both sides, or goes to both.
        return f"{'more' if mixed > 0 else 'less'} mixed" + ("" if normal == "mixed" else f", still {normal}")
    return f"{axis.rise if effect > 0 else axis.fall}, still {normal}"
