from dataclasses import dataclass, field


@dataclass
class SyncOutcome:
    """What a sync fetched or, in a dry run, would fetch. A dry run's `bytes` is an estimate.

    `genes` counts those found, changed or not. `batches` are the ids of the batches that hold an outcome
    per gene, table and failed image. `problems` names each of these that failed, with the reason.
    """

    genes: int = 0
    tables: int = 0
    cores: int = 0
    fields: int = 0
    bytes: int = 0
    already_stored: int = 0
    batches: list[int] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
