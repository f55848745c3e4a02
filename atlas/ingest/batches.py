"""A batch records one load: an outcome for each row, gene or file.

Its rows take effect together once it is done. So do its corrections, which are a sheet's changes to images
that are already stored: until then they wait in the batch's items.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import batched
from typing import Any

from django.db import transaction
from django.db.models import Count, Exists, ManyToOneRel, Max, Min, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from atlas.analysis.compartments import settle_compartments
from atlas.analysis.queue import queue_analysis, queue_outdated
from atlas.errors import InputError
from atlas.ingest.reconcile import Reconciler
from atlas.models import AnyImage, Batch, BatchItem, Job, Priority, Review, State, Target, User
from atlas.models.kinds import CORE, FIELD, KINDS, about, kind_of
from atlas.work import leases
from atlas.work.queues import ANALYSES, wake

Outcome = BatchItem.Outcome
LISTED_TERMS = 50
ITEMS_PER_TRANSACTION = 2000
CORRECTIONS_PER_TRANSACTION = 200
INTERRUPTED = "the load was interrupted: run it again"
INTERRUPTED_AND_KEPT = "the load was interrupted, and only what came before is in effect: run it again"
SHEET_KINDS = (Batch.Kind.SHEET, Batch.Kind.UPLOAD)


class BatchWriter(Reconciler):
    """One load in progress. In a dry run its batch is never saved, and it only collects outcomes."""

    def __init__(self, batch: Batch, *, dry_run: bool = False) -> None:
        super().__init__(batch)
        self.dry_run = dry_run
        self.items: list[BatchItem] = []
        self.counts: Counter[str] = Counter()
        self._terms: dict[str, set[str]] = defaultdict(set)
        if not dry_run and batch.pk is None:
            batch.save()

    @classmethod
    def start(cls, kind: str, name: str, *, dry_run: bool = False, user: User | None = None) -> BatchWriter:
        lease = None if kind == Batch.Kind.UPLOAD else leases.lease_end()
        batch = Batch(kind=kind, name=name[:255], created_by=user, lease_expires_at=lease)
        if kind == Batch.Kind.SYNC:  # Each gene takes effect as soon as it is stored.
            batch.state = Batch.State.DONE
        return cls(batch, dry_run=dry_run)

    def record(
        self,
        name: str,
        outcome: str,
        reason: str = "",
        *,
        row: int | None = None,
        image: AnyImage | None = None,
        corrections: Mapping[str, Any] | None = None,
    ) -> None:
        subject: dict[str, Any] = (
            {**about(image), "pending_corrections": corrections or None} if image else {}
        )
        name, reason = (text.replace("\0", "") for text in (name[:500], reason))
        self.items.append(
            BatchItem(batch=self.batch, row=row, name=name, outcome=outcome, reason=reason, **subject)
        )
        self.counts[str(outcome)] += 1

    def note(self, heading: str, term: str) -> None:
        """Lists a name that the user should look at, once, under a heading."""
        self._terms[heading].add(term)

    def finish(self, state: str = Batch.State.DONE) -> None:
        self.batch.counts = dict(self.counts)
        self.batch.notes = [_listing(heading, sorted(terms)) for heading, terms in self._terms.items()]
        if self.dry_run:
            return
        self._leased().update(lease_expires_at=leases.lease_end())
        self.batch.items.all().delete()  # An interrupted attempt may have written some.
        for items in batched(self.items, ITEMS_PER_TRANSACTION, strict=False):
            BatchItem.objects.bulk_create(items)
        self.batch.state, self.batch.finished_at, self.batch.lease_expires_at = state, timezone.now(), None
        self.batch.compared_when = ""  # A sync's labels may have been compared while they were incomplete.
        with transaction.atomic():
            self.batch.save()
            if state == Batch.State.DONE:
                self.apply_claims()
            corrected = _apply_next_corrections()
        _settle_cores(self.batch, corrected | _apply_due_corrections())

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Keeps the batch's lease alive, and ends the batch on Ctrl-C."""
        try:
            with leases.renewing(self._leased()):
                yield
        except KeyboardInterrupt:
            self.finish_early()
            raise

    def finish_early(self) -> None:
        """Ends an interrupted load. It fails, unless it is XML of which some genes were stored."""
        has_genes = self.batch.state == Batch.State.DONE or self._holds_rows()
        if self.is_all_or_nothing or not has_genes:
            self.items, self.counts = [], Counter()
            self.record(self.batch.name, Outcome.FAILED, INTERRUPTED)
            self.finish(Batch.State.FAILED)
        else:
            self.record(self.batch.name, Outcome.FAILED, INTERRUPTED_AND_KEPT)
            self.finish()

    def set_kind(self, kind: str) -> None:
        self.batch.kind = kind
        self._leased().update(kind=kind)

    def delete_if_unchanged(self) -> None:
        """Deletes the batch of a load that changed nothing, so that loading a file twice adds no row."""
        if not (self.dry_run or self.counts[Outcome.UPDATED] or self._holds_rows()):
            Batch.objects.filter(pk=self.batch.pk).delete()

    def _leased(self) -> QuerySet[Batch]:
        leased = Batch.objects.filter(pk=self.batch.pk, lease_expires_at__isnull=False)
        return leased.none() if self.dry_run else leased

    def _holds_rows(self) -> bool:
        return not self.dry_run and any(
            relation.related_model._default_manager.filter(**{relation.field.name: self.batch}).exists()
            for relation in Batch._meta.get_fields(include_hidden=True)
            if isinstance(relation, ManyToOneRel) and relation.related_model is not BatchItem
        )


