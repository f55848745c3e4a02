"""The OpenAPI description is valid and true, and no request made from it fails the server."""

import hypothesis
import pytest
import schemathesis
from django.core.management import call_command
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from atlas.analysis.scoring import apply_version
from atlas.models import Job, Prediction
from tests.support.uploading import core_sheet

CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]
EXAMPLES = 12


def test_the_description_is_valid_and_complete(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")


@pytest.fixture
def stored_ids(as_role, study):
    """By the first part of a route, so that requests reach further than a 404."""
    admin = as_role("admin")
    return admin, {
        "antibodies": study.field.antibody_id,
        "batches": study.batch["id"],
        "cells": study.field.analysis.cells.first().pk,
        "classifiers": study.field.analysis.predictions.get().classifier_id,
        "cohorts": study.screen.cohort_id,
        "cores": study.flat[0].pk,
        "drafts": admin.send(to="drafts/", sheet=core_sheet("a.png")).json()["id"],
        "fields": study.field.pk,
        "jobs": Job.objects.get().pk,
        "predictions": Prediction.objects.first().pk,
        "proteins": study.run.results.first().protein_id,
        "results": study.run.results.first().pk,
        "reviews": study.review.pk,
        "runs": study.run.pk,
        "scorer-versions": apply_version(study.screen.cohort, author=None, seen=None).pk,
        "screens": study.screen.pk,
        "tokens": as_role("viewer").token.pk,
        "users": as_role("viewer").user.pk,
    }


def test_generated_requests_get_the_described_answers(live_server, stored_ids):
    admin, ids = stored_ids
    headers = {"Authorization": f"Bearer {admin.secret}"}
    schema = schemathesis.openapi.from_url(f"{live_server.url}/api/v1/schema/", headers=headers)
    operations = [operation.ok() for operation in schema.get_all_operations()]
    assert len(operations) > 60
    answered = set()
    for operation in sorted(operations, key=lambda operation: operation.method == "delete"):
        strategies = [operation.as_strategy(mode) for mode in schemathesis.GenerationMode]

        @hypothesis.seed(1)
        @hypothesis.settings(
            max_examples=EXAMPLES if operation.body or operation.query else 1,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(hypothesis.strategies.one_of(strategies))
        def ask(case):
            for name in {"id", "batch"} & set(case.path_parameters or ()):
                case.path_parameters[name] = ids[case.path.split("/")[3]]
            if case.call_and_validate(headers=headers, checks=CHECKS).status_code < 300:
                answered.add(case.operation.label)

        ask()
    assert len(answered) > 50
