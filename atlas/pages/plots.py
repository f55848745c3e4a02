from collections.abc import Callable

from django.http import HttpResponse

from atlas.storage.picture_cache import derived_file, derived_key


def kept_plot(draw: Callable[[], str], *sources: object) -> HttpResponse:
    """An SVG plot with links, for a page to load after itself. It is drawn once for these sources."""

    def make() -> dict[str, bytes]:
        # To a screen reader, an image has no parts, and so no links.
        return {"plot.html": draw().replace('role="img"', 'role="group"', 1).encode()}

    return HttpResponse(derived_file(derived_key(*sources), "plot.html", make))
