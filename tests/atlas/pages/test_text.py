"""What users type stays text, and what they leave in an address breaks nothing."""

import pytest
from django.urls import reverse

from atlas.models import Cohort
from tests.support.visiting import build_study, routes, text

MARKUP = "\"'><x-tag onload=é>{{7}}"
PARAMETERS = (
    "q",
    "page",
    "sort",
    "call",
    "cohort",
    "screen",
    "pattern",
    "images",
    "verdict",
    "queue",
    "beside",
)
MORE_PARAMETERS = ("with", "tissue", "fields", "runs", "verdicts", "show", "outcome", "genes", "cancer")
FILES = ("picture", "cells", "export-classifier")


def addresses(study):
    found = [
        reverse(r.name, args=r.arguments) for r in routes(study) if r.method == "GET" and r.name not in FILES
    ]
    return [
        *found,
        f"/fields/{study.field.pk}/?queue=all",
        f"/cores/{study.up[0].pk}/?beside={study.core.pk}",
        "/work/?show=failed",
    ]


def test_names_and_notes_with_markup_stay_text(admin):
    study = build_study(admin.user, suffix=MARKUP)
    shown_on = 0
    for address in addresses(study):
        response = admin.get(address, follow=True)
        content = response.getvalue().decode()
        assert response.status_code == 200, address
        assert "<x-tag" not in content, address
        shown_on += "&lt;x-tag" in content
    assert shown_on >= 20
    assert text(admin.open(f"/proteins/{study.protein.pk}/").find(".//h1")) == f"UP1{MARKUP}"


@pytest.mark.parametrize("value", [MARKUP, "a\0b", "9" * 30])
def test_odd_values_in_an_address_are_ignored_or_searched_for(study, admin, value):
    for address in addresses(study):
        query = dict.fromkeys((*PARAMETERS, *MORE_PARAMETERS), value)
        response = admin.get(address.partition("?")[0], query, follow=True)
        assert response.status_code == 200, address
        assert b"<x-tag" not in response.getvalue(), address


def test_odd_values_in_a_form_get_an_answer(study, admin):
    names = (
        "name",
        "reason",
        "note",
        "seen",
        "next",
        "outlines",
        "emails",
        "every_minutes",
        "cohort",
        "genes",
        "role",
    )
    for value in (MARKUP, "a\0\nb", "9" * 30):
        for route in routes(study):
            if route.method == "POST" and route.name not in ("withdraw", "activate"):
                response = admin.post(reverse(route.name, args=route.arguments), dict.fromkeys(names, value))
                assert response.status_code in (200, 302, 404), route
                assert b"<x-tag" not in response.content, route


def test_what_does_not_exist_is_not_found(study, admin):
    for route in routes(study):
        arguments = [10**20 if isinstance(value, int) else value for value in route.arguments]
        if arguments != list(route.arguments) and route.name != "retry-analysis":
            assert admin.generic(route.method, reverse(route.name, args=arguments)).status_code == 404, route


def test_a_simulated_cohort_is_marked_wherever_it_shows(study, curator):
    core, run, protein = study.up[0].pk, study.run.pk, study.protein.pk
    pages = ["/", "/proteins/", f"/proteins/{protein}/", f"/cores/{core}/", f"/fields/{study.field.pk}/"]
    pages += ["/review/", "/review/decisions/", "/screens/", f"/screens/{study.screen.pk}/", f"/runs/{run}/"]
    pages += [f"/runs/{run}/proteins/{protein}/", f"/runs/{run}/compare/", f"/data/batches/{study.batch.pk}/"]
    for simulated in (False, True):
        Cohort.objects.update(simulated=simulated)
        for address in pages:
            page = curator.open(address)
            assert bool(page.find_class("banner")) == bool(page.find_class("simulated")) == simulated, address
    assert "Study (simulated)" in text(curator.open("/screens/new/").forms[-1])
