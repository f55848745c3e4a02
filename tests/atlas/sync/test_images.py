from contextlib import suppress

import pytest

from atlas.errors import AtlasUnavailableError, InputError
from atlas.models import Analysis, Batch, BatchItem, Field, Job, Priority, Protein, TissueImage
from atlas.sync.images import fetch_images
from atlas.sync.request import SyncRequest, queue_sync
from atlas.sync.service import plan_sync, run_sync
from atlas.work.attempts import work_off
from tests.support.atlas_files import antibody_xml, gene_id, gene_xml
from tests.support.loopback_atlas import status, tiny_images, web_page
from workers.jobs import run_job


def sync(*genes, **options):
    return run_sync(SyncRequest(genes or [gene_id(1)], **options))


def fetched_cores():
    return sorted(TissueImage.objects.exclude(blob=None).values_list("patient__name", flat=True))


def test_a_sync_stores_the_images_and_queues_their_analysis(mirror):
    outcome = sync()
    assert (outcome.genes, outcome.cores, outcome.fields, outcome.problems) == (1, 5, 1, [])
    assert TissueImage.objects.current().get(key="3_A_1_1").blob.read() == tiny_images("7/3_A_1_1.jpg")
    files = {file.name: file.blob.read() for file in Field.objects.current().get().files.all()}
    names = [f"9_B1_1_{colour}.jpg" for colour in ("blue", "red", "green", "yellow")]
    assert files == {name: tiny_images(f"7/{name}") for name in names}
    assert Analysis.objects.filter(state="pending").count() == 6


@pytest.mark.parametrize(
    ("options", "cores", "fields"),
    [
        ({"cancer": "colon"}, ["1", "2", "3", "4"], 1),
        ({"cancer": "colon", "normals": ["liver"], "images": "tissue"}, ["3", "4", "5"], 0),
        ({"images": "fields"}, [], 1),
        ({"images": "none"}, [], 0),
    ],
)
def test_it_fetches_only_what_is_asked_and_a_dry_run_foretells_it(mirror, options, cores, fields):
    plan = plan_sync(SyncRequest(["ALPHA"], **options))
    assert not mirror.asked("jpg")
    assert not Protein.objects.exists()
    assert not Batch.objects.exists()

    outcome = sync(**options)
    assert fetched_cores() == cores
    assert len(mirror.asked("jpg")) == len(cores) + 4 * fields
    assert (plan.cores, plan.fields, plan.bytes) == (len(cores), fields, outcome.bytes)


def test_a_dry_run_counts_only_what_is_missing(mirror):
    sync(cancer="colon", images="tissue")
    plan = plan_sync(SyncRequest(["ALPHA"]))
    assert (plan.cores, plan.fields, plan.already_stored) == (1, 1, 4)

    mirror.publish(gene_xml(1, "ALPHA", antibody_xml(cancer=[4, 6, 7]), release=21))
    plan = plan_sync(SyncRequest(["ALPHA"]))
    assert (plan.cores, plan.fields, plan.already_stored) == (2, 0, 3)


@pytest.mark.parametrize(("has_etags", "answer"), [(True, 304), (False, 200)])
def test_a_second_sync_makes_one_request_and_adds_no_row(mirror, has_etags, answer):
    mirror.has_etags = has_etags
    sync()
    mirror.statuses.clear()
    again = sync()
    assert mirror.statuses == [answer]
    assert (again.cores, again.already_stored, again.batches) == (0, 6, [])
    assert Batch.objects.count() == 1


def test_an_antibody_of_two_genes_is_fetched_once(mirror):
    mirror.publish(gene_xml(2, "BETA", antibody_xml(liver=[5], fields=[9])))
    assert plan_sync(SyncRequest(["ALPHA", "BETA"])).cores == sync("ALPHA", "BETA").cores == 5
    assert len(mirror.asked("jpg")) == 9


@pytest.mark.parametrize(
    ("host", "folder"),
    [
        ("http://v18.proteinatlas.org/images", "/images/"),
        ("http://v18.proteinatlas.org/images", "/"),
        ("http://v18.proteinatlas.org/images", "/v18/images/"),
        ("https://images.proteinatlas.org", "/"),
        ("https://images.proteinatlas.org", "/images.proteinatlas.org/"),
        ("{mirror}/pictures", "/pictures/"),
    ],
)
def test_the_layouts_of_a_mirror(mirror, host, folder):
    mirror.image_folder = folder
    mirror.publish(
        gene_xml(1, "ALPHA", antibody_xml(cancer=range(3, 31)), host=host.format(mirror=mirror.url))
    )
    assert sync().cores == 30
    assert mirror.statuses.count(404) <= 12  # Only the first few downloads search.


