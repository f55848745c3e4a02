from datetime import timedelta

import pytest
from django.utils import timezone

from atlas.errors import InputError
from atlas.models import Analysis, Classifier, Job, Task
from atlas.review import decisions
from screening.models import Screen, ScreenRun
from screening.runs.screens import build_screen, save_once
from screening.scheduling.schedule import DAY, queue_due_ticks, queue_tick, set_schedule
from tests.support.atlas_files import antibody_xml, gene_xml
from tests.support.builders import make_core, make_protein, make_user, score_analysis
from tests.support.loopback_atlas import status, web_page


@pytest.fixture
def cores(db):
    return make_protein("A")


@pytest.fixture
def screen(cores):
    return save_once(build_screen())


@pytest.fixture
def watching(atlas, transactional_db):
    """A daily screen of one Atlas gene, which has not ticked yet."""
    atlas.publish(gene_xml(1, "ALPHA", antibody_xml(liver=[5], fields=[9])))
    screen = save_once(build_screen(cancer="colon", cohort="atlas", genes=["ALPHA"]))
    set_schedule(screen, every_minutes=DAY)
    queue_due_ticks()
    return screen


def analyse_pending():
    for analysis in Analysis.objects.filter(state="pending"):
        score_analysis(analysis, level=1 + analysis.pk % 3 / 10)


def minutes_to_next_tick(screen):
    screen.refresh_from_db()
    return round((screen.next_tick_at - timezone.now()).total_seconds() / 60)


def test_a_schedule_ticks_at_once_and_then_after_its_interval(screen):
    queue_due_ticks()
    assert not Job.objects.exists()
    set_schedule(screen, every_minutes=DAY)
    queue_due_ticks()
    Job.objects.update(state="ok")
    set_schedule(screen, every_minutes=DAY, emails=["lab@example.org"])
    queue_due_ticks()
    assert minutes_to_next_tick(screen) == DAY
    assert screen.last_tick == Job.objects.get()
    set_schedule(screen, every_minutes=None)
    assert screen.next_tick_at is None


def test_missed_and_overlapping_ticks_make_one_run(screen, tick):
    set_schedule(screen, every_minutes=60)
    for _ in range(2):
        Screen.objects.update(next_tick_at=timezone.now() - timedelta(days=3))
        queue_due_ticks()
    assert queue_tick(screen) == Job.objects.get()
    assert tick(screen).result["run"] == ScreenRun.objects.get().pk
    assert minutes_to_next_tick(screen) == 60


@pytest.mark.parametrize(
    ("minutes", "emails", "reason"),
    [
        (0, [], "from 1 minute"),
        (10**9, [], "366 days"),
        (60, ["lab"], "'lab' is not an email address"),
        (60, ["a@example.org\nBcc: b@example.org"], "not an email address"),
        (60, [f"{number}@example.org" for number in range(51)], "at most 50"),
    ],
)
def test_a_bad_schedule_changes_nothing(screen, minutes, emails, reason):
    with pytest.raises(InputError, match=reason):
        set_schedule(screen, every_minutes=minutes, emails=emails)
    assert Screen.objects.get().every_minutes is None


def upload(cores):
    make_core(cores[0].antibody, "cancer", "C9")


def review(cores):
    decisions.exclude(cores[0], author=make_user(), seen=None, reason="A fold")


def replace_classifier(cores):
    old = Classifier.objects.get(task=Task.TISSUE_LEVEL, active=True)
    Classifier.objects.filter(pk=old.pk).update(active=False, fingerprint="retired")
    old.pk = None
    old.save()


@pytest.mark.parametrize(
    ("change", "cause"),
    [(upload, "new images"), (review, "a review"), (replace_classifier, "a new classifier")],
)
def test_a_tick_screens_only_after_a_change(screen, cores, tick, change, cause):
    assert tick(screen).result["run"]
    assert tick(screen).result["run"] is None
    change(cores)
    assert list(ScreenRun.objects.get(pk=tick(screen).result["run"]).changes["cores"]) == [cause]
    assert tick(screen).result["run"] is None


def test_a_tick_does_not_wait_for_another_studys_cores(screen, tick):
    make_core(make_protein("B", cohort="Other")[0].antibody, "cancer", "C9", level=None)
    assert tick(screen).state == "ok"


def test_a_tick_syncs_once_and_waits_for_the_analyses(atlas, watching, tick):
    for _ in range(2):
        job = tick(watching)
        assert (job.state, job.reason) == ("pending", "Waiting for the analysis of 4 cores")
    assert (len(atlas.asked("xml")), len(atlas.asked("jpg"))) == (1, 4)
    analyse_pending()
    assert tick(watching).result == {
        "run": ScreenRun.objects.get().pk,
        "fetched": 4,
        "problems": [],
        "notes": [],
        "mailed": [],
    }


def test_with_no_watch_list_the_genes_that_have_cores_are_kept_up(atlas, watching, tick):
    tick(watching)
    atlas.publish(gene_xml(1, "ALPHA", antibody_xml(cancer=[3, 4, 6]), release=21))
    assert tick(save_once(build_screen())).result["fetched"] == 1


def test_an_atlas_that_is_down_stops_no_screen_and_is_tried_again_soon(atlas, watching, tick):
    tick(watching)
    analyse_pending()
    tick(watching)
    atlas.stop()
    review([Analysis.objects.first().core])
    result = tick(watching).result
    assert result["run"]
    assert "cannot be reached" in result["problems"][0]
    assert minutes_to_next_tick(watching) == 60


@pytest.mark.parametrize("fault", [status(503), web_page])
def test_an_atlas_under_maintenance_is_tried_again_soon(atlas, watching, tick, fault):
    tick(watching)
    analyse_pending()
    tick(watching)
    assert minutes_to_next_tick(watching) == DAY
    atlas.fail("", fault, times=100)
    assert tick(watching).result["problems"]
    assert minutes_to_next_tick(watching) == 60


def test_half_of_a_release_is_not_screened(atlas, watching, tick):
    tick(watching)
    analyse_pending()
    tick(watching)
    atlas.publish(gene_xml(1, "ALPHA", antibody_xml(cancer=[6, 7]), release=21))
    atlas.fail("7_A", status(503, Retry_After="7200"))
    job = tick(watching)
    assert job.state == "failed"
    assert "asks for no requests" in job.reason
    assert (ScreenRun.objects.count(), minutes_to_next_tick(watching)) == (1, 120)


def test_a_tick_with_nothing_to_screen_says_why(atlas, watching, tick):
    atlas.genes.clear()
    assert "ALPHA: unknown gene" in tick(watching).reason
