"""The whole way, with real beat and workers, the Atlas's own XML and real cores."""

import io
import zlib

from django.db.models.functions import Now
from PIL import Image

from atlas.ingest.hpa.xml import read_entries
from atlas.models import Job, TissueImage
from atlas.models.ledger import OPEN_STATES
from screening.models import Screen, ScreenRun
from screening.runs.comparison import changed_calls, with_causes
from screening.runs.files import INPUTS, rows_behind
from screening.runs.screens import build_screen, save_once
from screening.scheduling.schedule import DAY, set_schedule
from tests.support.loopback_atlas import cut_off, sample_xml, status, web_page
from tests.support.servers import wait_until

GENES = ["GALNTL5", "SCYL3"]
SIDE = 640


def crops_of_real_cores(samples):
    """Release 20 replaces every core of GALNTL5. Its new cancer cores are dark, and all others pale."""
    folder = samples / "tissue" / "atlas-cores"
    pale, dark = (Image.open(folder / name).copy() for name in ("113968_A_7_5.jpg", "7921_A_1_2.jpg"))
    (entry,) = read_entries(io.BytesIO(sample_xml(samples, 20, "GALNTL5")))
    cancers = [assay for assay in entry.antibodies[0].tissues if assay.is_cancer]
    darkened = {url.split("/", 3)[3] for assay in cancers for donor in assay.donors for url in donor.cores}

    def image(path):
        start, stream = 1000 + zlib.crc32(path.encode()) % 200, io.BytesIO()
        crop = (dark if path in darkened else pale).crop((start, start, start + SIDE, start + SIDE))
        crop.save(stream, "JPEG", quality=90)
        return stream.getvalue()

    return image


def a_day_passes():
    Screen.objects.update(next_tick_at=Now())


def tick_after(event):
    """The result of the tick that beat queues and the workers run."""
    ticks = Job.objects.filter(kind="tick").exclude(state__in=OPEN_STATES)
    before = ticks.count()
    event()
    wait_until(lambda: ticks.count() > before, seconds=600, what="a tick")
    tick = ticks.latest("pk")
    assert (tick.state, tick.reason, tick.result["problems"]) == ("ok", "", [])
    return tick.result


def test_a_new_release_makes_one_run_that_names_its_causes(samples, atlas, alongside):
    atlas.images = crops_of_real_cores(samples)
    atlas.publish_samples(samples, 18, *GENES)
    screen = save_once(build_screen(cancer="colorectal cancer", cohort="atlas", genes=GENES))
    for worker in ("beat", "jobs", "long-jobs", "analyses"):
        alongside.start("worker", worker, "--concurrency", 1)
    first = tick_after(lambda: set_schedule(screen, every_minutes=DAY))
    assert first["fetched"] == 28 + 20

    atlas.publish_samples(samples, 20, *GENES)
    for fault in (web_page, cut_off(5000), status(429, Retry_After="1")):
        atlas.fail("xml" if fault is web_page else "jpg", fault)
    second = tick_after(a_day_passes)
    assert second["fetched"] == 22

    before, after = ScreenRun.objects.order_by("pk")
    assert (before.pk, after.pk) == (first["run"], second["run"])
    assert [run.provenance["atlas_releases"] for run in (before, after)] == [["18"], ["20"]]
    assert after.changes["cores"] == {"new images": 22, "withdrawn images": 28}
    (change,) = with_causes(changed_calls(before, after), before, after)
    assert (change.name, change.before, change.after) == ("GALNTL5", "no_evidence", "candidate")
    assert change.causes == ("new images", "withdrawn images")

    old_cores = rows_behind(before.results.get(name="GALNTL5", per_antibody=False), INPUTS)
    assert len(old_cores) == 28
    assert not TissueImage.objects.current().filter(pk__in=[row["core_id"] for row in old_cores]).exists()

    atlas.statuses.clear()
    assert tick_after(a_day_passes)["run"] is None
    assert (ScreenRun.objects.count(), atlas.statuses) == (2, [304, 304])
