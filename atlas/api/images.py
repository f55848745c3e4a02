"""Fields and cores, with their analyses, files and masks."""

from typing import Any

from django.db.models import Prefetch, Q, QuerySet
from django.http import FileResponse, Http404, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request

from atlas.analysis.cells import cell_outlines
from atlas.api.filters import AntibodyFilter, FlagFilter, IdFilter, choice_filter, text_filter
from atlas.api.proteins import AntibodySerializer, current_targets
from atlas.api.views import Readable, download, file_of
from atlas.catalog.tissues import tissue_term
from atlas.files.tables.values import fold
from atlas.ingest.batches import in_batch
from atlas.models import Analysis, Blob, Patient, Prediction, Review, ScorerVersion, State, Tissue
from atlas.models.images import Field, FieldFile, TissueImage
from atlas.models.kinds import CORE

Decision = Review.Decision
_IMAGE_FIELDS = ["id", "name", "antibody", "batch", "url", "analysis", "review"]


class PredictionSerializer(serializers.ModelSerializer):
    task = serializers.CharField(source="classifier.task")
    probabilities = serializers.DictField(child=serializers.FloatField(), help_text="By class")

    class Meta:
        model = Prediction
        fields = [
            *("id", "task", "classifier", "label", "probabilities"),
            *("confidence", "uncertain", "out_of_fold"),
        ]


class AnalysisSerializer(serializers.ModelSerializer):
    status = serializers.CharField(source="state", help_text="pending, running, ok, unusable or failed")
    flags = serializers.SerializerMethodField()
    version = serializers.IntegerField(help_text="Of the built-in scorer or segmenter")
    scoring_version = serializers.IntegerField(
        source="scorer_version.number",
        allow_null=True,
        help_text="Of the cohort's own scoring, if it has one",
    )
    predictions = PredictionSerializer(source="active_predictions", many=True)

    class Meta:
        model = Analysis
        fields = [
            *("id", "status", "reason", "flags", "pixel_size", "pixel_size_source"),
            *("version", "scoring_version", "target", "compartment", "measurements", "predictions"),
        ]

    def get_flags(self, analysis: Analysis) -> list[str]:
        return analysis.flags.split(";") if analysis.flags else []


class ReviewSerializer(serializers.ModelSerializer):
    author = serializers.CharField(source="author.username")

    class Meta:
        model = Review
        fields = [
            *("id", "field", "core", "decision", "locations", "level", "intensity", "quantity", "location"),
            *("cell_type", "reason", "replaces", "author", "created_at"),
        ]


class ImageSerializer(serializers.ModelSerializer):
    antibody = AntibodySerializer()
    url = serializers.CharField(help_text="Where the Atlas lists it; empty for your own")
    analysis = AnalysisSerializer(allow_null=True, help_text="Null until its pixels are fetched")
    review = ReviewSerializer(allow_null=True, help_text="It outranks the predictions")


class FieldFileSerializer(serializers.ModelSerializer):
    sha256 = serializers.CharField(source="blob_id")

    class Meta:
        model = FieldFile
        fields = ["id", "name", "sha256"]


class FieldSerializer(ImageSerializer):
    files = FieldFileSerializer(many=True)

    class Meta:
        model = Field
        fields = [*_IMAGE_FIELDS, "cell_line", "channels", "files"]


class CoreSerializer(ImageSerializer):
    patient = serializers.CharField(source="patient.name")
    patient_id = serializers.IntegerField()
    tissue = serializers.CharField(source="tissue.name")
    condition = serializers.CharField(source="tissue.condition", help_text="normal or cancer")
    sha256 = serializers.CharField(source="blob_id", allow_null=True)

    class Meta:
        model = TissueImage
        fields = [
            *_IMAGE_FIELDS,
            "patient",
            "patient_id",
            "tissue",
            "condition",
            "histology",
            "sha256",
            "compartment",
            "target",
        ]


def _with_results(images: QuerySet[Any], *more: Any) -> QuerySet[Any]:
    """Related rows are prefetched for one page only, because joins would slow the search for the page."""
    predictions = Prediction.objects.filter(classifier__active=True).select_related("classifier")
    predictions = predictions.defer("cell_probabilities", "classifier__card").order_by("classifier__task")
    return images.prefetch_related(
        "antibody__cohort",
        current_targets("antibody__targets"),
        Prefetch("analysis__predictions", predictions, "active_predictions"),
        Prefetch("analysis__scorer_version", ScorerVersion.objects.only("number")),
        "review__author",
        *more,
    )


