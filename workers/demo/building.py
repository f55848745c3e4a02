"""Takes the simulated cohort through ingest, the workers and a screen."""

from pathlib import Path

from atlas.catalog.cohorts import ensure_cohort
from atlas.errors import MarkerlensError
from atlas.ingest.batches import Outcome
from atlas.ingest.files import ingest_paths
from atlas.training.activation import catch_up
from atlas.work.progress import Progress
from screening.models import ScreenRun
from screening.runs.questions import build_screen, save_once
from screening.runs.service import run_screen
from workers.demo import plan
from workers.demo.images import write_cohort
from workers.processing import process_pending


def load_cohort(folder: Path, *, progress: Progress) -> None:
    ensure_cohort(plan.COHORT, simulated=True)
    for writer in ingest_paths(write_cohort(folder, progress=progress)):
        if failed := [item for item in writer.items if item.outcome == Outcome.FAILED]:
            raise MarkerlensError(f"The demo could not load {failed[0].name}: {failed[0].reason}")


def analyse_cohort(*, jobs: int | None, progress: Progress) -> None:
    catch_up()
    process_pending(jobs=jobs, progress=progress)


def screen_cohort() -> ScreenRun:
    screen = save_once(build_screen(cancer=plan.CANCER, cohort=plan.COHORT))
    return run_screen(screen, only_if_changed=True) or screen.runs.finished().latest("pk")
