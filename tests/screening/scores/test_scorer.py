"""What a screen of tissue.csv leaves out, and what its report says of the scoring."""

import lxml.html
import pandas as pd
import pytest

from markerlens import InputError, screen
from tests.support.score_tables import cores

ANALYSED = {"status": "ok", "flags": "", "pixel_size_source": "given", "intensity": "weak", "cells": 900}


def analysed(normal=(3, 3, 2.9), cancer=(3, 2.9, 3), **columns):
    return cores(normal, cancer, **ANALYSED | {"compartment": "nucleus", "target": "epithelium"} | columns)


def text_of(result, name):
    return " ".join(lxml.html.fromstring(result.report()).get_element_by_id(name).text_content().split())


def test_a_lost_tumour_is_not_a_lost_protein_and_the_report_counts_it():
    scores = analysed(cancer=(3, 2.9, 3, 0, 0, 0, 0, None))
    scores.loc[6:, "flags"] = (
        ["no_target"] * 2 + ["white_assumed;pixel_size_contradicted"] + ["no_target"] * 2
    )
    scores.loc[10, "status"] = "unusable"
    result = screen(scores)
    assert result.table.loc[0, ["cancer_patients", "expression_effect"]].tolist() == [3, 0]
    said = (
        "Quality checks kept 5 cores out of the tests: too few cells of the target type (4); "
        "the nuclei's size disagrees with the pixel size (1)."
    )
    assert said in text_of(result, "summary")
    assert said in text_of(result, "methods")
    assert "Quality checks" not in screen(analysed()).report()


def test_the_methods_describe_only_the_scoring_that_was_done():
    graded = text_of(screen(pd.concat([analysed(), analysed(gene="H", compartment="membrane")])), "methods")
    assert "were epithelial or tumour cells" in graded
    assert "nucleus (6 cores) or membrane (6 cores)" in graded
    predicted = text_of(screen(analysed(intensity="")), "methods")
    assert "levels of 6 cores came from a trained classifier" in predicted
    assert "neural networks" not in predicted
    stored = text_of(
        screen(cores([1, 1], [2, 2, 2], scorer=2, compartment="whole_cell", target="all")), "methods"
    )
    assert "were all cells, and each was graded negative, weak, moderate or strong in the darkest" in stored
    assert "trained classifier" not in stored
    assert "neural" not in text_of(screen(cores([1, 1], [2, 2, 2], compartment="nucleus")), "methods")


def test_two_compartments_of_one_antibody_get_a_warning():
    assert not screen(analysed()).notes
    (note,) = screen(analysed(compartment=["nucleus"] * 3 + ["cytoplasm"] * 3)).notes
    assert note.startswith("The cores of G A were scored in different compartments")


def test_one_protein_cannot_mix_two_scorers():
    earlier = cores([1, 1], [], **ANALYSED)
    with pytest.raises(InputError, match="G mix two scorers"):
        screen(pd.concat([earlier, analysed(normal=())]))
    assert len(screen(pd.concat([earlier.assign(gene="H"), analysed()]))) == 2