class ImageFilter(AntibodyFilter):
    antibody = IdFilter()
    batch = IdFilter(method="of_batch", help_text="Images that this batch added or named")
    status = choice_filter("analysis__state", State.values, help_text="The state of its analysis")
    fetched = FlagFilter(
        "analysis", lookup_expr="isnull", exclude=True, help_text="Whether its pixels are here"
    )
    decision = choice_filter(
        "review__decision",
        (Decision.ACCEPT, Decision.CORRECT, Decision.EXCLUDE),
        help_text="The curator's decision that stands",
    )

    def of_batch(self, rows: QuerySet[Any], _: str, batch_id: int) -> QuerySet[Any]:
        return in_batch(rows, batch_id)


class FieldFilter(ImageFilter):
    cell_line = text_filter(lookup_expr="iexact")


class CoreFilter(ImageFilter):
    tissue = text_filter(method="of_tissue", help_text="A normal tissue or a cancer type")
    condition = choice_filter("tissue", ("normal", "cancer"), method="in_condition")
    patient = text_filter(method="of_patient", help_text="As the sheet or the Atlas names them")

    def of_tissue(self, rows: QuerySet[Any], _: str, name: str) -> QuerySet[Any]:
        spellings = Q(name=tissue_term(name, is_cancer=False), is_cancer=False)
        spellings |= Q(name=tissue_term(name, is_cancer=True), is_cancer=True)
        tissues = Tissue.objects.filter(name=fold(name)) or Tissue.objects.filter(spellings)
        return rows.filter(tissue__in=list(tissues))

    def in_condition(self, rows: QuerySet[Any], _: str, condition: str) -> QuerySet[Any]:
        return rows.filter(tissue__in=list(Tissue.objects.filter(is_cancer=condition == "cancer")))

    def of_patient(self, rows: QuerySet[Any], _: str, name: str) -> QuerySet[Any]:
        return rows.filter(patient__in=list(Patient.objects.filter(folded_name=fold(name))))


class Cores(Readable):
    """Tissue cores, with the active classifiers' predictions and the review that stands."""

    queryset = _with_results(TissueImage.objects.current(), *CORE.related)
    serializer_class = CoreSerializer
    filterset_class = CoreFilter

    @extend_schema(responses=file_of("*/*"))
    @action(detail=True)
    def image(self, request: Request, pk: str) -> FileResponse:
        """The core's file, as it was received."""
        core = self.get_object()
        if core.blob is None:
            raise Http404(f"{core} has not been fetched from the Atlas")
        return download(core.blob, name=f"core-{core.pk}.{core.blob.extension}")


class Fields(Readable):
    """Fluorescence fields, with the active classifier's prediction and the review that stands."""

    queryset = _with_results(Field.objects.current(), "files")
    serializer_class = FieldSerializer
    filterset_class = FieldFilter

    @extend_schema(responses=file_of("*/*"), parameters=[OpenApiParameter("file", int, "path")])
    @action(detail=True, url_path="files/(?P<file>[0-9]{1,18})")
    def file(self, request: Request, pk: str, file: str) -> FileResponse:
        """One of the field's files, as it was received."""
        found = get_object_or_404(self.get_object().files, pk=file)
        return download(found.blob, name=found.name)

    @extend_schema(responses=file_of("image/png"))
    @action(detail=True, url_path="cell-mask")
    def cell_mask(self, request: Request, pk: str) -> FileResponse:
        """A 16-bit label image at the field's size. A pixel holds its cell's `label`, or 0."""
        return download(_mask(self.get_object(), "cell_mask"), name=f"field-{pk}_cells.png")

    @extend_schema(responses=file_of("image/png"))
    @action(detail=True, url_path="nucleus-mask")
    def nucleus_mask(self, request: Request, pk: str) -> FileResponse:
        """A 16-bit label image in which each nucleus has its cell's `label`."""
        return download(_mask(self.get_object(), "nucleus_mask"), name=f"field-{pk}_nuclei.png")

    @extend_schema(responses={(200, "application/geo+json"): dict})
    @action(detail=True)
    def outlines(self, request: Request, pk: str) -> HttpResponse:
        """The cells as GeoJSON for QuPath: each with its nucleus, pattern and probabilities."""
        field = self.get_object()
        _mask(field, "cell_mask")
        return JsonResponse(
            cell_outlines(field.analysis),
            content_type="application/geo+json",
            json_dumps_params={"separators": (",", ":")},
            headers={"Content-Disposition": content_disposition_header(True, f"field-{pk}.geojson")},
        )


def _mask(field: Field, name: str) -> Blob:
    mask = field.analysis and getattr(field.analysis, name)
    if not mask:
        state = f"its analysis is {field.analysis.state}" if field.analysis else "it has not been fetched"
        raise Http404(f"{field} has no masks: {state}")
    return mask
