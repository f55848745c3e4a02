"""The versions of a cohort's scoring, and teaching it from strokes and control cores."""

from typing import Any

from django.db.models import QuerySet
from django_filters.rest_framework import FilterSet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from atlas.analysis.scoring import undo_version
from atlas.api.filters import text_filter
from atlas.api.proteins import CohortSerializer
from atlas.api.requests import Body, id_field, names_field, text_field, validated
from atlas.api.views import Readable
from atlas.catalog.cohorts import find_cohort
from atlas.models import ScorerVersion
from atlas.review import teaching
from imaging.vocabulary import INTENSITIES

STROKES_HELP = 'Each is {"core": id or name, "type": tissue type, "radius": pixels, "points": [[x, y], ...]}'


def _numbers(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.FloatField(), **options)


class ReanalysisSerializer(serializers.Serializer):
    cores = serializers.IntegerField()
    done = serializers.IntegerField()
    failed = serializers.IntegerField()
    waiting = serializers.IntegerField()


class ScorerVersionSerializer(serializers.ModelSerializer):
    cohort = CohortSerializer()
    author = serializers.CharField(allow_null=True)
    undone_by = serializers.CharField(allow_null=True)
    thresholds = _numbers()
    state = serializers.SerializerMethodField(help_text="in effect, replaced or undone")
    changes = serializers.SerializerMethodField()
    reanalysis = serializers.SerializerMethodField(help_text="Of the version in effect")

    class Meta:
        model = ScorerVersion
        fields = [
            *("id", "cohort", "number", "state", "changes", "note", "author", "created_at", "replaces"),
            *("undone_by", "undone_at", "reanalysis", "thresholds", "controls", "strokes"),
        ]

    def get_state(self, version: ScorerVersion) -> str:
        return teaching.version_state(version)

    def get_changes(self, version: ScorerVersion) -> str:
        return teaching.describe_changes(version)

    @extend_schema_field(ReanalysisSerializer(allow_null=True))
    def get_reanalysis(self, version: ScorerVersion) -> Any:
        in_effect = version.cohort.scorer_version_id == version.pk
        return ReanalysisSerializer(teaching.reanalysis(version.cohort)).data if in_effect else None


class TeachingSerializer(Body):
    cohort = serializers.CharField(max_length=100, help_text="Its name")
    seen = id_field(
        default=None, allow_null=True, help_text="The id of the version in effect, if any. Another gives 409"
    )
    note = text_field(teaching.MAX_NOTE_LENGTH)
    dry_run = serializers.BooleanField(default=False, help_text="Show the effect, and store nothing")


class StrokesSerializer(TeachingSerializer):
    strokes = serializers.ListField(child=serializers.DictField(), help_text=STROKES_HELP)


class ThresholdsSerializer(TeachingSerializer):
    negative = names_field(teaching.MAX_CONTROLS, help_text="The ids or names of control cores")
    weak = names_field(teaching.MAX_CONTROLS)
    moderate = names_field(teaching.MAX_CONTROLS)
    strong = names_field(teaching.MAX_CONTROLS)
    thresholds = _numbers(required=False, help_text="Three optical densities, in place of those proposed")


class TypeEffectSerializer(serializers.Serializer):
    core = serializers.IntegerField(source="core.pk")
    shares = serializers.DictField(child=_numbers(), help_text="Of each tissue type, before and after")
    changed = serializers.FloatField(help_text="The share of the tissue whose type changes")
    followed = serializers.FloatField(allow_null=True, help_text="The share of the strokes that is followed")


class ControlScoreSerializer(serializers.Serializer):
    intensity = serializers.CharField()
    compartment = serializers.CharField()
    positive_percent = serializers.FloatField()
    h_score = serializers.FloatField()


class ControlEffectSerializer(serializers.Serializer):
    core = serializers.IntegerField(source="core.pk")
    intensity = serializers.CharField(help_text="As given")
    before = ControlScoreSerializer()
    after = ControlScoreSerializer()
    agrees = serializers.BooleanField(help_text="Whether the core now reads as the given intensity")


class TaughtTypesSerializer(serializers.Serializer):
    version = ScorerVersionSerializer(allow_null=True, help_text="Null in a dry run")
    effects = TypeEffectSerializer(many=True, help_text="On the painted cores")
    elsewhere = TypeEffectSerializer(many=True, help_text="On a sample of the others, the most changed first")


class TaughtThresholdsSerializer(serializers.Serializer):
    version = ScorerVersionSerializer(allow_null=True, help_text="Null in a dry run")
    present = _numbers(help_text="Before this request")
    proposed = _numbers(allow_null=True)
    thresholds = _numbers()
    effects = ControlEffectSerializer(many=True)


class ScorerVersionFilter(FilterSet):
    cohort = text_filter(method="of_cohort", help_text="Its name")

    def of_cohort(self, rows: QuerySet[Any], _: str, cohort: str) -> QuerySet[Any]:
        return rows.filter(cohort=find_cohort(cohort))


class ScorerVersions(Readable):
    """The versions of each cohort's thresholds and taught tissue types, newest first."""

    queryset = teaching.versions_of()
    serializer_class = ScorerVersionSerializer
    filterset_class = ScorerVersionFilter
    newest_first = True

    @extend_schema(request=StrokesSerializer, responses=dict.fromkeys((200, 201), TaughtTypesSerializer))
    @action(detail=False, methods=["post"])
    def strokes(self, request: Request) -> Response:
        """Teaches tissue types from these strokes and the earlier ones, and scores the cohort again."""
        body = validated(StrokesSerializer, request.data)
        given = find_cohort(body["cohort"]), body["strokes"]
        if body["dry_run"]:
            return _outcome(TaughtTypesSerializer, None, teaching.try_strokes(*given))
        return _outcome(TaughtTypesSerializer, *teaching.apply_strokes(*given, **self._signature(body)))

    @extend_schema(
        request=ThresholdsSerializer, responses=dict.fromkeys((200, 201), TaughtThresholdsSerializer)
    )
    @action(detail=False, methods=["post"])
    def thresholds(self, request: Request) -> Response:
        """Sets the thresholds from control cores or as numbers, and scores the cohort again."""
        body = validated(ThresholdsSerializer, request.data)
        controls = {name: body.get(name, []) for name in INTENSITIES}
        given = find_cohort(body["cohort"]), controls, body.get("thresholds")
        if body["dry_run"]:
            return _outcome(TaughtThresholdsSerializer, None, teaching.try_thresholds(*given))
        return _outcome(
            TaughtThresholdsSerializer, *teaching.apply_thresholds(*given, **self._signature(body))
        )

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def undo(self, request: Request, pk: str) -> Response:
        """Restores the version that this one replaced. If this one is not in effect, the answer is 409."""
        version = self.get_object()
        undo_version(version.cohort, author=self.user, seen=version.pk)
        return self.show(self.get_object())

    def _signature(self, body: dict[str, Any]) -> dict[str, Any]:
        return {"author": self.user, "seen": body["seen"], "note": body.get("note", "")}


def _outcome(shown: type[serializers.Serializer], version: ScorerVersion | None, trial: object) -> Response:
    return Response(shown(vars(trial) | {"version": version}).data, status=201 if version else 200)