def _listing(heading: str, terms: list[str]) -> str:
    more = f", and {len(terms) - LISTED_TERMS} more" if len(terms) > LISTED_TERMS else ""
    return f"{heading}: {', '.join(terms[:LISTED_TERMS])}{more}"


def settle_batches() -> None:
    """Ends the batches whose lease has expired, as after a kill. A load that was only slow still finishes."""
    abandoned = Batch.objects.filter(lease_expires_at__lte=Now())
    if abandoned.exists():
        with transaction.atomic():
            for batch in abandoned.select_for_update().order_by("pk"):
                BatchWriter(batch).finish_early()
    apply_corrections()


def needed_corrections(image: AnyImage, given: dict[str, Any]) -> dict[str, Any]:
    """The given values that differ from the image's. A sheet never replaces a curator's region."""
    differing = {name: value for name, value in given.items() if getattr(image, name) != value}
    if "region_id" in differing and Review.objects.filter(core=image.pk, decision=Review.Decision.REGION):
        del differing["region_id"]
    return differing


def apply_corrections() -> None:
    """Applies the pending corrections of every batch that is done, whichever process loaded it."""
    settle_compartments(_apply_due_corrections())


def _apply_due_corrections() -> set[int]:
    corrected: set[int] = set()
    while _due_corrections().exists():
        corrected |= _apply_next_corrections()
    return corrected


@transaction.atomic
def _apply_next_corrections() -> set[int]:
    """Returns the antibodies of the corrected images, which the caller settles once it holds no lock."""
    due = _due_corrections().select_related("batch").select_for_update(of=["self"])
    items = due[:CORRECTIONS_PER_TRANSACTION]
    corrected = set()
    for item in items:
        image = _locked_image(item)
        corrected.add(image.antibody_id)
        values = needed_corrections(image, item.pending_corrections or {})
        item.corrections = {name: [getattr(image, name), value] for name, value in values.items()}
        item.pending_corrections = None
        item.save(update_fields=["corrections", "pending_corrections"])
        _update_image(image, values, Priority.of_sheet(sum(item.batch.counts.values())))
    if items:
        wake(ANALYSES)
    return corrected


