from typing import Any

from django import forms

from atlas.catalog.gene_lists import split_genes


class GenesField(forms.CharField):
    """Genes with spaces, commas or lines between them, as a list."""

    widget = forms.Textarea({"rows": 3, "placeholder": "TP53, CTNNB1, ENSG00000163347"})

    def clean(self, value: Any) -> list[str]:
        return split_genes(super().clean(value))
