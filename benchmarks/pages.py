"""Times every page, and the API's lists, on a large PostgreSQL database.

Starts a private server, unless DATABASE_URL names a database that is empty or that this filled before.
Requests go through all of Django, without a socket.
"""

import argparse
import os
import random
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import django

from benchmarks.machine import describe_machine
from markerlens.environment import configure_process

TARGET_MS = 200
PAGES = (
    *("/", "/work/", "/work/now/", "/work/?show=failed", "/proteins/", "/proteins/?page={page}"),
    *("/proteins/?q=sim{protein}", "/proteins/?q=a", "/proteins/?sort=-expression&page={page}"),
    *("/proteins/?call=candidate&sort=rank", "/proteins/?images=cores&cohort=1", "/proteins/?pattern=golgi"),
    *(
        "/proteins/{protein}/",
        "/cores/{core}/",
        "/cores/{core}/?queue=all",
        "/fields/{field}/?queue=uncertain",
    ),
    *(
        "/cores/{core}/pictures/0/thumbnail.jpg",
        "/review/",
        "/review/?queue=disagreement",
        "/review/decisions/",
    ),
    *("/review/agreement/", "/review/blind/cores/", "/screens/", "/screens/new/", "/screens/1/", "/runs/2/"),
    *(
        "/runs/2/?sort=-p_value&page={page}",
        "/runs/2/?q=sim{protein}",
        "/runs/2/volcano/",
        "/runs/2/compare/",
    ),
    *("/runs/2/proteins/{protein}/", "/data/", "/data/batches/7/", "/classifiers/", "/classifiers/1/"),
    *("/classifiers/map/", "/classifiers/tissue-level/train/", "/people/", "/account/"),
)
LISTS = (
    *("proteins/", "antibodies/", "cohorts/", "fields/", "cells/", "cores/", "cores/?cursor={core}"),
    *("predictions/", "reviews/", "batches/", "batches/7/rows/", "screens/", "runs/", "results/"),
    *("results/?run=2", "classifiers/", "jobs/", "users/"),
    *("cores/?gene=sim{protein}", "cores/?batch=99", "cores/?status=failed", "cells/?field={field}"),
    *("predictions/?task=field-pattern", "predictions/?label=golgi", "proteins/?search=sim{protein}"),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--proteins", type=int, default=20_000)
    parser.add_argument("--requests", type=int, default=40, help="to each address")
    parser.add_argument("--only", default="", help="addresses that hold this text")
    options = parser.parse_args()
    with ExitStack() as stack:
        if "DATABASE_URL" not in os.environ:
            _start_server(stack)
        configure_process()
        django.setup()
        _report(options)


def _start_server(stack: ExitStack) -> None:
    from tests.support.servers import Postgres

    server = Postgres().start()
    stack.callback(server.remove)
    os.environ["DATABASE_URL"] = server.new_database()
    os.environ["MARKERLENS_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())


def _report(options: argparse.Namespace) -> None:
    from django.test import Client

    from atlas.models import Cell, Cohort, Field, Protein, TissueImage, User
    from atlas.storage.database import prepare_database
    from benchmarks.large_database import fill

    prepare_database()
    if Cohort.objects.filter(simulated=False).exists():
        raise SystemExit("This database holds real data. Give the benchmark one of its own.")
    if not Protein.objects.exists():
        fill(options.proteins)
    proteins, cores, fields, cells = (model.objects.count() for model in (Protein, TissueImage, Field, Cell))
    client = Client(headers={"host": "localhost"})
    client.force_login(User.objects.get(username="second"))
    chance = random.Random(0)
    sizes = {"protein": proteins, "core": cores, "field": fields, "page": max(1, proteins // 50)}

    def request(address: str) -> None:
        response = client.get(
            address.format(**{name: chance.randint(1, most) for name, most in sizes.items()})
        )
        if response.status_code != 200:
            raise SystemExit(f"{address} answered {response.status_code}")

    print(f"{describe_machine()}. {proteins:,} proteins, {cores:,} cores and {cells:,} cells, simulated.\n")
    print("| Address | First, ms | Median, ms | 95th percentile, ms |\n|---|---:|---:|---:|")
    request("/account/")  # Imports every page.
    slowest = 0.0
    for address in (*PAGES, *(f"/api/v1/{name}" for name in LISTS)):
        if options.only in address:
            first, *later = (_milliseconds(request, address) for _ in range(1 + options.requests))
            median, high = (sorted(later)[int(share * (len(later) - 1) + 0.5)] for share in (0.5, 0.95))
            slowest = max(slowest, high)
            print(f"| `{address}` | {first:.0f} | {median:.0f} | {high:.0f} |", flush=True)
    print(f"\nThe slowest 95th percentile is {slowest:.0f} ms; the target is {TARGET_MS} ms.")


def _milliseconds(action: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    action(*arguments)
    return 1000 * (time.perf_counter() - start)


if __name__ == "__main__":
    main()
