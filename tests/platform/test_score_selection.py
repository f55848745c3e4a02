import pandas as pd
import pytest

from atlas.errors import InputError
from screening.score_selection import select_scores

SCORES = pd.DataFrame(
    [
        ("A", "normal", "Colon", "One"),
        ("A", "normal", "breast", "One"),
        ("A", "cancer", "colon", "One"),
        ("A", "cancer", "breast cancer", "One"),
        ("B", "cancer", "Colorectal cancer", "Two"),
    ],
    columns=["gene", "condition", "tissue", "cohort"],
).assign(name="")


def rows(**asked):
    kept, left_out = select_scores(
        SCORES, **{"cancer": "", "cohort": "", "subtype": "", "normals": [], "genes": []} | asked
    )
    assert sum(left_out.values()) == len(SCORES) - len(kept)
    return kept.index.tolist()


def test_one_comparison_is_picked_from_several():
    assert rows() == [0, 1, 2, 3, 4]
    assert rows(cancer="colorectal cancer") == [0, 2, 4]
    assert rows(cancer="colorectal cancer", cohort="one", normals=["breast"]) == [1, 2]
    assert rows(genes=["b"]) == [4]


def test_a_choice_that_cannot_be_made_says_why():
    with pytest.raises(InputError, match="no histology column"):
        rows(subtype="mucinous")
    with pytest.raises(InputError, match="5 are of another cohort"):
        rows(cohort="three")
