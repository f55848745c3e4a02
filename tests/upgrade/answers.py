"""Prints, as JSON, what an installation's API answers. It uses only documented names, so any release runs it.

Usage: python answers.py TOKEN
"""

import hashlib
import json
import sys

import httpx

from markerlens.wsgi import application

LISTS = (
    *("cohorts", "proteins", "antibodies", "batches", "fields", "cells", "cores", "classifiers"),
    *("predictions", "reviews", "screens", "runs", "results", "users"),
)
RUN_FILES = ("report.html", "results.csv", "antibodies.csv", "patients.csv", "results.json", "inputs.csv.gz")


def connect(token):
    return httpx.Client(
        transport=httpx.WSGITransport(application),
        base_url="http://localhost/api/v1/",
        headers={"Authorization": f"Bearer {token}"},
    )


def rows(api, name):
    page = api.get(f"{name}/", params={"limit": 1000}).raise_for_status().json()
    assert page["next"] is None
    return page["results"]


def answers(api):
    """Each list's rows by id, and the checksums of the files that can be downloaded."""
    lists = {name: {row["id"]: row for row in rows(api, name)} for name in LISTS}
    files = [
        *(f"runs/{run}/files/{name}" for run in lists["runs"] for name in RUN_FILES),
        *(f"cores/{core}/image/" for core, row in lists["cores"].items() if row["sha256"]),
        *(
            f"fields/{field}/{mask}-mask/"
            for field, row in lists["fields"].items()
            for mask in ("cell", "nucleus")
            if row["analysis"]
        ),
    ]
    checksums = {path: hashlib.sha256(api.get(path).raise_for_status().content).hexdigest() for path in files}
    return lists | {"files": checksums}


if __name__ == "__main__":
    json.dump(answers(connect(sys.argv[1])), sys.stdout)
