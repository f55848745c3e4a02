"""Teaches a cohort's scorer from strokes and control cores, and tells the story of its versions.

Each `try_` function shows what its `apply_` function would do, and stores nothing. `seen` is explained in
`atlas.analysis.scoring`, which also undoes a version.
"""

import io
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, BinaryIO

import numpy as np
from django.db.models import Count, Q, QuerySet

from atlas.analysis.scoring import apply_version, cores_of, scoring_options, version_options
from atlas.errors import InputError, LimitError
from atlas.models import Cohort, ScorerVersion, State, TissueImage, User
from atlas.models.kinds import CORE
from atlas.models.ledger import OPEN_STATES
from atlas.storage.picture_cache import derived_file, derived_key
from imaging.errors import ImageError
from imaging.quality import EXCLUDED_CORE_FLAGS
from imaging.tissue.analysis import analyze_core
from imaging.tissue.cells import Cells
from imaging.tissue.grading import compartment_dab, grade_core
from imaging.tissue.loading import load_section
from imaging.tissue.options import TISSUE_TYPES, ScoringOptions, Thresholds
from imaging.tissue.score import CoreScore
from imaging.tissue.section import UnusableError
from imaging.tissue.teaching import (
    Control,
    Correction,
    Stroke,
    TypeSurvey,
    fit_correction,
    propose_thresholds,
    survey_types,
)
from imaging.vocabulary import INTENSITIES

MAX_PAINTED_CORES, MAX_POINTS = 40, 100_000
"""Of all that a version rests on."""
MAX_RADIUS, MAX_POSITION = 2000, 10**6
UNPAINTED_CORES = 8
"""The number of other cores whose tissue types a fit tries to keep."""
MAX_CONTROLS = 16
MAX_NOTE_LENGTH = 500

type Row = dict[str, Any]
type Arrays = dict[str, np.ndarray]
type Controls = Mapping[str, Sequence[int | str]]
"""The ids or names of cores, by intensity."""


def cores_in(cohort: Cohort) -> QuerySet[TissueImage]:
    """Those that are fetched and not withdrawn."""
    cores = cores_of(cohort).filter(analysis__isnull=False)
    return cores.select_related("antibody__cohort", "analysis", "patient", "tissue")


def is_id(text: str) -> bool:
    return text.isdecimal() and len(text) < 19


def find_core(cohort: Cohort, given: object) -> TissueImage:
    """By its id or its name."""
    text = str(given)
    named = Q(name=text) if text.isprintable() else Q(pk=0)
    found = list(cores_in(cohort).filter(Q(pk=int(text)) if is_id(text) else named).order_by("pk")[:5])
    if not found:
        raise InputError(f"{cohort} has no core {text[:100]!r}, or it is withdrawn or not fetched")
    if len(found) > 1:
        ids = ", ".join(str(core.pk) for core in found)
        raise InputError(f"Several cores of {cohort} are named {text!r}. Give an id, such as {ids}")
    return found[0]


# Tissue types


@dataclass(frozen=True)
class TypeEffect:
    """A core's maps of tissue types, as `map_types` gives them, before and after new strokes."""

    core: TissueImage
    before: np.ndarray
    after: np.ndarray
    followed: float | None
    """The share of the core's painted tissue that now has the painted type. None if none is painted."""

    @property
    def shares(self) -> dict[str, list[float]]:
        """Each type's share of the tissue, before and after."""
        counts = np.array([np.bincount(one.ravel(), minlength=5)[1:] for one in (self.before, self.after)])
        return dict(zip(TISSUE_TYPES, (counts / max(counts[0].sum(), 1)).T.tolist(), strict=True))

    @property
    def changed(self) -> float:
        """The share of the tissue whose type changes."""
        return float(np.sum(self.before != self.after) / (np.count_nonzero(self.before) or 1))


@dataclass(frozen=True)
class TypeTrial:
    strokes: list[Row]
    """The earlier ones, and then the new."""
    correction: Correction
    effects: list[TypeEffect]
    elsewhere: list[TypeEffect]
    """On a sample of the unpainted cores, the most changed first."""


