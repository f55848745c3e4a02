"""Curators' decisions."""

from typing import Any

from django.shortcuts import get_object_or_404
from django_filters.rest_framework import FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from atlas.api.filters import IdFilter, choice_filter, text_filter
from atlas.api.images import ReviewSerializer
from atlas.api.requests import Body, id_field, names_field, text_field, validated
from atlas.api.views import Readable
from atlas.errors import InputError
from atlas.models import Review
from atlas.models.kinds import CORE, KINDS, ImageKind
from atlas.review import decisions
from atlas.review.decisions import Labels

Decision = Review.Decision


class DecisionSerializer(Body):
    field = id_field(required=False)
    core = id_field(required=False)
    decision = serializers.ChoiceField(Decision.values)
    seen = id_field(
        default=None,
        allow_null=True,
        help_text="The id of the image's latest review that you know of. A later one gives 409",
    )
    locations = names_field(50, help_text="Of a field: Atlas locations or patterns")
    level = text_field(help_text="Of a core: not_detected, low, medium or high")
    intensity = text_field(help_text="negative, weak, moderate or strong")
    quantity = text_field(help_text="none, <25%, 75%-25% or >75%")
    location = text_field(help_text="cytoplasmic, both or nuclear")
    cell_type = text_field()
    reason = text_field(decisions.MAX_REASON_LENGTH, help_text="An exclusion needs one")
    outlines = serializers.ListField(
        child=serializers.ListField(child=serializers.ListField(child=serializers.FloatField())),
        required=False,
        help_text="For `region`: rings of [x, y] pixels around the part of a core that counts; none for all",
    )

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        kind = _kind_in(data)
        if data["decision"] == Decision.REGION and kind is not CORE:
            raise InputError("Only a core has a region")
        takes = {
            Decision.CORRECT: {*kind.label_columns, "reason"},
            Decision.SECOND_READ: {*kind.label_columns},
            Decision.EXCLUDE: {"reason"},
            Decision.REGION: {"outlines"},
        }.get(data["decision"], set())
        if extra := {name for name in data if data[name]} - takes - {kind.name, "decision", "seen"}:
            raise InputError(
                f"The decision {data['decision']} on a {kind} takes no {', '.join(sorted(extra))}"
            )
        return {name: value for name, value in data.items() if value or name == "seen"}


class ReviewFilter(FilterSet):
    field = IdFilter()
    core = IdFilter()
    decision = choice_filter("decision", Decision.values)
    author = text_filter("author__username")


class Reviews(Readable):
    """Every decision that was made, newest first. None is ever changed or removed."""

    queryset = Review.objects.select_related("author")
    serializer_class = ReviewSerializer
    filterset_class = ReviewFilter
    newest_first = True

    @extend_schema(request=DecisionSerializer, responses={201: ReviewSerializer})
    def create(self, request: Request) -> Response:
        """Accepts, corrects or excludes an image, undoes its last decision, or sets a core's region."""
        body = validated(DecisionSerializer, request.data)
        kind = _kind_in(body)
        image = get_object_or_404(kind.objects.current(), pk=body.pop(kind.name))
        decision, seen, reason = body.pop("decision"), body.pop("seen"), body.pop("reason", "")
        match decision:
            case Decision.ACCEPT:
                review = decisions.accept(image, author=self.user, seen=seen)
            case Decision.CORRECT:
                review = decisions.correct(image, Labels(**body), author=self.user, seen=seen, reason=reason)
            case Decision.EXCLUDE:
                review = decisions.exclude(image, author=self.user, seen=seen, reason=reason)
            case Decision.UNDO:
                review = decisions.undo(image, author=self.user, seen=seen)
            case Decision.REGION:
                region = decisions.region_geojson(image, body["outlines"]) if "outlines" in body else None
                review = decisions.draw_region(image, region, author=self.user, seen=seen)
            case _:
                review = decisions.second_read(image, Labels(**body), author=self.user)
        return self.show(review, status=201)


def _kind_in(body: dict[str, Any]) -> ImageKind:
    named = [kind for kind in KINDS if kind.name in body]
    if len(named) != 1:
        raise InputError("Give either a field or a core")
    return named[0]
