"""Search, filters and sorting over all proteins."""

from collections import Counter, defaultdict
from typing import Any

from django.db.models import Case, Count, FilteredRelation, OuterRef, Q, QuerySet, Subquery, When
from django.http import HttpResponse
from django.shortcuts import render

from atlas.analysis.patterns import atlas_locations, fields_showing, patterns_by_cell_line
from atlas.catalog.genes import ensembl_id_of
from atlas.files.tables.values import fold
from atlas.models import Cohort, Field, Protein, Synonym, Target, TissueImage
from atlas.pages.access import Request, page
from atlas.pages.listing import (
    Filters,
    add_choices,
    optional_choice,
    ordered_by,
    page_of,
    search_field,
    sort_field,
)
from atlas.pages.tags import words
from imaging.vocabulary import PATTERNS
from screening.models import Result, Screen, ScreenRun, Verdict

ROWS = 30
SORTS = {
    "name": "folded_name",
    "id": "ensembl_id",
    "rank": "result__rank",
    "expression": "result__expression_effect",
    "location": "result__location_effect",
}
_IMAGES: dict[str, type[Field | TissueImage]] = {"cores": TissueImage, "fields": Field}


class ProteinFilters(Filters):
    q = search_field("Symbol, synonym, Ensembl id or antibody")
    cohort = optional_choice("Cohort", "Any", ())
    images = optional_choice("Images", "Any", [("cores", "Has cores"), ("fields", "Has fields")])
    pattern = optional_choice("A field shows", "Any", [(name, words(name)) for name in PATTERNS])
    screen = optional_choice("Screen", "Last run", ())
    call = optional_choice("Call", "Any", [*Result.Call.choices, *Verdict.Decision.choices[:2]])
    sort = sort_field(SORTS)

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        add_choices(self, "cohort", ((cohort.pk, cohort.label) for cohort in Cohort.objects.order_by("name")))
        add_choices(self, "screen", Screen.objects.order_by("name").values_list("pk", "name"))


@page()
def protein_list(request: Request) -> HttpResponse:
    filters = ProteinFilters(request.GET)
    chosen = filters.chosen()
    runs = ScreenRun.objects.finished().select_related("screen__cohort").order_by("pk")
    run = (runs.filter(screen=chosen["screen"]) if chosen["screen"] else runs).last()
    proteins = _narrowed(_search(chosen["q"] or ""), chosen, run)
    # Fetching every id costs less than searching twice, to count and to page.
    shown = page_of(request, list(_sorted(proteins, chosen, run).values_list("pk", flat=True)), size=ROWS)
    context = {"filters": filters, "sort": chosen["sort"] or "name", "page": shown, "run": run}
    return render(request, "proteins/list.html", context | {"rows": _rows(list(shown), run)})


def _search(text: str) -> QuerySet[Protein]:
    if not text:
        return Protein.objects.all()
    name = fold(ensembl_id_of(text) or text)
    own = Q(folded_name__contains=name) | Q(ensembl_id__startswith=name.upper())
    by_synonym = Synonym.objects.filter(folded_name__contains=name).values("protein")
    by_antibody = Target.objects.current().filter(antibody__name__icontains=text).values("protein")
    return Protein.objects.filter(own | Q(pk__in=by_synonym) | Q(pk__in=by_antibody))


def _narrowed(
    proteins: QuerySet[Protein], chosen: dict[str, Any], run: ScreenRun | None
) -> QuerySet[Protein]:
    targets: QuerySet[Any] = Target.objects.current()
    if chosen["cohort"]:
        targets = targets.filter(antibody__cohort=chosen["cohort"])
    if chosen["images"]:
        fetched = _IMAGES[chosen["images"]].objects.current().filter(analysis__isnull=False)
        # Unlike EXISTS, this always stops at each antibody's first image.
        first = fetched.filter(antibody=OuterRef("antibody")).values("antibody")[:1]
        targets = targets.alias(image=Subquery(first)).filter(image__isnull=False)
    if chosen["pattern"]:
        targets = targets.filter(antibody__in=fields_showing(chosen["pattern"]).values("antibody"))
    if chosen["cohort"] or chosen["images"] or chosen["pattern"]:
        proteins = proteins.filter(pk__in=targets.values("protein"))
    if chosen["call"] in Result.Call.values:
        called = Result.objects.filter(run=run, per_antibody=False, call=chosen["call"])
        proteins = proteins.filter(pk__in=called.values("protein"))
    elif chosen["call"]:
        judged = Verdict.objects.filter(
            screen=run.screen if run else None, stands=True, decision=chosen["call"]
        )
        proteins = proteins.filter(pk__in=judged.values("protein"))
    return proteins


def _sorted(proteins: QuerySet[Protein], chosen: dict[str, Any], run: ScreenRun | None) -> QuerySet[Protein]:
    sort = chosen["sort"] or ""
    if not sort and (name := fold(chosen["q"] or "")):
        exact_synonym = Synonym.objects.filter(folded_name=name).values("protein")
        closeness = Case(
            When(folded_name=name, then=0),
            When(pk__in=exact_synonym, then=1),
            When(folded_name__startswith=name, then=2),
            default=3,
        )
        return proteins.order_by(closeness, "folded_name", "pk")
    in_run = Q(results__run=run.pk if run else 0, results__per_antibody=False)
    order = ordered_by(SORTS[sort.lstrip("-") or "name"], sort)
    return proteins.alias(result=FilteredRelation("results", condition=in_run)).order_by(
        order, "folded_name", "pk"
    )


def _rows(ids: list[int], run: ScreenRun | None) -> list[dict[str, Any]]:
    proteins = Protein.objects.in_bulk(ids)
    targets = Target.objects.current().filter(protein__in=ids).select_related("antibody__cohort")
    antibodies = defaultdict(list)
    for target in targets.order_by("antibody__name"):
        antibodies[target.protein_id].append(target.antibody)
    counts = {
        name: Counter(
            dict(
                model.objects.current()
                .filter(antibody__in=[target.antibody_id for target in targets], analysis__isnull=False)
                .values_list("antibody")
                .annotate(Count("pk"))
            )
        )
        for name, model in _IMAGES.items()
    }
    results = Result.objects.filter(run=run, per_antibody=False, protein__in=ids).defer("details", "spans")
    by_protein = {result.protein_id: result for result in results}
    standing = Verdict.objects.filter(screen=run.screen if run else None, stands=True, protein__in=ids)
    verdicts = {verdict.protein_id: verdict for verdict in standing}
    patterns, labelled = patterns_by_cell_line(ids), atlas_locations(ids)
    return [
        {
            "protein": proteins[pk],
            "antibodies": antibodies[pk],
            "simulated": any(antibody.cohort.simulated for antibody in antibodies[pk]),
            **{
                name: sum(count[antibody.pk] for antibody in antibodies[pk]) for name, count in counts.items()
            },
            "patterns": dict.fromkeys(name for line in patterns.get(pk, ()) for name in line.call.patterns),
            "atlas_locations": labelled.get(pk),
            "result": by_protein.get(pk),
            "verdict": verdicts.get(pk),
        }
        for pk in ids
    ]
