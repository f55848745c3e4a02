"""Makes the rows that a file lists the ones in effect, once its batch is done."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from atlas.ingest.claims import Claims
from atlas.models import Batch, BatchItem
from atlas.models.batches import Published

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
