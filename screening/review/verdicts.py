"""Shortlists or dismisses a protein in a screen."""

from django.db import transaction

from atlas.errors import ConflictError, InputError
from atlas.models import User
from screening.models import Result, Screen, Verdict

MAX_NOTE_LENGTH = 2000


@transaction.atomic
def give_verdict(result: Result, decision: str, *, note: str, author: User, seen: int | None) -> Verdict:
    """`seen` is the id of the verdict that the curator saw. A later one raises ConflictError."""
    if decision == Verdict.Decision.DISMISSED and not note.strip():
        raise InputError(f"Say in the note why {result.name} is dismissed")
    screen = Screen.objects.select_for_update().get(pk=result.run.screen_id)
    in_force = screen.verdicts.filter(protein=result.protein_id, stands=True)
    if (before := in_force.first()) and before.pk != seen:
        raise ConflictError(f"{result.name} has changed since you opened it: {before}. Look again")
    in_force.update(stands=False)
    return screen.verdicts.create(
        protein_id=result.protein_id, run=result.run, decision=decision, note=note.strip(), author=author
    )
