"""Everything about one protein."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from atlas.analysis.patterns import atlas_locations
from atlas.models import Protein
from atlas.pages import protein_images
from atlas.pages.access import Request, page
from atlas.pages.image_cards import cards_of, images_of
from atlas.pages.listing import page_of
from imaging.vocabulary import LEVELS, PATTERNS

CORES_PER_PAGE = 96
FIELDS_PER_PAGE = 48
RUNS_SHOWN = 20


@page()
def protein(request: Request, pk: int) -> HttpResponse:
    shown = get_object_or_404(Protein, pk=pk)
    targets = shown.targets.current().select_related("antibody__cohort").order_by("antibody__name")
    antibodies = [target.antibody for target in targets]
    groups = protein_images.tissue_groups(antibodies)
    group = next(
        (one for one in groups if one.key == request.GET.get("tissue")), groups[0] if groups else None
    )
    cores = page_of(request, protein_images.cores_of(group, antibodies) if group else [], size=CORES_PER_PAGE)
    listed = (
        images_of("field").current().filter(antibody__in=antibodies).order_by("cell_line", "antibody", "pk")
    )
    fields = page_of(request, listed, size=FIELDS_PER_PAGE, key="fields")
    results = shown.results.filter(per_antibody=False, run__complete=True).select_related(
        "run__screen__cohort"
    )
    context = {
        "protein": shown,
        "synonyms": shown.synonyms.order_by("folded_name"),
        "antibodies": antibodies,
        "simulated": any(antibody.cohort.simulated for antibody in antibodies),
        "groups": groups,
        "group": group,
        "page": cores,
        "panels": protein_images.by_antibody(cards_of(cores)),
        "fields": fields,
        "fluorescence": protein_images.by_cell_line(shown, cards_of(fields)),
        "atlas_locations": atlas_locations([shown.pk]).get(shown.pk),
        "atlas": protein_images.atlas_overview(shown),
        "history": page_of(request, results.order_by("-run"), size=RUNS_SHOWN, key="runs"),
        "verdicts": shown.verdicts.filter(stands=True).select_related("author", "screen"),
        "patterns": PATTERNS,
        "levels": LEVELS,
    }
    return render(request, "proteins/protein.html", context)
