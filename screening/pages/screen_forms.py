from typing import Any, Self

from django import forms
from django.db.models import F

from atlas.errors import InputError
from atlas.models import Analysis, Cohort, Tissue, User
from atlas.pages.gene_field import GenesField
from atlas.pages.listing import add_choices
from screening.models import Screen
from screening.runs.questions import build_screen
from screening.runs.scope import find_scope
from screening.scheduling.schedule import DAY
from screening.statistics.parameters import ScreenParameters

_DEFAULTS = ScreenParameters()
_PARAMETERS = ("method", "design", "expression_margin", "location_margin")

USUAL_INTERVALS = {60: "Every hour", DAY: "Every day", 7 * DAY: "Every week", 30 * DAY: "Every 30 days"}


class ScreenForm(forms.Form):
    cohort = forms.ChoiceField(help_text="A screen never pools cohorts.")
    cancer = forms.ChoiceField(label="Cancer type")
    subtype = forms.CharField(
        label="Histological subtype",
        max_length=100,
        required=False,
        help_text="Optional. Keeps the cancer cores whose histology holds this text, such as adenocarcinoma.",
    )
    genes = GenesField(
        label="Watch list",
        required=False,
        help_text="Optional. Symbols or Ensembl ids; leave it empty to screen every protein.",
    )
    name = forms.CharField(max_length=200, required=False, help_text="Optional.")
    normals = forms.MultipleChoiceField(
        label="Normal tissues", required=False, help_text="Choose none for the cancer's usual counterpart."
    )
    method = forms.ChoiceField(
        choices={"default": "Patients as samples, with false discovery control", "paper": "As published"}
    )
    design = forms.ChoiceField(
        choices={"auto": "Paired where patients match", "paired": "Paired", "unpaired": "Unpaired"}
    )
    expression_margin = forms.FloatField(
        initial=_DEFAULTS.expression_margin, help_text="The smallest change that matters, in levels."
    )
    location_margin = forms.FloatField(
        initial=_DEFAULTS.location_margin, help_text="The smallest change that matters, in nuclear share."
    )

    BASIC = ("cohort", "cancer", "subtype", "genes", "name")

    def __init__(self, data: Any) -> None:
        """Starts at the cohort and cancer of the core that came last."""
        newest = Analysis.objects.filter(core__tissue__is_cancer=True).order_by("-pk")
        asked = newest.values(cohort=F("core__antibody__cohort__name"), cancer=F("core__tissue__name"))
        super().__init__(data, initial=dict(asked.first() or {}))
        add_choices(self, "cohort", ((one.name, one.label) for one in Cohort.objects.order_by("name")))
        for name, is_cancer in (("cancer", True), ("normals", False)):
            tissues = Tissue.objects.filter(is_cancer=is_cancer).order_by("name")
            add_choices(self, name, ((tissue.name, tissue.name.capitalize()) for tissue in tissues))

    def build(self, *, user: User) -> Screen:
        values = dict(self.cleaned_data)
        parameters = ScreenParameters(**{name: values.pop(name) for name in _PARAMETERS})
        screen = build_screen(**values, parameters=parameters, user=user)
        if not find_scope(screen).cores.exists():
            raise InputError(f"{screen.cohort} has no images of {screen.cancer} for these proteins")
        return screen


class ScheduleForm(forms.Form):
    every_minutes = forms.IntegerField(label="Check for changes", required=False)
    emails = forms.CharField(
        label="Email changed calls to", required=False, help_text="Addresses, with commas between them."
    )

    @classmethod
    def of(cls, screen: Screen) -> Self:
        """Offers the usual intervals, and the screen's own if it has another."""
        minutes = screen.every_minutes
        form = cls(initial={"every_minutes": minutes, "emails": ", ".join(screen.emails)})
        own = {minutes: interval_in_words(minutes)} if minutes else {}
        choices = {"": interval_in_words(None)} | USUAL_INTERVALS | own
        form.fields["every_minutes"].widget = forms.Select(choices=choices.items())
        return form

    def clean_emails(self) -> list[str]:
        return self.cleaned_data["emails"].replace(",", " ").replace(";", " ").split()


def interval_in_words(minutes: int | None) -> str:
    return USUAL_INTERVALS.get(minutes, f"Every {minutes:,} minutes") if minutes else "By hand only"