def try_strokes(cohort: Cohort, strokes: object, *, shown: TissueImage | None = None) -> TypeTrial:
    """Fits the version's strokes and these together, and gives the effect on `shown` or each painted core.

    A stroke is {"core": id or name, "type": one of TISSUE_TYPES, "radius": pixels, "points": [[x, y], ...]}.
    """
    version = cohort.scorer_version
    earlier, present = version.strokes if version else [], version_options(version).type_correction
    # A second sending of the same strokes, as after a lost answer, adds nothing.
    given = _checked_strokes(cohort, strokes)
    new = [] if given == earlier[len(earlier) - len(given) :] else given
    rows = [*earlier, *new]
    painted = _by_core(rows)
    if len(painted) > MAX_PAINTED_CORES or sum(len(row["points"]) for row in rows) > MAX_POINTS:
        raise LimitError(
            f"A cohort's strokes lie on at most {MAX_PAINTED_CORES} cores, "
            f"and have at most {MAX_POINTS:,} points"
        )
    if not new and not shown:
        raise InputError("There is no new stroke to learn from")
    cores = TissueImage.objects.select_related("antibody__cohort", "blob").in_bulk(_by_core(new))
    surveys = {pk: _survey(core) for pk, core in cores.items()}
    for pk, own in _by_core(new).items():
        if not surveys[pk].painted(own).any():
            raise InputError(f"The strokes on {cores[pk]} miss its tissue. Paint on the tissue")
    others = _readable({*painted, *_sample(cohort)} - set(cores)) if new else {}
    surveys |= {core.pk: survey for core, survey in others.items()}
    lessons = [(surveys[pk], painted.get(pk, [])) for pk in sorted(surveys)]
    correction = fit_correction(lessons) if new else present

    def effect(core: TissueImage) -> TypeEffect:
        survey = surveys.get(core.pk) or _survey(core)
        after, labels = survey.type_map(correction), survey.painted(painted.get(core.pk, []))
        followed = float(np.mean((after[survey.tissue] == labels)[labels > 0])) if labels.any() else None
        return TypeEffect(core, survey.type_map(present), after, followed)

    elsewhere = sorted(
        (effect(core) for core in others if core.pk not in painted), key=lambda one: -one.changed
    )
    return TypeTrial(rows, correction, list(map(effect, [shown] if shown else cores.values())), elsewhere)


def apply_strokes(
    cohort: Cohort, strokes: object, *, author: User | None, seen: int | None, note: str = ""
) -> tuple[ScorerVersion, TypeTrial]:
    _look_from(cohort, seen)
    trial = try_strokes(cohort, strokes)
    changes = {"strokes": trial.strokes, "type_correction": trial.correction, "note": _checked_note(note)}
    return apply_version(cohort, author=author, seen=seen, **changes), trial


def _checked_strokes(cohort: Cohort, strokes: object) -> list[Row]:
    if not isinstance(strokes, list):
        raise InputError("The strokes are a list, with a core, type, radius and points for each")
    ids: dict[str, int] = {}
    rows = []
    for number, stroke in enumerate(strokes, start=1):
        if not isinstance(stroke, dict) or set(stroke) != {"core", "type", "radius", "points"}:
            raise InputError(f"Stroke {number} needs a core, type, radius and points, and nothing else")
        if stroke["type"] not in TISSUE_TYPES:
            raise InputError(f"The type of stroke {number} is not one of {', '.join(TISSUE_TYPES)}")
        try:
            radius, points = float(stroke["radius"]), np.array(stroke["points"], float)
        except TypeError, ValueError, OverflowError:
            radius, points = 0, np.empty(0)
        if (
            points.shape[1:] != (2,)
            or not np.all(np.abs(points) < MAX_POSITION)
            or not 0 < radius <= MAX_RADIUS
        ):
            raise InputError(
                f"Stroke {number} needs points as [[x, y], ...], and a radius above 0 and up to "
                f"{MAX_RADIUS:,}, in the image's pixels"
            )
        if (core := str(stroke["core"])) not in ids:
            ids[core] = find_core(cohort, core).pk
        rows.append(
            {"core": ids[core], "type": stroke["type"], "radius": radius, "points": points.round(1).tolist()}
        )
    return rows


def _by_core(rows: Sequence[Row]) -> dict[int, list[Stroke]]:
    strokes = defaultdict(list)
    for row in rows:
        strokes[row["core"]].append(Stroke(row["type"], row["radius"], row["points"]))
    return dict(strokes)