def _settle_cores(batch: Batch, corrected: set[int]) -> None:
    """Follows the cores that the batch brought or took away. The scoring may have changed while it loaded."""
    cores = CORE.objects.filter(Q(batch=batch) | Q(withdrawn_in=batch), analysis__isnull=False)
    queue_outdated(cores.current())
    settle_compartments(corrected.union(cores.values_list("antibody", flat=True).distinct()))


def _due_corrections() -> QuerySet[BatchItem]:
    # Given a join, SQLite reads every item of every batch, and not the index of these few.
    done = Batch.objects.filter(pk=OuterRef("batch"), state=Batch.State.DONE)
    return BatchItem.objects.filter(Exists(done), pending_corrections__isnull=False).order_by("pk")


def _locked_image(item: BatchItem) -> AnyImage:
    kind, pk = (FIELD, item.field_id) if item.field_id else (CORE, item.core_id)
    return kind.objects.select_for_update(no_key=True).get(pk=pk)


def _update_image(image: AnyImage, values: dict[str, Any], priority: int) -> None:
    for name, value in values.items():
        setattr(image, name, value)
    image.save(update_fields=list(values))
    queue_analysis(image, priority=priority)


def withdraw_batch(batch: Batch) -> None:
    """Takes a mistaken sheet or upload out of future runs. Loading its rows again brings them back."""
    if batch.kind not in SHEET_KINDS:
        raise InputError(
            "Only a sheet or an upload can be withdrawn. Atlas data is replaced by a newer release"
        )
    _settle_cores(batch, _withdraw(batch))


@transaction.atomic
def _withdraw(batch: Batch) -> set[int]:
    """Returns the antibodies of the images whose values it restored."""
    corrected = _apply_due_corrections()  # Else another process could apply some after they were undone.
    done = Batch.objects.filter(pk=batch.pk, state=Batch.State.DONE)
    if not done.update(state=Batch.State.WITHDRAWN, finished_at=timezone.now()):
        raise InputError(f"{batch.name} has not been loaded, or is already withdrawn")
    # Values that the batch changed are restored, unless they have been changed again since.
    for item in batch.items.exclude(corrections={}).order_by("-pk"):
        stored = _locked_image(item)
        values = {name: old for name, (old, new) in item.corrections.items() if getattr(stored, name) == new}
        _update_image(stored, values, Priority.BULK)
        corrected.add(stored.antibody_id)
    # A later sheet may have added images to an antibody that this one introduced.
    for target in Target.objects.filter(batch=batch):
        for kind in KINDS:
            if image := kind.objects.current().filter(antibody=target.antibody_id).first():
                Target.objects.filter(pk=target.pk).update(batch=image.batch_id)
    return corrected


def in_batch(images: QuerySet[Any], batch_id: int) -> QuerySet[Any]:
    """The fields or cores that a batch added or, if it is a sheet, listed."""
    column = kind_of(images.model).name
    rows = BatchItem.objects.filter(batch=batch_id, batch__kind__in=SHEET_KINDS)
    ids = rows.aggregate(first=Min(column), last=Max(column))
    if ids["first"] is None:
        return images.filter(batch=batch_id)
    # Without the bounds, the database scans every earlier image.
    return images.filter(pk__in=rows.values(column), pk__range=(ids["first"], ids["last"]))


def analysis_counts(batch: Batch, states: Sequence[str]) -> dict[str, int]:
    """The number of the batch's images whose analysis is in each of these states."""
    counts = dict.fromkeys(states, 0)
    for kind in KINDS:
        images = in_batch(kind.objects.filter(analysis__state__in=states), batch.pk)
        for state, count in images.values_list("analysis__state").annotate(Count("pk")):
            counts[state] += count
    return counts


def loading_job(batch: Batch) -> Job | None:
    """The job of an upload that has yet to load."""
    return batch.upload.job if batch.state == Batch.State.LOADING and hasattr(batch, "upload") else None


def batch_state(batch: Batch) -> str:
    """An upload whose job has failed counts as failed, though a retry can still load it."""
    job = loading_job(batch)
    return Batch.State.FAILED if job and job.state == State.FAILED else batch.state
