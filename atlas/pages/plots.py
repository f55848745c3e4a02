"""Serves plots that are slow to draw from the picture cache."""

from collections.abc import Callable

from django.http import HttpResponse

from atlas.storage.picture_cache import derived_file, derived_key


def kept_plot(draw: Callable[[], str], *sources: object) -> HttpResponse:
    """An SVG plot with links, as a fragment for htmx. `sources` are the cache key."""

    def make() -> dict[str, bytes]:
        # Screen readers skip the links inside an element whose role is `img`.
        return {"plot.html": draw().replace('role="img"', 'role="group"', 1).encode()}

    return HttpResponse(derived_file(derived_key(*sources), "plot.html", make))
