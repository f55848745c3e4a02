"""Finds cohorts by name."""

from atlas.errors import InputError
from atlas.files.tables.values import fold
from atlas.models import Cohort

DEFAULT_COHORT = "Local study"


def ensure_cohort(name: str, *, simulated: bool = False) -> Cohort:
    return Cohort.objects.get_or_create(
        folded_name=fold(name), defaults={"name": name, "simulated": simulated}
    )[0]


def atlas_cohort() -> Cohort:
    return ensure_cohort(Cohort.ATLAS_NAME)


def find_cohort(name: str) -> Cohort:
    """By name in any letter case; "atlas" is short for the Atlas's."""
    cohorts = {cohort.folded_name: cohort for cohort in Cohort.objects.order_by("name")}
    if fold(name) in cohorts:
        return cohorts[fold(name)]
    if fold(name) in ("atlas", "hpa", fold(Cohort.ATLAS_NAME)):
        return atlas_cohort()
    known = ", ".join(cohort.name for cohort in cohorts.values()) or "none yet"
    raise InputError(f"Unknown cohort {name!r}. Known: {known}")
