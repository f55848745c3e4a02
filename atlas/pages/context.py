"""What every template may use."""

from typing import Any

from django.http import HttpRequest

from atlas.models import Cohort
from imaging.versions import RELEASE

# Each section's route and title, and the first parts of the paths that belong to it.
SECTIONS = (
    ("overview", "Overview", ("", "work", "jobs")),
    ("proteins", "Proteins", ("proteins", "cores", "fields")),
    ("review", "Review", ("review",)),
    ("screens", "Screens", ("screens", "runs")),
    ("data", "Data", ("data",)),
    ("classifiers", "Classifiers", ("classifiers",)),
)


def installation(request: HttpRequest) -> dict[str, Any]:
    here = "review" if "queue" in request.GET else request.path_info.split("/")[1]
    return {
        "version": RELEASE,
        "sections": [(route, title, here in paths) for route, title, paths in SECTIONS],
        "simulated_cohorts": Cohort.objects.filter(simulated=True).order_by("name"),
    }
