"""Brings stored rows in line with those that a load lists, and counts the changes.

A load may still fail. Rows that another unfinished load holds are therefore only claimed, and change hands
once this load's batch is done, so that a failed load loses no row.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from atlas.models import Batch, BatchItem
from atlas.models.batches import Published, in_effect
from atlas.storage.database import in_parts

ROWS_PER_UPDATE = 5000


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
        self.batch = batch
        # The claims, as primary keys by model.
        self._kept: dict[type[Published], set[int]] = defaultdict(set)
        self._is_withdrawn: dict[type[Published], dict[int, bool]] = defaultdict(dict)

    @property
    def is_all_or_nothing(self) -> bool:
        """An interrupted table or sheet has no effect. Interrupted XML keeps its complete genes."""
        return self.batch.kind not in (Batch.Kind.ATLAS_XML, Batch.Kind.SYNC)

    def reconcile[Row: Published](
        self,
        existing: Iterable[Row],
        wanted: Iterable[Row],
        *,
        key: Callable[[Row], Hashable],
        update: Sequence[str] = (),
        insert: Callable[[Iterable[Row]], object] | None = None,
    ) -> Changes:
        """Makes `wanted` the current rows in place of `existing`, once this batch is done.

        Rows that an unfinished or withdrawn batch holds are taken over, and the fields in `update`
        are corrected in place. Each wanted row ends up with its primary key, unless `insert` stores it.
        """
        others = Batch.objects.exclude(state=Batch.State.DONE).exclude(pk=self.batch.pk)
        unfinished = set(others.values_list("pk", flat=True))
        # Rows of these batches are claimed, and not taken over at once.
        deferred = unfinished if self.is_all_or_nothing else set()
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
            is_absent = is_withdrawn or (old.batch_id in unfinished and old.pk not in self._kept[type(old)])
            changes.added += is_absent
            changes.updated += differs and not is_absent
            row.pk = old.pk
            row.batch_id = self.batch.pk if is_absent and old.batch_id not in deferred else old.batch_id
            if self.is_all_or_nothing:
                self._kept[type(old)].add(old.pk)
            if old.withdrawn_in_id in deferred:
                row.withdrawn_in_id = old.withdrawn_in_id
                self._is_withdrawn[type(old)][old.pk] = False
            if differs or (row.batch_id, row.withdrawn_in_id) != (old.batch_id, old.withdrawn_in_id):
                row.save(update_fields=["batch", "withdrawn_in", *update])
        if new:
            (insert or type(new[0]).objects.bulk_create)(reversed(new))
        gone = [row for row in stored.values() if row.withdrawn_in_id in {None, *unfinished}]
        for row in gone:
            if row.withdrawn_in_id in deferred:
                self._is_withdrawn[type(row)][row.pk] = True
        if free := [row.pk for row in gone if row.withdrawn_in_id not in deferred]:
            type(gone[0]).objects.filter(pk__in=free).update(withdrawn_in=self.batch)
        return changes + Changes(added=len(new), withdrawn=len(gone))

    def apply_claims(self) -> None:
        """Call it in the transaction that marks the batch as done. Rows of finished loads stay theirs."""
        for model, kept in self._kept.items():
            for rows in in_parts(model, kept, size=ROWS_PER_UPDATE):
                rows.exclude(in_effect()).update(batch=self.batch)
        for model, is_withdrawn in self._is_withdrawn.items():
            withdrawn = {pk for pk, gone in is_withdrawn.items() if gone}
            for rows in in_parts(model, withdrawn, size=ROWS_PER_UPDATE):
                rows.exclude(withdrawn_in__state=Batch.State.DONE).update(withdrawn_in=self.batch)
            for rows in in_parts(model, is_withdrawn.keys() - withdrawn, size=ROWS_PER_UPDATE):
                rows.update(withdrawn_in=None)
