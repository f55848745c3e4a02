"""Segmented cells."""

from typing import Any

from django.db.models import F, QuerySet
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from atlas.api.filters import AntibodyFilter, FlagFilter, IdFilter
from atlas.api.views import Readable
from atlas.cells import CellCall, cell_calls, current_cells
from atlas.models import Cell


class CellSerializer(serializers.ModelSerializer):
    field = serializers.IntegerField(source="field_id")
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

    serializer_class = CellSerializer
    filterset_class = CellFilter

    def get_queryset(self) -> QuerySet[Cell]:
        return current_cells().annotate(field_id=F("analysis__field"))

    def get_serializer(self, *args: Any, **options: Any) -> Any:
        cells = args[0] if options.get("many") else args
        options["context"] = {"calls": cell_calls({cell.analysis_id for cell in cells})}
        return CellSerializer(*args, **options)
