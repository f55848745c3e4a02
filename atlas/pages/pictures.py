"""Pictures of images. Their addresses change with their content, so a browser keeps them."""

from http import HTTPStatus

from django.http import Http404, HttpResponse

from atlas.analysis.pictures import cells_geojson, picture
from atlas.pages.access import Request, page
from atlas.pages.image_cards import find_image, pictures_url
from imaging.errors import ImageError

KEPT = "private, max-age=31536000, immutable"


@page()
def image_picture(request: Request, kind: str, pk: int, key: str, name: str) -> HttpResponse:
    image = find_image(kind, pk)
    try:
        data = picture(image, name)
    except FileNotFoundError as error:
        raise Http404 from error
    except ImageError as error:
        return HttpResponse(str(error), "text/plain; charset=utf-8", HTTPStatus.UNPROCESSABLE_ENTITY)
    response = HttpResponse(data, "application/json" if name.endswith(".json") else "image/jpeg")
    if pictures_url(image).endswith(f"/{key}/"):
        response["Cache-Control"] = KEPT
    return response


@page()
def cells(request: Request, pk: int) -> HttpResponse:
    analysis = find_image("field", pk).analysis
    if analysis is None:
        raise Http404
    return HttpResponse(cells_geojson(analysis), "application/geo+json")
