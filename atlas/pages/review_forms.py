"""A curator's labels, in the Atlas's vocabulary."""

from typing import Any

from django import forms

from atlas.catalog.vocabulary import RARE_LOCATIONS
from atlas.pages.image_cards import ImageCard
from atlas.review.decisions import MAX_REASON_LENGTH, Labels
from imaging.vocabulary import ATLAS_LOCATIONS_BY_PATTERN, INTENSITIES, PATTERNS, QUANTITIES, pattern_of

LOCATIONS = {"cytoplasmic": "Cytoplasmic", "both": "Both", "nuclear": "Nuclear", "none": "None"}
FINER_LOCATIONS = (
    *(
        name
        for names in ATLAS_LOCATIONS_BY_PATTERN.values()
        for name in names
        if len(names) > 1 and name not in PATTERNS
    ),
    *RARE_LOCATIONS,
)
COMMON_EXCLUSIONS = {
    "core": ("No tumour cells", "Wrong tissue", "Folded or torn", "Out of focus", "Unspecific staining"),
    "field": ("Out of focus", "Too few cells", "No specific staining", "Artefact", "Wrong outlines"),
}  # fmt: skip


class SeenForm(forms.Form):
    """`seen` is the image's latest review when its page was drawn."""

    seen = forms.IntegerField(required=False)


class AcceptForm(SeenForm):
    shown = forms.CharField(required=False)


class ExclusionForm(SeenForm):
    reason = forms.CharField(max_length=MAX_REASON_LENGTH, required=False)


class LabelsForm(ExclusionForm):
    def labels(self) -> Labels:
        given = {name: value for name, value in self.cleaned_data.items() if name not in ("seen", "reason")}
        return Labels(**given)


class CoreLabelsForm(LabelsForm):
    intensity = forms.ChoiceField(
        choices=[(name, name.capitalize()) for name in INTENSITIES], widget=forms.RadioSelect
    )
    quantity = forms.ChoiceField(
        choices=[(name, name.capitalize()) for name in QUANTITIES], widget=forms.RadioSelect
    )
    location = forms.ChoiceField(choices=LOCATIONS, widget=forms.RadioSelect)
    cell_type = forms.CharField(
        max_length=100, required=False, widget=forms.TextInput({"list": "cell-types"})
    )


class FieldLabelsForm(LabelsForm):
    locations = forms.MultipleChoiceField(choices=[(name, name) for name in (*PATTERNS, *FINER_LOCATIONS)])

    def groups(self) -> list[dict[str, Any]]:
        ticked = self.initial.get("locations", ())
        return [
            {"pattern": pattern, "key": number % 10, "ticked": pattern in ticked}
            for number, pattern in enumerate(PATTERNS, 1)
        ]

    def finer(self) -> list[tuple[str, bool]]:
        return [(name, name in self.initial.get("locations", ())) for name in FINER_LOCATIONS]

    def has_finer(self) -> bool:
        return any(ticked for _, ticked in self.finer())


LABELS_FORMS: dict[str, type[LabelsForm]] = {"core": CoreLabelsForm, "field": FieldLabelsForm}


def starting_labels(card: ImageCard) -> dict[str, Any]:
    """A correction starts from the standing decision, or else from the prediction."""
    review, analysis = card.image.review, card.image.analysis
    if card.kind == "field":
        names = (review and review.locations) or (card.pattern.label.split(";") if card.pattern else [])
        return {"locations": [name if name in FINER_LOCATIONS else pattern_of(name) for name in names]}
    if review and review.intensity:
        grades = {name: getattr(review, name) for name in ("intensity", "quantity", "cell_type")}
        return grades | {"location": review.location or "none"}
    measured = analysis.measurements if analysis else {}
    return {
        "intensity": measured.get("intensity"),
        "quantity": measured.get("quantity"),
        "location": (card.location and card.location.label) or "none",
    }
