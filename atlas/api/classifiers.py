"""Classifiers: training, activation, and their files."""

import io
from collections.abc import Iterable
from typing import Any

from django.http import FileResponse
from django_filters.rest_framework import FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from atlas.api.filters import FlagFilter, choice_filter
from atlas.api.jobs import JobSerializer, accepted
from atlas.api.requests import Body, text_field, validated
from atlas.api.views import Endpoint, Readable, file_of
from atlas.models import Classifier, Role, Task
from atlas.training import exchange, jobs
from atlas.training import request as options
from imaging.learning.choices import LEARNERS, SELECTIONS


def _choice(*groups: Iterable[str]) -> serializers.ChoiceField:
    return serializers.ChoiceField(sorted(set().union(*groups)), required=False)


class TaskSerializer(Body):
    task = serializers.ChoiceField(Task.values)


class TrainingSerializer(TaskSerializer):
    """What is left out is the default for the task and the method."""

    method = _choice(options.METHODS)
    learner = _choice(LEARNERS)
    selection = _choice(SELECTIONS)
    features = _choice(options.FEATURES)
    unit = _choice(*options.UNITS.values())
    classes = _choice(*options.CLASS_SETS.values())
    preset = _choice(options.PRESETS)
    activate = _choice(options.ACTIVATIONS)
    cohort = text_field(help_text="Learn from this cohort alone")
    name = text_field(options.MAX_NAME_LENGTH)

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {
            name: serializers.IntegerField(min_value=least, max_value=most, required=False)
            for name, (least, most) in options.LIMITS.items()
        }


class ClassifierFileSerializer(Body):
    file = serializers.FileField(help_text="An exported classifier")


class ClassifierSerializer(serializers.ModelSerializer):
    class Meta:
        model = Classifier
        fields = ["id", "task", "name", "fingerprint", "built_in", "active", "classes", "created_at"]


class ClassifierDetailSerializer(ClassifierSerializer):
    class Meta(ClassifierSerializer.Meta):
        fields = [*ClassifierSerializer.Meta.fields, "card"]


class ClassifierFilter(FilterSet):
    task = choice_filter("task", Task.values)
    active = FlagFilter()


class Trainings(Endpoint):
    role = Role.ADMIN

    @extend_schema(request=TrainingSerializer, responses={202: JobSerializer})
    def create(self, request: Request) -> Response:
        """Cross-validates and fits a classifier. The job's result names it, and says if it became active."""
        asked = options.TrainingRequest(**validated(TrainingSerializer, request.data))
        return accepted(jobs.queue_training(asked, user=self.user), request)


class Classifiers(Readable):
    """Every version of every classifier, newest first. One is active for each task."""

    queryset = Classifier.objects.defer("card")
    filterset_class = ClassifierFilter
    newest_first = True

    def get_serializer_class(self) -> type[ClassifierSerializer]:
        return ClassifierSerializer if self.action == "list" else ClassifierDetailSerializer

    @extend_schema(request=None, responses={202: JobSerializer})
    @action(detail=True, methods=["post"], role=Role.ADMIN)
    def activate(self, request: Request, pk: str) -> Response:
        """Predicts every image again from stored features, and then makes this the active one."""
        return accepted(jobs.queue_activation(self.get_object(), user=self.user), request)

    @extend_schema(request=TaskSerializer, responses={202: JobSerializer})
    @action(detail=False, methods=["post"], role=Role.ADMIN)
    def rollback(self, request: Request) -> Response:
        """Returns to the classifier that was active before."""
        task = validated(TaskSerializer, request.data)["task"]
        return accepted(jobs.queue_rollback(task, user=self.user), request)

    @extend_schema(responses=file_of("application/octet-stream"))
    @action(detail=True)
    def file(self, request: Request, pk: str) -> FileResponse:
        """The ONNX file, for `analyze --model` or another installation."""
        name, content = exchange.export_classifier(self.get_object())
        return FileResponse(io.BytesIO(content), as_attachment=True, filename=name)

    @extend_schema(
        request=ClassifierFileSerializer, responses=dict.fromkeys((200, 201), ClassifierDetailSerializer)
    )
    @action(
        detail=False, methods=["post"], role=Role.ADMIN, url_path="import", parser_classes=[MultiPartParser]
    )
    def import_file(self, request: Request) -> Response:
        """Adds an exported classifier without activating it. Answers 200 if it was here already."""
        file = validated(ClassifierFileSerializer, request.data)["file"]
        classifier, is_new = exchange.import_classifier(file)
        return self.show(classifier, status=201 if is_new else 200)
