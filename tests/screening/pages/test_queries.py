from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from atlas.accounts import people
from atlas.models import Analysis, Annotation, Classifier, Job, State
from atlas.review import decisions
from atlas.review.labels import compare_with_labels
from screening.review.verdicts import give_verdict
from screening.runs.screens import build_screen, save_once
from screening.runs.service import run_screen
from tests.support.builders import make_antibody, make_batch, make_core, make_protein, make_user
from tests.support.visiting import make_field, routes


def grow(study, step):
    """More of everything that a page lists."""
    author, batch = make_user("curator", f"curator{step}"), make_batch()
    cores = make_protein(f"MORE{step}", normal=0.3, cancer=2.8, name="Ab", batch=batch)
    antibody = make_antibody("UP1", name=f"Ab{step}", batch=batch)
    for own in (antibody, study.core.antibody):
        for condition, tissue in (("normal", "colon"), ("cancer", None), ("normal", f"organ {step}")):
            core = make_core(own, condition, f"X{step}{condition}", tissue=tissue)
            Annotation.objects.create(antibody=own, core=core, level="not_detected", batch=batch)
            study.batch.items.create(name=core.name, outcome="added", core=core)
        field = make_field(own, sure=0.5, cell_line=f"line {step}")
    for image in (cores[0], field):
        decisions.accept(image, author=author, seen=None)
        decisions.second_read(image, decisions.Labels(level="low", locations=["er"]), author=study.author)
    decisions.accept(study.core, author=author, seen=decisions.changes_to(study.core)[0].pk)
    Analysis.objects.filter(core=cores[-1]).update(state=State.FAILED, reason="Cut off")
    Job.objects.create(kind="train", created_by=author)
    Classifier.objects.create(task="tissue-level", fingerprint=str(step), built_in=True, classes=[])
    people.issue_token(study.author, name="Another")
    run_screen(save_once(build_screen(genes=["UP1", f"MORE{step}"])))
    study.run = run_screen(study.screen, user=author)
    result = study.run.results.get(name=f"MORE{step}", per_antibody=False)
    give_verdict(result, "shortlisted", note="", author=author, seen=None)
    compare_with_labels()


def count_queries(study, visitor):
    addresses = {r.name: reverse(r.name, args=r.arguments) for r in routes(study) if r.method == "GET"}
    addresses |= {"field": f"/fields/{study.field.pk}/?queue=uncertain", "failed": "/work/?show=failed"}
    counts = {}
    for name, address in addresses.items():
        visitor.get(address)  # What is drawn once is not counted.
        with CaptureQueriesContext(connection) as queries:
            assert visitor.get(address).status_code in (200, 302)
        counts[name] = len(queries)
    return counts


def test_no_page_makes_more_queries_for_more_rows(study, admin):
    grow(study, 0)
    before = count_queries(study, admin)
    grow(study, 1)
    after = count_queries(study, admin)
    assert {name: (before[name], count) for name, count in after.items() if count > before[name]} == {}
    assert max(before.values()) <= 35
