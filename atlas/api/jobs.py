"""Work that runs in the background."""

from django_filters.rest_framework import FilterSet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from atlas.api.filters import choice_filter, text_filter
from atlas.api.views import Readable, to_poll
from atlas.models import Job, State


class JobSerializer(serializers.ModelSerializer):
    url = serializers.HyperlinkedIdentityField("api:jobs-detail", help_text="Poll it until `ok` or `failed`")
    created_by = serializers.CharField(source="created_by.username", allow_null=True)

    class Meta:
        model = Job
        fields = [
            *("id", "url", "kind", "state", "reason", "progress", "activity", "result"),
            *("created_by", "created_at", "finished_at"),
        ]


class JobFilter(FilterSet):
    kind = text_filter()
    state = choice_filter("state", State.values)


class Jobs(Readable):
    """Screens, syncs, trainings and uploads that are queued, running or done, newest first."""

    queryset = Job.objects.select_related("created_by").defer("arguments")
    serializer_class = JobSerializer
    filterset_class = JobFilter
    newest_first = True


def accepted(job: Job, request: Request) -> Response:
    job.refresh_from_db()
    return to_poll(JobSerializer(job, context={"request": request}))
