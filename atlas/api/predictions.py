"""Every classifier's predictions for fields and cores, and the active one's for cells."""

from typing import Any

from django.db.models import Prefetch, QuerySet
from django_filters.rest_framework import FilterSet
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from atlas.analysis.cells import CellCall, cell_calls
from atlas.analysis.queue import of_current_images
from atlas.api import filters
from atlas.api.images import PredictionSerializer
from atlas.api.views import Readable
from atlas.models import Analysis, Cell, Classifier, Prediction, Task
from atlas.models.kinds import KINDS


class ImagePredictionSerializer(PredictionSerializer):
    field = serializers.IntegerField(source="analysis.field_id", allow_null=True)
    core = serializers.IntegerField(source="analysis.core_id", allow_null=True)
    active = serializers.BooleanField(source="classifier.active", help_text="Whether its classifier is")

    class Meta(PredictionSerializer.Meta):
        fields = [*PredictionSerializer.Meta.fields, "field", "core", "analysis", "active"]


class PredictionFilter(FilterSet):
    field = filters.IdFilter("analysis__field")
    core = filters.IdFilter("analysis__core")
    gene = filters.text_filter(method="of_gene", help_text=filters.GENE_HELP)
    classifier = filters.IdFilter()
    task = filters.choice_filter("task", Task.values, method="by_classifier")
    active = filters.FlagFilter(method="by_classifier", help_text="Whether its classifier is")
    label = filters.text_filter(help_text="A level, a location, or patterns joined by semicolons")
    uncertain = filters.FlagFilter()

    def of_gene(self, rows: QuerySet[Prediction], _: str, gene: str) -> QuerySet[Prediction]:
        antibodies = filters.antibodies_of(filters.gene_id(gene))
        cores, fields = (kind.objects.filter(antibody__in=antibodies).values("analysis") for kind in KINDS)
        return rows.filter(analysis__in=cores.union(fields, all=True))

    def by_classifier(self, rows: QuerySet[Prediction], name: str, value: Any) -> QuerySet[Prediction]:
        return rows.filter(classifier__in=list(Classifier.objects.filter(**{name: value}).only("pk")))


class Predictions(Readable):
    """Predictions for the present analysis of each field and core, by any classifier."""

    queryset = (
        of_current_images(Prediction.objects.all())
        .defer("cell_probabilities")
        .prefetch_related(
            Prefetch("analysis", Analysis.objects.only("field", "core")),
            Prefetch("classifier", Classifier.objects.defer("card")),
        )
    )
    serializer_class = ImagePredictionSerializer
    filterset_class = PredictionFilter


class CellSerializer(serializers.ModelSerializer):
    field = serializers.IntegerField(source="analysis.field_id")
    patterns = serializers.SerializerMethodField()
    probabilities = serializers.SerializerMethodField()

    class Meta:
        model = Cell
        fields = ["id", "field", "label", "x", "y", "area", "on_border", "patterns", "probabilities"]

    def get_patterns(self, cell: Cell) -> list[str]:
        return list(self._call(cell).patterns)

    @extend_schema_field(serializers.DictField(child=serializers.FloatField()))
    def get_probabilities(self, cell: Cell) -> dict[str, float]:
        return self._call(cell).probabilities

    def _call(self, cell: Cell) -> CellCall:
        return self.context["calls"](cell.analysis_id, cell.label)


class CellFilter(filters.AntibodyFilter):
    to_antibody = "analysis__field__antibody__"

    field = filters.IdFilter("analysis__field")
    antibody = filters.IdFilter("analysis__field__antibody")
    on_border = filters.FlagFilter()


class Cells(Readable):
    """Cells, with the active classifier's probabilities."""

    queryset = of_current_images(
        Cell.objects.prefetch_related(Prefetch("analysis", Analysis.objects.only("field")))
    )
    serializer_class = CellSerializer
    filterset_class = CellFilter

    def get_serializer(self, *args: Any, **options: Any) -> Any:
        cells = args[0] if options.get("many") else args
        options["context"] = {"calls": cell_calls({cell.analysis_id for cell in cells})}
        return CellSerializer(*args, **options)
