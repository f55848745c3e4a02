"""Records a batch's outcomes, and makes its rows take effect together."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from atlas.ingest.corrections import apply_corrections, apply_some_corrections
from atlas.models import Batch, BatchItem, Field, TissueImage, User
from atlas.models.batches import Published
from atlas.models.images import about
from atlas.work import leases

Outcome = BatchItem.Outcome
Row = TypeVar("Row", bound=Published)
LISTED_TERMS = 50


@dataclass
class Changes:
    added: int = 0
    updated: int = 0
    withdrawn: int = 0

    def __add__(self, other: "Changes") -> "Changes":
        return Changes(
            self.added + other.added, self.updated + other.updated, self.withdrawn + other.withdrawn
        )

    @property
    def outcome(self) -> str:
        if self.updated or self.withdrawn:
            return Outcome.UPDATED
        return Outcome.ADDED if self.added else Outcome.UNCHANGED


class BatchWriter:
    """One load in progress. In a dry run its batch is never saved, and it only collects outcomes."""

    def __init__(self, batch: Batch, *, dry_run: bool = False) -> None:
        self.batch, self.dry_run = batch, dry_run
        self.items: list[BatchItem] = []
        self.counts: Counter[str] = Counter()
        self._terms: dict[str, set[str]] = defaultdict(set)
        if not dry_run and batch.pk is None:
            batch.save()

    @classmethod
    def start(cls, kind: str, name: str, *, dry_run: bool = False, user: User | None = None) -> "BatchWriter":
        lease = None if kind == Batch.Kind.UPLOAD else leases.lease_end()
        return cls(
            Batch(kind=kind, name=name[:255], created_by=user, lease_expires_at=lease), dry_run=dry_run
        )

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
        with transaction.atomic():
            self.batch.save()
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
        """Half a table or sheet takes no effect. XML keeps its whole genes, whose release is noted by now."""
        is_kept = self.batch.kind == Batch.Kind.ATLAS_XML
        if not is_kept:
            self.items, self.counts = [], Counter()
        self.record(self.batch.name, Outcome.FAILED, "the load was interrupted: run it again")
        self.finish(Batch.State.DONE if is_kept else Batch.State.FAILED)

    def set_kind(self, kind: str) -> None:
        self.batch.kind = kind
        self._leased().update(kind=kind)

    def _leased(self) -> QuerySet[Batch]:
        leased = Batch.objects.filter(pk=self.batch.pk, lease_expires_at__isnull=False)
        return leased.none() if self.dry_run else leased

    def forget_if_idle(self) -> None:
        """Drops the record of a load that changed nothing, so that loading a file twice adds no row."""
        relations = [field for field in Batch._meta.get_fields(include_hidden=True) if field.one_to_many]
        others = (relation for relation in relations if relation.related_model is not BatchItem)
        if self.dry_run or self.counts[Outcome.UPDATED]:
            return
        if not any(r.related_model.objects.filter(**{r.field.name: self.batch}).exists() for r in others):  # type: ignore[union-attr]
            Batch.objects.filter(pk=self.batch.pk).delete()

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

        Rows that an interrupted or withdrawn batch left are taken over, and the fields in `update`
        are corrected in place. Each wanted row ends up with its primary key, unless `insert` stores it.
        """
        unfinished = set(
            Batch.objects.exclude(state=Batch.State.DONE)
            .exclude(pk=self.batch.pk)
            .values_list("pk", flat=True)
        )
        stored = {key(row): row for row in existing}
        changes, new, changed = Changes(), [], []
        for row in {key(row): row for row in reversed(list(wanted))}.values():
            old = stored.pop(key(row), None)
            if old is None:
                row.batch = self.batch
                new.append(row)
                continue
            row.pk = old.pk
            differs = any(getattr(old, name) != getattr(row, name) for name in update)
            is_absent = old.batch_id in unfinished or old.withdrawn_in_id not in {None, *unfinished}
            changes.added += is_absent
            changes.updated += differs and not is_absent
            if differs or is_absent or old.withdrawn_in_id:
                row.batch_id = self.batch.pk if is_absent else old.batch_id
                changed.append(row)
        gone = [row for row in stored.values() if row.withdrawn_in_id in {None, *unfinished}]
        for row in changed:
            row.save(update_fields=["batch", "withdrawn_in", *update])
        if new:
            (insert or type(new[0]).objects.bulk_create)(reversed(new))
        if gone:
            type(gone[0]).objects.filter(pk__in=[row.pk for row in gone]).update(withdrawn_in=self.batch)
        return changes + Changes(added=len(new), withdrawn=len(gone))


def settle_batches() -> None:
    """Does what the process of a killed load could not. A load that was only slow still finishes."""
    abandoned = Batch.objects.filter(state=Batch.State.LOADING, lease_expires_at__lte=Now())
    if abandoned.exists():
        with transaction.atomic():
            for batch in abandoned.select_for_update().order_by("pk"):
                BatchWriter(batch).finish_early()
    apply_corrections()


def _listing(heading: str, terms: list[str]) -> str:
    more = f", and {len(terms) - LISTED_TERMS} more" if len(terms) > LISTED_TERMS else ""
    return f"{heading}: {', '.join(terms[:LISTED_TERMS])}{more}"
