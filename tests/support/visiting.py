"""Reads pages as a browser would, and builds a small study with one of everything that they show."""

import uuid
from types import SimpleNamespace

from django.contrib.messages import get_messages
from django.test import Client
from lxml import html

from atlas.accounts import people
from atlas.analysis.classifiers import active_classifiers
from atlas.analysis.queue import queue_analysis
from atlas.catalog.genes import add_synonyms
from atlas.models import Analysis, Field, FieldFile, Job, Prediction, ProteinMap, State, Task
from atlas.review import decisions
from atlas.storage.blobs import store_bytes
from imaging.vocabulary import PATTERNS
from screening.review.verdicts import give_verdict
from screening.runs.screens import build_screen, save_once
from screening.runs.service import run_screen
from tests.support.builders import make_batch, make_core, make_protein, tiny_png


class Visitor(Client):
    def __init__(self, user=None, **options):
        super().__init__(**options)
        self.user = user
        if user:
            self.force_login(user)

    def open(self, path, **query):
        response = self.get(path, query or None, follow=True)
        assert response.status_code == 200, path
        return html.fromstring(response.content.decode())

    def submit(self, path, action, **values):
        """Opens the page, and sends its form whose address ends so."""
        return self.send(self.open(path), action, referer=path, **values)

    def send(self, page, action, *, referer="/", **values):
        form = next(form for form in page.forms if (form.action or "").endswith(action))
        return self.post(form.action, dict(form.form_values()) | values, headers={"referer": referer})


def text(element):
    return " ".join(element.text_content().split())


def rows(page):
    return [[text(cell) for cell in row] for row in page.xpath("//tbody/tr")]


def said(response):
    return " ".join(str(message) for message in get_messages(response.wsgi_request))


def make_field(antibody, pattern="nucleus", *, sure=0.9, cell_line="U2OS", name="field"):
    """A field with a prediction, whose pixels are noise."""
    field = Field.objects.create(
        antibody=antibody,
        key=uuid.uuid4().hex,
        name=name,
        cell_line=cell_line,
        batch=antibody.targets.get().batch,
    )
    FieldFile.objects.create(field=field, name="a.png", blob=store_bytes(tiny_png(side=64), extension="png"))
    analysis = queue_analysis(field)
    Analysis.objects.filter(pk=analysis.pk).update(state=State.OK, measurements={"cells": 4})
    Prediction.objects.create(
        analysis=analysis,
        classifier=active_classifiers()[Task.FIELD_PATTERN],
        label=pattern,
        probabilities=dict.fromkeys(PATTERNS, 0.01) | {pattern: sure},
        confidence=sure,
        uncertain=sure < 0.6,
    )
    return Field.objects.get(pk=field.pk)


