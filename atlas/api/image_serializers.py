"""How images, their analyses, predictions and reviews are shown."""

from rest_framework import serializers

from atlas.api.proteins import AntibodySerializer
from atlas.models import Analysis, Field, FieldFile, Prediction, Review, TissueImage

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
    predictions = PredictionSerializer(source="active_predictions", many=True)

    class Meta:
        model = Analysis
        fields = [
            *("id", "status", "reason", "flags", "pixel_size", "pixel_size_source"),
            *("measurements", "predictions"),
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
        fields = [*_IMAGE_FIELDS, "patient", "patient_id", "tissue", "condition", "histology", "sha256"]
