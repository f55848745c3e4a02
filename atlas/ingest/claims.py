"""What a load that may yet fail wants of stored rows, which other loads may want too."""

from collections import defaultdict

from atlas.in_parts import in_parts
from atlas.models import Batch
from atlas.models.batches import Published, in_effect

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