def _sample(cohort: Cohort) -> set[int]:
    """Cores from across the cohort's tissues, which are the same from one stroke to the next."""
    ids = list(cores_in(cohort).order_by("tissue", "pk").values_list("pk", flat=True))
    return {ids[(2 * step + 1) * len(ids) // (2 * UNPAINTED_CORES)] for step in range(UNPAINTED_CORES)}


def _readable(ids: Collection[int]) -> dict[TissueImage, TypeSurvey]:
    """Leaves out the cores that cannot be used, so that none of them stands in the way of all teaching."""
    surveys = {}
    for core in (
        TissueImage.objects.filter(pk__in=ids).select_related("antibody__cohort", "blob").order_by("pk")
    ):
        with suppress(InputError):
            surveys[core] = _survey(core)
    return surveys


def _survey(core: TissueImage) -> TypeSurvey:
    def measure(stream: BinaryIO) -> Arrays:
        section = load_section(stream, core.pixel_size, from_atlas=core.antibody.cohort.is_atlas)
        return vars(survey_types(section))

    return TypeSurvey(**_cached(core, "types", measure))


# Thresholds


@dataclass(frozen=True)
class ControlEffect:
    """A control core's score under the present thresholds, and under the new."""

    core: TissueImage
    intensity: str
    before: CoreScore
    after: CoreScore

    @property
    def agrees(self) -> bool:
        return self.after.intensity == self.intensity


@dataclass(frozen=True)
class ThresholdTrial:
    present: Thresholds
    proposed: Thresholds | None
    """What the controls suggest, if there are any."""
    thresholds: Thresholds
    """The user's own numbers, or else the proposal."""
    effects: list[ControlEffect]


def try_thresholds(
    cohort: Cohort, controls: Controls, thresholds: Sequence[float] | None = None
) -> ThresholdTrial:
    """Needs control cores, three numbers, or both."""
    chosen = _checked_controls(cohort, controls)
    if not chosen and thresholds is None:
        raise InputError("Give control cores, or the three thresholds")
    present = version_options(cohort.scorer_version).thresholds
    measured = [
        (core, intensity, _counted_cells(core), _compartment(core)) for core, intensity in chosen.items()
    ]
    known = [Control(core.name, name, compartment_dab(cells, part)) for core, name, cells, part in measured]
    try:
        proposed = propose_thresholds(known, present) if known else None
        numbers: Any = proposed if thresholds is None else tuple(thresholds)
        new = ScoringOptions(thresholds=numbers).thresholds
    except ImageError as error:
        raise InputError(str(error)) from error

    def scores(cells: Cells, compartment: str) -> list[CoreScore]:
        return [
            grade_core(cells, compartment, limits, staining=None, nuclei=len(cells), epithelium_share=0)
            for limits in (present, new)
        ]

    effects = [ControlEffect(core, name, *scores(cells, part)) for core, name, cells, part in measured]
    return ThresholdTrial(present, proposed, new, effects)


def apply_thresholds(
    cohort: Cohort,
    controls: Controls,
    thresholds: Sequence[float] | None = None,
    *,
    author: User | None,
    seen: int | None,
    note: str = "",
) -> tuple[ScorerVersion, ThresholdTrial]:
    _look_from(cohort, seen)
    trial = try_thresholds(cohort, controls, thresholds)
    if trial.thresholds == trial.present:
        raise InputError(f"{cohort} already has the thresholds {thresholds_text(trial.present)}")
    used = [{"core": one.core.pk, "name": one.core.name, "intensity": one.intensity} for one in trial.effects]
    changes = {"thresholds": trial.thresholds, "controls": used, "note": _checked_note(note)}
    return apply_version(cohort, author=author, seen=seen, **changes), trial


def thresholds_text(thresholds: Sequence[float]) -> str:
    return "{:g}, {:g} and {:g}".format(*thresholds)


def _checked_controls(cohort: Cohort, controls: Controls) -> dict[TissueImage, str]:
    if sum(map(len, controls.values())) > MAX_CONTROLS:
        raise LimitError(f"Thresholds are set from at most {MAX_CONTROLS} control cores")
    chosen: dict[TissueImage, str] = {}
    for intensity in INTENSITIES:
        for given in controls.get(intensity, ()):
            core = find_core(cohort, given)
            if chosen.setdefault(core, intensity) != intensity:
                raise InputError(f"{core} cannot be both a {chosen[core]} and a {intensity} control")
    return chosen


def _counted_cells(core: TissueImage) -> Cells:
    analysis = core.analysis
    assert analysis is not None
    options = scoring_options(analysis)

    def measure(stream: BinaryIO) -> Arrays:
        region = analysis.given_mask.read() if analysis.given_mask else None
        result = analyze_core(stream, pixel_size=core.pixel_size, region=region, scoring=options)
        faults = [flag.explanation for flag in result.flags if flag in EXCLUDED_CORE_FLAGS]
        if result.unusable_reason or faults or not result.found:
            raise UnusableError(result.unusable_reason or ", ".join(faults))
        return asdict(result.found.cells.select(result.found.counted))

    sources = analysis.given_mask_id, options.target, options.type_correction
    return Cells(**_cached(core, "cells", measure, *sources))


def _compartment(core: TissueImage) -> str:
    """The one that its antibody is scored in. While the core is analysed again, the one that it was."""
    analyses = (core.analysis, *core.analysis_rows.exclude(compartment="").order_by("-pk")[:1])
    for analysis in analyses:
        if analysis and analysis.compartment:
            return analysis.compartment
    raise InputError(f"{core} has not been analysed yet, so it cannot be a control")


# Versions


@dataclass(frozen=True)
class Reanalysis:
    """How many of a cohort's cores have been through the scoring that is in effect."""

    cores: int
    done: int
    failed: int

    @property
    def waiting(self) -> int:
        return self.cores - self.done - self.failed


def versions_of(cohort: Cohort | None = None) -> QuerySet[ScorerVersion]:
    """Newest first."""
    versions = cohort.scorer_versions.all() if cohort else ScorerVersion.objects.all()
    return versions.select_related("cohort", "replaces", "author", "undone_by").order_by("-pk")


def version_state(version: ScorerVersion) -> str:
    if version.cohort.scorer_version_id == version.pk:
        return "in effect"
    return "undone" if version.undone_at else "replaced"


def describe_changes(version: ScorerVersion) -> str:
    """What differs from the version that it replaced."""
    changes, before = [], version_options(version.replaces).thresholds
    if added := version.strokes[len(version.replaces.strokes) if version.replaces else 0 :]:
        types = [name for name in TISSUE_TYPES if any(stroke["type"] == name for stroke in added)]
        strokes, cores = _counted(len(added), "stroke"), _counted(len(_by_core(added)), "core")
        changes.append(f"Tissue types taught from {strokes} on {cores}: {', '.join(types)}")
    if tuple(version.thresholds) != before:
        controls = ", ".join(f"{one['name']} ({one['intensity']})" for one in version.controls)
        changes.append(
            f"Thresholds {thresholds_text(version.thresholds)} in place of {thresholds_text(before)}"
            + (f", with the controls {controls}" if controls else "")
        )
    return ". ".join(changes) or "No change"


def reanalysis(cohort: Cohort) -> Reanalysis:
    current = Q(analysis__version=CORE.analysis_version, analysis__scorer_version=cohort.scorer_version_id)
    counts = cores_in(cohort).aggregate(
        cores=Count("pk"),
        done=Count("pk", filter=current & ~Q(analysis__state__in=[*OPEN_STATES, State.FAILED])),
        failed=Count("pk", filter=current & Q(analysis__state=State.FAILED)),
    )
    return Reanalysis(**counts)


def _look_from(cohort: Cohort, seen: int | None) -> None:
    """Builds on the version that the user saw. If it is no longer in effect, `apply_version` refuses."""
    cohort.scorer_version = cohort.scorer_versions.filter(pk=seen or 0).first()


def _checked_note(note: str) -> str:
    if len(note) > MAX_NOTE_LENGTH:
        raise LimitError(f"A note has at most {MAX_NOTE_LENGTH} characters")
    return note.strip()


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _cached(core: TissueImage, name: str, measure: Callable[[BinaryIO], Arrays], *sources: object) -> Arrays:
    """Reads a core's pixels once, so that each later stroke or number is answered at once."""

    def make() -> dict[str, bytes]:
        assert core.blob is not None
        with core.blob.open() as stream:
            arrays: Any = measure(stream)
        np.savez(packed := io.BytesIO(), **arrays)
        return {f"{name}.npz": packed.getvalue()}

    key = derived_key(
        CORE.analysis_version, core.blob_id, core.pixel_size, core.antibody.cohort.is_atlas, *sources
    )
    try:
        return dict(np.load(io.BytesIO(derived_file(key, f"{name}.npz", make))))
    except (ImageError, UnusableError) as error:
        raise InputError(f"{core} cannot be used: {error}") from error
