"""The counts that head a report."""

from typing import Any

import pandas as pd

from screening.statistics.parameters import CALLS, FOUND, SUGGESTIVE_P


def summarise(results: pd.DataFrame) -> dict[str, Any]:
    """Proteins by call, and under each rule those found by location alone, by expression alone and by either.

    As in Xue et al. (2022), a protein that both axes find is counted under each.
    """

    def found(location: pd.Series, expression: pd.Series) -> dict[str, int]:
        either = location | expression
        return {
            "location": int(location.sum()),
            "expression": int(expression.sum()),
            "either": int(either.sum()),
        }

    def by_type(calls: tuple[str, ...]) -> dict[str, int]:
        types = results["type"].where(results["call"].isin(calls))
        return found(types.isin(["location", "both"]), types.isin(["expression", "both"]))

    return {
        "proteins": len(results),
        "tested": int(results["p_value"].count()),
        "calls": {call: int((results["call"] == call).sum()) for call in CALLS},
        "subgroups": int((results["subgroup"] != "").sum()),
        "found_by": {
            "candidate": by_type(("candidate",)),
            "candidate_or_suggestive": by_type(FOUND),
            "paper_rule": found(
                results["paper_location_p"] < SUGGESTIVE_P, results["paper_expression_p"] < SUGGESTIVE_P
            ),
        },
    }
