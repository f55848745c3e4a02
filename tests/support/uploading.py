"""Sheets, archives and fields to upload, and a stand-in for the worker that loads them."""

import csv
import io
import zipfile
from functools import cache

from atlas.analysis.run import run_analysis
from atlas.models import Analysis, Job
from atlas.work.attempts import work_off
from imaging.simulation.fields import simulate_field
from tests.support.image_files import pillow
from workers.jobs import run_job

CORE_COLUMNS = ("image", "gene", "antibody", "condition", "tissue", "patient")
COLOURS = {"protein": "green", "nucleus": "blue", "microtubules": "red", "er": "yellow"}


def table(*rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue().encode()


def core_sheet(*images, gene="MARK1", **options):
    """A cancer core of a patient of its own for each image."""
    rows = [(image, gene, "Ab1", "cancer", "colorectal cancer", f"P{n}") for n, image in enumerate(images)]
    return table(CORE_COLUMNS, *rows, **options)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


@cache
def field_files(stem, seed=1):
    planes = simulate_field(patterns=["nucleus"], seed=seed, size=256, cells=3).planes
    return {f"{stem}_{COLOURS[role]}.png": pillow(plane).getvalue() for role, plane in planes.items()}


def run_jobs():
    work_off(Job.objects.all(), run_job)


def run_analyses():
    work_off(Analysis.objects.all(), run_analysis)
