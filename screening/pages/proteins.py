"""The list of proteins, with search, filters and sorting, and one protein's page."""

from collections import Counter, defaultdict
from typing import Any

from django.db.models import Case, Count, FilteredRelation, OuterRef, Q, QuerySet, Subquery, When
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from atlas.analysis.patterns import atlas_locations, fields_showing, patterns_by_cell_line
from atlas.catalog.genes import ensembl_id_of
from atlas.files.tables.values import fold
from atlas.models import Cohort, Protein, Synonym, Target
from atlas.models.kinds import FIELD, KINDS, ImageKind, kind_named
from atlas.pages import listing, protein_images
from atlas.pages.base import Request, page, render_live
from atlas.pages.images import cards_of, images_of
from atlas.pages.listing import Filters, add_choices, optional_choice, page_of
from atlas.pages.tags import words
from imaging.vocabulary import LEVELS, PATTERNS
from screening.models import Result, Screen, ScreenRun, Verdict

PROTEINS_PER_PAGE = 30
CORES_PER_PAGE = 96
FIELDS_PER_PAGE = 48
RUNS_PER_PAGE = 20
SORTS = {
    "name": "folded_name",
    "id": "ensembl_id",
    "rank": "result__rank",
    "expression": "result__expression_effect",
    "location": "result__location_effect",
}


class ProteinFilters(Filters):
    q = listing.search_field("Symbol, synonym, Ensembl id or antibody")
    cohort = optional_choice("Cohort", "Any", ())
    images = optional_choice("Images", "Any", [(kind.plural, f"Has {kind.plural}") for kind in KINDS])
    pattern = optional_choice("A field shows", "Any", [(name, words(name)) for name in PATTERNS])
    screen = optional_choice("Screen", "Last run", ())
    call = optional_choice("Call", "Any", [*Result.Call.choices, *Verdict.Decision.choices[:2]])
    sort = listing.sort_field(SORTS)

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
    proteins = _filtered(_search(chosen["q"] or ""), chosen, run)
    # Fetching every id is faster than running the search twice, once to count and once to page.
    ids = list(_sorted(proteins, chosen, run).values_list("pk", flat=True))
    shown = page_of(request, ids, size=PROTEINS_PER_PAGE)
    context = {"filters": filters, "sort": chosen["sort"] or "name", "page": shown, "run": run}
    return render_live(request, "proteins/list.html", context | {"rows": _rows(list(shown), run)})


def _search(text: str) -> QuerySet[Protein]:
    if not text:
        return Protein.objects.all()
    name = fold(ensembl_id_of(text) or text)
    own = Q(folded_name__contains=name) | Q(ensembl_id__startswith=name.upper())
    by_synonym = Synonym.objects.filter(folded_name__contains=name).values("protein")
    by_antibody = Target.objects.current().filter(antibody__name__icontains=text).values("protein")
    return Protein.objects.filter(own | Q(pk__in=by_synonym) | Q(pk__in=by_antibody))


def _filtered(
    proteins: QuerySet[Protein], chosen: dict[str, Any], run: ScreenRun | None
) -> QuerySet[Protein]:
    targets: QuerySet[Any] = Target.objects.current()
    if chosen["cohort"]:
        targets = targets.filter(antibody__cohort=chosen["cohort"])
    if chosen["images"]:
        fetched = kind_named(chosen["images"]).objects.current().filter(analysis__isnull=False)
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
        proteins = proteins.filter(pk__in=_verdicts(run).filter(decision=chosen["call"]).values("protein"))
    return proteins


def _verdicts(run: ScreenRun | None) -> QuerySet[Verdict]:
    return Verdict.objects.filter(screen=run.screen if run else None, stands=True)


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
    order = listing.ordered_by(SORTS[sort.lstrip("-") or "name"], sort)
    return proteins.alias(result=FilteredRelation("results", condition=in_run)).order_by(
        order, "folded_name", "pk"
    )


def _rows(ids: list[int], run: ScreenRun | None) -> list[dict[str, Any]]:
    proteins = Protein.objects.in_bulk(ids)
    targets = Target.objects.current().filter(protein__in=ids).select_related("antibody__cohort")
    antibodies = defaultdict(list)
    for target in targets.order_by("antibody__name"):
        antibodies[target.protein_id].append(target.antibody)
    counts = {kind.plural: _images_by_antibody(kind, [one.antibody_id for one in targets]) for kind in KINDS}
    results = Result.objects.filter(run=run, per_antibody=False, protein__in=ids).defer("details", "spans")
    by_protein = {result.protein_id: result for result in results}
    verdicts = {verdict.protein_id: verdict for verdict in _verdicts(run).filter(protein__in=ids)}
    patterns, labelled = patterns_by_cell_line(ids), atlas_locations(ids)
    return [
        {
            "protein": proteins[pk],
            "antibodies": antibodies[pk],
            "simulated": any(antibody.cohort.simulated for antibody in antibodies[pk]),
            **{name: sum(count[one.pk] for one in antibodies[pk]) for name, count in counts.items()},
            "patterns": dict.fromkeys(name for line in patterns.get(pk, ()) for name in line.call.patterns),
            "atlas_locations": labelled.get(pk),
            "result": by_protein.get(pk),
            "verdict": verdicts.get(pk),
        }
        for pk in ids
    ]


def _images_by_antibody(kind: ImageKind, antibodies: list[int]) -> Counter[int]:
    fetched = kind.objects.current().filter(antibody__in=antibodies, analysis__isnull=False)
    return Counter(dict(fetched.values_list("antibody").annotate(Count("pk"))))


@page()
def protein(request: Request, pk: int) -> HttpResponse:
    shown = get_object_or_404(Protein, pk=pk)
    targets = shown.targets.current().select_related("antibody__cohort").order_by("antibody__name")
    antibodies = [target.antibody for target in targets]
    groups = protein_images.tissue_groups(antibodies)
    asked = [one for one in groups if one.key == request.GET.get("tissue")]
    group = next(iter(asked or groups), None)
    cores = page_of(request, protein_images.cores_of(group, antibodies) if group else [], size=CORES_PER_PAGE)
    listed = (
        images_of(FIELD).current().filter(antibody__in=antibodies).order_by("cell_line", "antibody", "pk")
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
        "history": page_of(request, results.order_by("-run"), size=RUNS_PER_PAGE, key="runs"),
        "verdicts": shown.verdicts.filter(stands=True).select_related("author", "screen"),
        "patterns": PATTERNS,
        "levels": LEVELS,
    }
    return render(request, "proteins/protein.html", context)