@pytest.mark.parametrize(
    ("absent", "names"),
    [
        ("_yellow", ["9_B1_1_blue.jpg", "9_B1_1_green.jpg", "9_B1_1_red.jpg"]),
        (r"1_(blue|red|green|yellow)\.", ["9_B1_1_blue_red_green.jpg"]),
    ],
)
def test_a_field_makes_do_with_the_channels_on_offer(mirror, absent, names):
    mirror.fail(absent, status(404), times=100)
    assert sync(images="fields").problems == []
    assert sorted(Field.objects.get().files.values_list("name", flat=True)) == names


@pytest.mark.parametrize("fault", [status(500), web_page])
def test_a_field_with_a_failing_channel_waits_for_the_next_sync(mirror, fault):
    mirror.fail("_yellow", fault, times=100)
    assert len(sync(images="fields").problems) == 1
    assert not Field.objects.get().files.exists()
    mirror.heal()
    assert sync(images="fields").fields == 1
    assert Field.objects.get().files.count() == 4


def test_a_failed_image_is_named_and_stops_no_other(mirror):
    mirror.fail("3_A", web_page, times=100)
    outcome = sync(images="tissue")
    assert outcome.problems == ["HPA000007 3_A_1_1.jpg: the server sends a web page in place of the file"]
    assert BatchItem.objects.get(outcome="failed", batch__in=outcome.batches).core.key == "3_A_1_1"
    assert fetched_cores() == ["1", "2", "4", "5"]


def test_an_interrupted_sync_goes_on_where_it_stopped(mirror):
    mirror.publish(gene_xml(1, "ALPHA", antibody_xml(cancer=range(3, 21))))

    def interrupt(share, activity):
        if activity == "Fetching images: 10 to go":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_sync(SyncRequest(["ALPHA"]), progress=interrupt)
    assert len(fetched_cores()) == 10
    mirror.requests.clear()
    assert sync().cores == len(mirror.asked("jpg")) == 10


def test_a_server_that_keeps_failing_is_left_alone(mirror):
    mirror.publish(gene_xml(1, "ALPHA", antibody_xml(cancer=range(3, 101))))
    mirror.fail("jpg", status(500), times=10_000)
    with pytest.raises(AtlasUnavailableError, match="keeps failing"):
        sync()
    assert len({sent.path for sent in mirror.asked("jpg")}) < 20


def test_images_that_always_fail_cannot_hold_up_the_rest_for_ever(mirror):
    mirror.publish(gene_xml(1, "ALPHA", antibody_xml(normal=range(100, 113), cancer=[3])))
    mirror.fail(r"/1\d\d_A", status(500), times=10_000)
    for _ in range(2):
        with suppress(AtlasUnavailableError):
            sync()
    assert fetched_cores() == ["3"]


def test_chosen_images_can_be_fetched_alone(mirror):
    sync(images="none")
    chosen = [TissueImage.objects.get(key="3_A_1_1"), Field.objects.get()]
    stale = TissueImage.objects.get(key="3_A_1_1")
    fetched = fetch_images(chosen)
    assert (fetched.cores, fetched.fields) == (1, 1)
    assert [image.analysis.priority for image in chosen] == [Priority.BULK] * 2
    assert fetch_images([stale]).cores == 0
    assert len(mirror.asked("jpg")) == 5


def test_a_queued_sync_is_one_job_and_waits_out_a_long_pause(mirror):
    job = queue_sync(SyncRequest(["ALPHA"], cancer="Colon"))
    assert queue_sync(SyncRequest([" ALPHA", "ALPHA"], cancer="colorectal cancer")) == job
    work_off(Job.objects.all(), run_job)
    job.refresh_from_db()
    assert (job.state, job.result["cores"]) == ("ok", 4)

    mirror.fail("xml", status(429, Retry_After="3600"))
    job = queue_sync(SyncRequest(["ALPHA"]))
    work_off(Job.objects.all(), run_job)
    job.refresh_from_db()
    assert (job.state, job.attempts) == ("pending", 0)
    assert (job.not_before - job.created_at).total_seconds() == pytest.approx(3600, abs=60)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"genes": [" "]}, "at least one gene"),
        ({"genes": ["A"], "images": "some"}, "Images must be"),
        ({"genes": ["A"], "release": "new"}, "not an Atlas release"),
        ({"genes": ["A"], "cancer": "colorectl cancer"}, "did you mean colorectal cancer"),
        ({"genes": ["A"], "normals": ["colon"]}, "needs the cancer"),
        ({"genes": [str(number) for number in range(25_001)]}, "at most 25,000"),
    ],
)
def test_a_bad_request_is_refused_before_it_is_queued(db, options, reason):
    with pytest.raises(InputError, match=reason):
        queue_sync(SyncRequest(**options))
