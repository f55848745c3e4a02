from typing import Any

from django import forms

from atlas.models import Cohort, Task
from atlas.pages.listing import add_choices, optional_choice
from atlas.training import request as options
from atlas.training.request import TrainingRequest
from imaging.learning.choices import LEARNERS, SELECTIONS

USUAL = "The method's own"


class TrainingForm(forms.Form):
    """For one task, since the units and classes depend on it."""

    method = forms.ChoiceField(choices=options.METHODS)
    cohort = optional_choice("Learn from", "Every labelled or reviewed image", ())
    activate = forms.ChoiceField(label="Make it active", choices=options.ACTIVATIONS)
    name = forms.CharField(max_length=options.MAX_NAME_LENGTH, required=False, help_text="Optional.")
    preset = forms.ChoiceField(label="Fetch from the Atlas first", choices=options.PRESETS, required=False)
    size = forms.IntegerField(label="Images to fetch", initial=TrainingRequest.size)
    learner = optional_choice("Learner", USUAL, LEARNERS.items())
    selection = optional_choice("Feature selection", USUAL, SELECTIONS.items())
    features = forms.ChoiceField(choices=options.FEATURES)
    unit = optional_choice("Unit", USUAL, ())
    classes = optional_choice("Classes", USUAL, ())
    folds = forms.IntegerField(initial=TrainingRequest.folds)

    BASIC = ("method", "cohort", "activate", "name")

    def __init__(self, task: Task, data: Any) -> None:
        super().__init__(data)
        add_choices(self, "cohort", ((one.name, one.label) for one in Cohort.objects.order_by("name")))
        add_choices(self, "unit", options.UNITS[task].items())
        add_choices(self, "classes", options.CLASS_SETS[task].items())
