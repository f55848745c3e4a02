"""Records a batch's outcomes, and makes its rows take effect together once it is done.

A load may yet fail, so it only claims the stored rows that other loads may want too.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import ManyToOneRel, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from atlas.ingest.corrections import apply_corrections, apply_some_corrections
from atlas.models import Batch, BatchItem, Field, TissueImage, User
from atlas.models.batches import Published, in_effect
from atlas.models.images import about
from atlas.storage.bulk import in_parts
from atlas.work import leases

ROWS_AT_ONCE = 5000


class Claims:
    """They are made good when its batch is done. Taken sooner, a row would be lost with a load that fails."""

    def __init__(self) -> None:
        self._kept: dict[type[Published], set[int]] = defaultdict(set)
        self._is_withdrawn: dict[type[Published], dict[int, bool]] = defaultdict(dict)

    def is_kept(self, row: Published) -> bool:
        return row.pk in self._kept[type(row)]

    def keep(self, row: Published) -> None:
        self._kept[type(row)].add(row.pk)

    def set_withdrawn(self, row: Published, is_withdrawn: bool) -> None:
        self._is_withdrawn[type(row)][row.pk] = is_withdrawn

    def make_good(self, batch: Batch) -> None:
        """In the transaction that marks the batch as done. What another load has finished stays its own."""
        for model, kept in self._kept.items():
            for rows in in_parts(model, kept, size=ROWS_AT_ONCE):
                rows.exclude(in_effect()).update(batch=batch)
        for model, is_withdrawn in self._is_withdrawn.items():
            for rows in in_parts(model, [pk for pk, gone in is_withdrawn.items() if gone], size=ROWS_AT_ONCE):
                rows.exclude(withdrawn_in__state=Batch.State.DONE).update(withdrawn_in=batch)
            for rows in in_parts(
                model, [pk for pk, gone in is_withdrawn.items() if not gone], size=ROWS_AT_ONCE
            ):
                rows.update(withdrawn_in=None)


Row = TypeVar("Row", bound=Published)


@dataclass
class Changes:
    added: int = 0
    updated: int = 0
    withdrawn: int = 0

    def __add__(self, other: Changes) -> Changes:
        return Changes(
            self.added + other.added, self.updated + other.updated, self.withdrawn + other.withdrawn
        )

    @property
    def outcome(self) -> str:
        if self.updated or self.withdrawn:
            return BatchItem.Outcome.UPDATED
        return BatchItem.Outcome.ADDED if self.added else BatchItem.Outcome.UNCHANGED


class Reconciler:
    def __init__(self, batch: Batch) -> None:
        self.batch, self.claims = batch, Claims()

    @property
    def is_whole_or_nothing(self) -> bool:
        """Half a table or sheet takes no effect. XML keeps its whole genes, whose release is noted."""
        return self.batch.kind not in (Batch.Kind.ATLAS_XML, Batch.Kind.SYNC)

    def reconcile(
        self,
        existing: Iterable[Row],
        wanted: Iterable[Row],
        *,
        key: Callable[[Row], Hashable],
        update: Sequence[str] = (),
        insert: Callable[[Iterable[Row]], object] | None = None,
    ) -> Changes:
        """Makes `wanted` the rows in effect among `existing`, once this batch is done.

        Rows that an unfinished or withdrawn batch holds are taken over, and the fields in `update`
        are corrected in place. Each wanted row ends up with its primary key, unless `insert` stores it.
        """
        others = Batch.objects.exclude(state=Batch.State.DONE).exclude(pk=self.batch.pk)
        unfinished = set(others.values_list("pk", flat=True))
        spared = unfinished if self.is_whole_or_nothing else set()
        stored = {key(row): row for row in existing}
        changes, new = Changes(), []
        for row in {key(row): row for row in reversed(list(wanted))}.values():
            old = stored.pop(key(row), None)
            if old is None:
                row.batch = self.batch
                new.append(row)
                continue
            differs = any(getattr(old, name) != getattr(row, name) for name in update)
            is_withdrawn = old.withdrawn_in_id is not None and old.withdrawn_in_id not in unfinished
            is_absent = is_withdrawn or (old.batch_id in unfinished and not self.claims.is_kept(old))
            changes.added += is_absent
            changes.updated += differs and not is_absent
            row.pk = old.pk
            row.batch_id = self.batch.pk if is_absent and old.batch_id not in spared else old.batch_id
            if self.is_whole_or_nothing:
                self.claims.keep(old)
            if old.withdrawn_in_id in spared:
                row.withdrawn_in_id = old.withdrawn_in_id
                self.claims.set_withdrawn(old, False)
            if differs or (row.batch_id, row.withdrawn_in_id) != (old.batch_id, old.withdrawn_in_id):
                row.save(update_fields=["batch", "withdrawn_in", *update])
        if new:
            (insert or type(new[0]).objects.bulk_create)(reversed(new))
        gone = [row for row in stored.values() if row.withdrawn_in_id in {None, *unfinished}]
        self._withdraw(gone, spared)
        return changes + Changes(added=len(new), withdrawn=len(gone))

    def _withdraw(self, rows: Sequence[Published], spared: set[int]) -> None:
        for row in rows:
            if row.withdrawn_in_id in spared:
                self.claims.set_withdrawn(row, True)
        if free := [row.pk for row in rows if row.withdrawn_in_id not in spared]:
            type(rows[0]).objects.filter(pk__in=free).update(withdrawn_in=self.batch)


Outcome = BatchItem.Outcome
LISTED_TERMS = 50
INTERRUPTED = "the load was interrupted: run it again"
INTERRUPTED_AND_KEPT = "the load was interrupted, and only what came before is in effect: run it again"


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
        if kind == Batch.Kind.SYNC:  # Each of its genes appears whole by itself, as it arrives.
            batch.state = Batch.State.DONE
        return cls(batch, dry_run=dry_run)

    def record(
        self,
        name: str,
        outcome: str,
        reason: str = "",
        *,
        row: int | None = None,
        image: Field | TissueImage | None = None,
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
        for start in range(0, len(self.items), 2000):
            BatchItem.objects.bulk_create(self.items[start : start + 2000])
        self.batch.state, self.batch.finished_at, self.batch.lease_expires_at = state, timezone.now(), None
        self.batch.compared_when = ""  # A sync's labels may have been compared before the last came.
        with transaction.atomic():
            self.batch.save()
            if state == Batch.State.DONE:
                self.claims.make_good(self.batch)
            apply_some_corrections()
        apply_corrections()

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
        """XML of which nothing was stored fails, as half a table or sheet does."""
        has_genes = self.batch.state == Batch.State.DONE or self._holds_rows()
        if self.is_whole_or_nothing or not has_genes:
            self.items, self.counts = [], Counter()
            self.record(self.batch.name, Outcome.FAILED, INTERRUPTED)
            self.finish(Batch.State.FAILED)
        else:
            self.record(self.batch.name, Outcome.FAILED, INTERRUPTED_AND_KEPT)
            self.finish()

    def set_kind(self, kind: str) -> None:
        self.batch.kind = kind
        self._leased().update(kind=kind)

    def forget_if_idle(self) -> None:
        """Drops the record of a load that changed nothing, so that loading a file twice adds no row."""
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


def settle_batches() -> None:
    """Does what the process of a killed load could not. A load that was only slow still finishes."""
    abandoned = Batch.objects.filter(lease_expires_at__lte=Now())
    if abandoned.exists():
        with transaction.atomic():
            for batch in abandoned.select_for_update().order_by("pk"):
                BatchWriter(batch).finish_early()
    apply_corrections()


def _listing(heading: str, terms: list[str]) -> str:
    more = f", and {len(terms) - LISTED_TERMS} more" if len(terms) > LISTED_TERMS else ""
    return f"{heading}: {', '.join(terms[:LISTED_TERMS])}{more}"
