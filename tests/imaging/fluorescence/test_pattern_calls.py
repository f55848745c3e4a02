from dataclasses import replace

import numpy as np
import pytest

from atlas.files.analyze.fields import protein_rows
from imaging.fluorescence.pattern_calls import combine_fields, make_call, patterns_that_differ
from imaging.vocabulary import PATTERNS


def vector(**given):
    return np.array([given.get(pattern, 0.0) for pattern in PATTERNS])


def call(**given):
    return make_call(vector(**given), vector())


def test_every_probable_pattern_is_named_most_probable_first():
    found = call(nucleus=0.7, golgi=0.9, cytosol=0.1)
    assert found.patterns == ("golgi", "nucleus")
    assert found.confidence == pytest.approx(0.7)
    assert not found.uncertain


def test_the_best_guess_is_named_but_uncertain_when_nothing_is_probable():
    found = call(er=0.2, cytosol=0.1)
    assert (found.patterns, found.confidence, found.uncertain) == (("er",), 0.2, True)


def test_a_pattern_narrowly_left_out_makes_the_call_uncertain():
    found = call(nucleus=0.99, nucleoli=0.44)
    assert (found.patterns, found.uncertain) == (("nucleus",), True)


def test_fields_weigh_as_the_root_of_their_cells():
    found = combine_fields(np.array([vector(nucleus=1), vector(golgi=1)]), np.array([81, 1]))
    assert found.probabilities == pytest.approx(vector(nucleus=0.9, golgi=0.1))
    assert found.variation == pytest.approx(vector(nucleus=0.3, golgi=0.3))


def test_no_fields_cannot_be_combined():
    with pytest.raises(ValueError, match="no fields"):
        combine_fields(np.empty((0, len(PATTERNS))), np.empty(0))


def test_only_a_clear_difference_between_cell_lines_counts():
    first = call(nucleus=0.9, golgi=0.5, cytosol=0.8)
    assert patterns_that_differ({"a": first, "b": call(nucleus=0.9, golgi=0.4, er=0.7)}) == ("cytosol", "er")
    assert patterns_that_differ({"a": first, "b": replace(first)}) == ()


def test_a_sheet_is_combined_per_protein_and_cell_line_however_they_are_spelt():
    def field(gene, cell_line, status="ok", **given):
        probabilities = {f"p_{pattern}": value for pattern, value in given.items()}
        return {"gene": gene, "cell_line": cell_line, "status": status, "cells": 4, **probabilities}

    rows = protein_rows(
        [
            field("TP53", "U-2 OS", nucleus=1.0),
            field("tp53", "U2OS", nucleus=0.8),
            field("TP53", "U2OS", status="unusable"),
            field("TP53", "A-431", cytosol=0.9),
            field("GOLM1", "A-431", golgi=0.9),
            field("", "A-431", golgi=0.9),
        ]
    )
    keys = ("gene", "cell_line", "fields", "cells", "patterns", "differs_between_cell_lines")
    assert [tuple(row[key] for key in keys) for row in rows] == [
        ("TP53", "U-2 OS", 2, 8, "nucleus", "nucleus;cytosol"),
        ("TP53", "A-431", 1, 4, "cytosol", "nucleus;cytosol"),
        ("GOLM1", "A-431", 1, 4, "golgi", ""),
    ]


def test_a_protein_is_uncertain_if_its_doubtful_fields_hold_most_of_the_weight():
    fields, cells = np.array([vector(nucleus=1)] * 2), np.array([81, 1])
    assert combine_fields(fields, cells, ["saturation;blur", ""]).uncertain
    assert not combine_fields(fields, cells, ["", "blur"]).uncertain
