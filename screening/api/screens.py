"""Saved screens and their schedules."""

from dataclasses import fields
from typing import Any

from django.db import transaction
from django.db.models import OuterRef, Subquery
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from atlas.api.jobs import JobSerializer, accepted
from atlas.api.requests import Body, names_field, text_field, validated
from atlas.api.views import Readable
from atlas.models import User
from atlas.sync.request import MAX_GENES
from screening.models import Screen, ScreenRun
from screening.runs.screens import build_screen, queue_run
from screening.scheduling import schedule
from screening.statistics.parameters import DESIGNS, METHODS, ScreenParameters

_QUESTION = ("name", "cohort", "cancer", "normals", "subtype", "genes", "parameters", "triaged_genes")


class ParametersSerializer(Body):
    """Margins and large changes are in levels (0 to 3) for expression, and nuclear share for location."""

    method = serializers.ChoiceField(METHODS, required=False)
    design = serializers.ChoiceField(DESIGNS, required=False)

    def get_fields(self) -> dict[str, Any]:
        numbers = (field.name for field in fields(ScreenParameters) if isinstance(field.default, float))
        return super().get_fields() | {
            name: serializers.FloatField(min_value=0, max_value=3, required=False) for name in numbers
        }


class QuestionSerializer(Body):
    name = text_field(200)
    cancer = text_field(help_text="May be left out where only one has cores")
    cohort = text_field(help_text="May be left out where only one has cores of this cancer")
    normals = names_field(50, help_text="Normal tissues in place of the cancer's own")
    subtype = text_field(help_text="Text that a cancer core's histology holds")
    genes = names_field(MAX_GENES, help_text="The watch list; empty for every protein")
    parameters = ParametersSerializer(required=False)
    triaged_genes = serializers.IntegerField(
        min_value=0, max_value=1_000_000, required=False, allow_null=True, help_text="Genes to correct over"
    )
    every_minutes = serializers.IntegerField(
        min_value=1,
        max_value=schedule.MAX_MINUTES,
        required=False,
        allow_null=True,
        help_text="Time between ticks; null to run it only by hand",
    )
    emails = names_field(schedule.MAX_EMAILS, help_text="Addresses that are told of changed calls")


class ScreenSerializer(serializers.ModelSerializer):
    cohort = serializers.CharField(source="cohort.name")
    latest_run = serializers.IntegerField(allow_null=True)
    created_by = serializers.CharField(source="created_by.username", allow_null=True)

    class Meta:
        model = Screen
        fields = [
            *("id", *_QUESTION, "every_minutes", "emails", "next_tick_at", "last_tick", "latest_run"),
            *("created_by", "created_at"),
        ]


class Screens(Readable):
    """Saved questions, newest first."""

    queryset = Screen.objects.select_related("cohort", "created_by").annotate(
        latest_run=Subquery(
            ScreenRun.objects.finished().filter(screen=OuterRef("pk")).order_by("-pk").values("pk")[:1]
        )
    )
    serializer_class = ScreenSerializer
    newest_first = True

    @extend_schema(request=QuestionSerializer, responses={201: ScreenSerializer})
    def create(self, request: Request) -> Response:
        """Saves a screen. It runs when you ask, or on its schedule."""
        screen = _save(validated(QuestionSerializer, request.data), user=self.user)
        return self.show(self.get_queryset().get(pk=screen.pk), status=201)

    @extend_schema(request=QuestionSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Changes the question, the watch list or the schedule. Earlier runs stay as they were."""
        screen, changes = self.get_object(), validated(QuestionSerializer, request.data)
        before = {name: getattr(screen, name) for name in (*_QUESTION, "every_minutes", "emails")}
        parameters = screen.parameters | changes.get("parameters", {})
        asked = before | {"cohort": screen.cohort.name} | changes | {"parameters": parameters}
        _save(asked, user=self.user, over=screen)
        return self.show(self.get_object())

    @extend_schema(request=None, responses={202: JobSerializer})
    @action(detail=True, methods=["post"])
    def run(self, request: Request, pk: str) -> Response:
        """Screens what has been analysed so far. The job's result names the run."""
        return accepted(queue_run(self.get_object(), user=self.user), request)

    @extend_schema(request=None, responses={202: JobSerializer})
    @action(detail=True, methods=["post"])
    def tick(self, request: Request, pk: str) -> Response:
        """Does now what the schedule does: syncs, waits for analysis, and screens if an input changed."""
        return accepted(schedule.queue_tick(self.get_object(), user=self.user), request)


@transaction.atomic
def _save(asked: dict[str, Any], *, user: User, over: Screen | None = None) -> Screen:
    every_minutes, emails = asked.pop("every_minutes", None), asked.pop("emails", [])
    parameters = ScreenParameters(**asked.pop("parameters", {}))
    screen = build_screen(**asked, parameters=parameters, user=user)
    screen.pk = over.pk if over else None
    screen.save(update_fields=_QUESTION if over else None)
    schedule.set_schedule(screen, every_minutes=every_minutes, emails=emails)
    return screen
