"""Segmented cells."""

from typing import Any

from django.db.models import Prefetch
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from atlas.analysis.cells import CellCall, cell_calls
from atlas.analysis.queue import of_current_images
from atlas.api.filters import AntibodyFilter, FlagFilter, IdFilter
from atlas.api.views import Readable
from atlas.models import Analysis, Cell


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


class CellFilter(AntibodyFilter):
    to_antibody = "analysis__field__antibody"

    field = IdFilter("analysis__field")
    antibody = IdFilter(to_antibody)
    on_border = FlagFilter()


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
