"""Scores cores so that those of one antibody share the compartment that `auto` finds.

The first pass writes each core in the compartment that it would get alone, so a killed run keeps its rows.
It also keeps what it measured on disk. The second pass grades from that the cores whose antibody needs
another compartment, and replaces the tables and those cores' files together.
"""

import pickle
import shutil
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from atlas.files.analyze.inputs import number_variants
from atlas.files.analyze.items import KILLED, Item, Options, Outcome, Written, or_failure
from atlas.files.analyze.results import TissueResult
from atlas.files.analyze.writing import write_outcomes
from atlas.files.processes import map_in_order
from atlas.work.progress import Progress, no_progress
from imaging.tissue.options import AUTO, WHOLE_CELL

if TYPE_CHECKING:
    from imaging.tissue.grading import Staining

SCRATCH_FOLDER = ".markerlens-unfinished"


def score_cores(items: Sequence[Item], options: Options, *, jobs: int | None, progress: Progress) -> Written:
    with _scratch(options.out) as scratch:
        run = _Run(items, options, scratch, jobs)
        try:
            with closing(run.first_pass()) as outcomes:
                written = write_outcomes(TissueResult, items, outcomes, options, progress)
        except KeyboardInterrupt:
            run.second_pass(no_progress)  # The rows that are kept must be comparable too.
            raise
        # Without pictures or cells to write, the second pass is too quick to report.
        return run.second_pass(progress if options.cells or options.overlays else no_progress) or written


@contextmanager
def _scratch(out: Path) -> Iterator[Path]:
    """Beside the results, since the system's temporary folder may be small or held in memory."""
    folder = out / SCRATCH_FOLDER
    shutil.rmtree(folder, ignore_errors=True)  # A killed run leaves it.
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


class _Run:
    def __init__(self, items: Sequence[Item], options: Options, scratch: Path, jobs: int | None) -> None:
        self.items, self.options, self.scratch, self.jobs = items, options, scratch, jobs
        self.sources = _first_rows(items)
        self.antibodies: dict[tuple[str, ...], set[int]] = defaultdict(set)
        for item, source in zip(items, self.sources, strict=True):
            if item.antibody and not item.problem:
                self.antibodies[item.antibody].add(source)
        self.compartments: list[str] = []
        """Of each finished row. Empty where the image gave no cells."""
        self.stainings: dict[int, Staining] = {}

    def first_pass(self) -> Generator[Outcome]:
        """An image that several rows name is analysed once."""
        distinct = [item for place, item in enumerate(self.items) if self.sources[place] == place]
        shared = {source for sources in self.antibodies.values() if len(sources) > 1 for source in sources}
        analyze = partial(_analyze, options=self.options)
        with closing(map_in_order(analyze, distinct, jobs=self.jobs, if_killed=KILLED)) as outcomes:
            for place, source in enumerate(self.sources):
                outcome = next(outcomes) if source == place else _load(self.scratch / str(source))
                if source == place:
                    kept = outcome if place in shared else replace(outcome, measured=None)
                    (self.scratch / str(place)).write_bytes(pickle.dumps(kept))
                    if outcome.measured and outcome.measured.staining:
                        self.stainings[place] = outcome.measured.staining
                self.compartments.append(outcome.row.get("compartment", ""))
                yield outcome

    def second_pass(self, progress: Progress) -> Written | None:
        """None if every finished row already has its antibody's compartment."""
        items = self._settled_items()
        changed = {
            place: (item, self.scratch / str(self.sources[place]), item.title != self.items[place].title)
            for place, (item, was) in enumerate(zip(items, self.compartments, strict=True))
            if was and (item.scoring.compartment != was or item.title != self.items[place].title)
        }
        if not changed:
            return None
        staged = replace(self.options, out=self.scratch / "settled")
        staged.out.mkdir()
        jobs = self.jobs if staged.cells or staged.overlays else 1
        regrade = partial(_regrade, options=staged)
        with closing(map_in_order(regrade, list(changed.values()), jobs=jobs, if_killed=KILLED)) as regraded:
            outcomes = (
                next(regraded) if place in changed else _load(self.scratch / str(self.sources[place]))
                for place in range(len(items))
            )
            written = write_outcomes(TissueResult, items, outcomes, staged, progress, done="Graded")
        for name in written.files:
            if (staged.out / name).exists():
                (staged.out / name).replace(self.options.output_path(name))
        return written

    def _settled_items(self) -> list[Item]:
        """The finished rows, each with the compartment that it is to have."""
        settled = {name: self._choose(cores) for name, cores in self.antibodies.items() if len(cores) > 1}
        items = []
        for item, compartment in zip(self.items, self.compartments, strict=False):
            if compartment and item.scoring.compartment == AUTO:
                scoring = replace(item.scoring, compartment=settled.get(item.antibody, compartment))
                item = replace(item, scoring=scoring)
            items.append(item)
        # An image that is listed under two antibodies may now have two compartments.
        return number_variants(items, lambda item: (item.variant, item.scoring.compartment))

    def _choose(self, cores: set[int]) -> str:
        from imaging.tissue.grading import choose_compartment  # The scorer is slow to import.

        # Sorted, so that not even the rounding of a sum depends on the order of the rows.
        stainings = sorted((self.stainings[core] for core in cores if core in self.stainings), key=repr)
        return choose_compartment(stainings) if stainings else WHOLE_CELL


def _first_rows(items: Sequence[Item]) -> list[int]:
    """For each item, the position of the first that analyses the same image in the same way."""
    first: dict[str, int] = {}
    return [
        place if item.problem else first.setdefault(item.title, place) for place, item in enumerate(items)
    ]


def _load(path: Path) -> Outcome:
    return pickle.loads(path.read_bytes())


def _analyze(item: Item, options: Options) -> Outcome:
    from atlas.files.analyze.cores import analyze_item

    return or_failure(analyze_item, item, options)


def _regrade(work: tuple[Item, Path, bool], options: Options) -> Outcome:
    from atlas.files.analyze.cores import regrade_item

    item, path, is_renamed = work
    if is_renamed:  # It needs every file under its new name.
        return _analyze(item, options)
    return or_failure(partial(regrade_item, earlier=_load(path)), item, options)