def build_study(author, *, suffix=""):
    """Every text that a user may give ends with `suffix`."""
    batch = make_batch(f"sheet{suffix}")
    names = {"name": f"Ab{suffix}", "cohort": f"Study{suffix}", "batch": batch}
    up = make_protein(f"UP1{suffix}", normal=0.3, cancer=2.8, **names)
    flat = make_protein(f"FLAT1{suffix}", **names)
    antibody = up[0].antibody
    protein = antibody.targets.get().protein
    add_synonyms(protein, [f"RAISED{suffix}"])
    core = make_core(
        antibody, "cancer", f"P{suffix}", level=2.5, name=f"core{suffix}", histology=f"type{suffix}"
    )
    failed = make_core(antibody, "cancer", "F", level=None, name=f"broken{suffix}")
    Analysis.objects.filter(core=failed).update(state=State.FAILED, reason=f"cut off{suffix}")
    batch.items.create(row=2, name=f"row{suffix}", outcome="failed", reason=f"missing{suffix}")
    batch.items.create(row=3, name=core.name, outcome="added", core=core)
    screen = save_once(build_screen(name=f"Colon{suffix}"))
    run_screen(screen)
    decisions.correct(
        core, decisions.Labels(level="high", cell_type=suffix), author=author, seen=None, reason=suffix
    )
    run = run_screen(screen, user=author)
    result = run.results.get(protein=protein, per_antibody=False)
    give_verdict(result, "shortlisted", note=f"note{suffix}", author=author, seen=None)
    point = {"protein": protein.pk, "name": protein.name, "x": 0, "y": 1, "cluster": 1, "patterns": ["er"]}
    return SimpleNamespace(
        up=up,
        flat=flat,
        core=core,
        failed=failed,
        field=make_field(antibody, sure=0.5, cell_line=f"line{suffix}", name=f"field{suffix}"),
        protein=protein,
        batch=batch,
        screen=screen,
        run=run,
        job=Job.objects.create(
            kind="screen", state=State.FAILED, reason=f"no cores{suffix}", finished_at=run.created_at
        ),
        token=people.issue_token(author, name=f"token{suffix}")[0],
        classifier=active_classifiers()[Task.FIELD_PATTERN],
        map=ProteinMap.objects.create(points=[point], clusters=[{"cluster": 1, "name": "er", "proteins": 1}]),
        author=author,
    )


def routes(study):
    """Every page route: its method, the least role that it needs, and its arguments in this study."""
    core, field, run, classifier = (
        ["core", study.core.pk],
        study.field.pk,
        study.run.pk,
        [study.classifier.pk],
    )
    result, cohort = [run, study.protein.pk], [study.core.antibody.cohort_id]
    read = {
        "viewer": {
            **dict.fromkeys(("overview", "proteins", "review", "start-review", "decisions", "agreement"), ()),
            **dict.fromkeys(
                ("screens", "data", "classifiers", "protein-map", "work", "work-panel", "account"), ()
            ),
            **dict.fromkeys(("run", "volcano", "compare"), (run,)),
            **dict.fromkeys(("classifier", "export-classifier"), classifier),
            "protein": [study.protein.pk],
            "image": core,
            "cohort": cohort,
            "picture": [*core, "0", "thumbnail.jpg"],
            "cells": [field],
            "screen": [study.screen.pk],
            "run-file": [run, "report.html"],
            "result": result,
            "job": [study.job.pk],
            "batch": [study.batch.pk],
            "map-plot": [study.map.pk],
        },
        "curator": {"new-screen": (), "blind-read": ["core"], "teach": [study.core.pk], "thresholds": cohort},
        "admin": {"people": (), "train": ["tissue-level"]},
    }
    write = {
        "viewer": {"account": (), "create-token": (), "revoke-token": [study.token.pk]},
        "curator": {
            **dict.fromkeys(("accept", "correct", "exclude", "undo", "second-read"), core),
            **dict.fromkeys(
                ("new-screen", "sync", "upload-check", "upload-start", "draw-map", "retry-analyses"), ()
            ),
            **dict.fromkeys(("upload-files", "upload-submit"), (1,)),
            **dict.fromkeys(("run-now", "schedule"), (study.screen.pk,)),
            **dict.fromkeys(("region", "preview-strokes"), (study.core.pk,)),
            **dict.fromkeys(("thresholds", "apply-strokes", "undo-scoring"), cohort),
            "verdict": result,
            "retry-analysis": [study.failed.analysis_id],
            "retry-job": [study.job.pk],
        },
        "admin": {
            **dict.fromkeys(("people", "import-classifier"), ()),
            **dict.fromkeys(("change-access", "reset-password"), (study.author.pk,)),
            **dict.fromkeys(("train", "roll-back"), ("tissue-level",)),
            "activate": classifier,
            "withdraw": [study.batch.pk],
        },
    }
    return [
        SimpleNamespace(method=method, role=role, name=name, arguments=arguments)
        for method, by_role in (("GET", read), ("POST", write))
        for role, named in by_role.items()
        for name, arguments in named.items()
    ]
