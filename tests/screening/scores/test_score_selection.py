import pandas as pd
import pytest

from atlas.errors import InputError
from screening.scores.selection import note_absent_genes, select_scores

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


def test_other_organs_stay_out_of_the_normal_arm_when_the_cancer_is_not_named():
    tissues = ["Colon", "kidney", "margin", "", "colon", "Colorectal cancer", ""]
    table = pd.DataFrame({"gene": "A", "condition": ["normal"] * 4 + ["cancer"] * 3, "tissue": tissues})
    asked = {"cancer": "", "cohort": "", "subtype": "", "normals": [], "genes": []}
    kept, left_out = select_scores(table, **asked)
    assert kept["tissue"].tolist() == ["colon", "margin", "", "colorectal cancer", "colorectal cancer", ""]
    assert left_out == {"of another normal tissue": 1}
    assert select_scores(table, **asked | {"cancer": "colon"})[0].index.tolist() == [0, 3, 4, 5, 6]
    assert select_scores(table, **asked | {"normals": ["kidney"]})[0].index.tolist() == [1, 3, 4, 5, 6]
    assert select_scores(table.drop(index=0), **asked)[1] == {}
    assert select_scores(table.assign(review_id=""), **asked)[1] == {}


def test_ovary_in_both_arms_is_one_comparison():
    table = pd.DataFrame({"gene": "A", "condition": ["normal", "cancer"], "tissue": "ovary"})
    assert select_scores(table, cancer="ovarian cancer", cohort="", subtype="", normals=[], genes=[])[1] == {}


def test_genes_that_were_asked_for_are_found_or_named():
    table = pd.DataFrame({"gene": ["ENSG00000141510", "B"], "name": ["TP53", ""], "condition": "normal"})
    genes = ["ensg00000141510.17", "tp53", "TP35"]
    kept, _ = select_scores(table, cancer="", cohort="", subtype="", normals=[], genes=genes[:1])
    assert kept["name"].tolist() == ["TP53"]
    assert note_absent_genes(kept, genes) == ["Asked for, but without scores in this comparison: TP35"]
    assert note_absent_genes(kept, []) == []
