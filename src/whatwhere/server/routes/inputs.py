"""The parameters that several routes take, and the choice of the catalog that a request is about.

A label is never part of a path, because clients and proxies would normalise one such as ``a/../b``.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from fastapi import Depends, File, Form, Query, Request, UploadFile
from pydantic import AfterValidator, BeforeValidator, Json, WithJsonSchema
from starlette import datastructures

from whatwhere.catalog.catalog import Catalog
from whatwhere.errors import CatalogError
from whatwhere.image.io.loading import check_region
from whatwhere.server.answers import Refusal
from whatwhere.server.service import Service

MAX_LABEL_LENGTH = 1000  # A label must fit in a URL.
MAX_FILES = 1000  # Starlette's limit for one form
MAX_METADATA_BYTES = 2**20  # Starlette's limit for a field of text

BLANK = [""]  # Without an example, /docs fills an optional field with the word "string".
OR_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}

Choice = TypeVar("Choice")


def choose(kind: str, choices: Mapping[str, Choice], name: str | None, parameter: str) -> Choice:
    """The one with this name. Only a sole one may go unnamed, so that no request reaches the wrong one."""
    if name is not None and name in choices:
        return choices[name]
    if name is None and len(choices) == 1:
        return next(iter(choices.values()))
    if not choices:
        raise Refusal(404, f"no {kind} is served")
    names = ", ".join(map(repr, choices))
    if name is None:
        raise Refusal(422, f"several {kind}s are served: give {parameter}= as one of {names}")
    raise Refusal(404, f"no {kind} is called {name!r}: choose among {names}")


@contextmanager
def about(catalog: Catalog, *labels: str) -> Iterator[None]:
    """Turn an error into 404 if the cause is that no object has one of these labels."""
    try:
        yield
    except CatalogError:
        for label in labels:
            if label not in catalog:
                raise Refusal(404, f"no object has the label {label!r}") from None
        raise


async def _service(request: Request) -> Service:
    return request.app.state.service


Served: TypeAlias = Annotated[Service, Depends(_service)]


async def _catalog(
    service: Served,
    catalog: Annotated[str | None, Query(description="Which catalog, if several are served.")] = None,
) -> Catalog:
    return choose("catalog", service.catalogs, catalog, "catalog")


Readable: TypeAlias = Annotated[Catalog, Depends(_catalog)]


async def _writable_catalog(service: Served, catalog: Readable) -> Catalog:
    if service.is_read_only(catalog):
        raise Refusal(403, "this service is read-only")
    return catalog


Writable: TypeAlias = Annotated[Catalog, Depends(_writable_catalog)]


def _as_text(field: object) -> object:
    """Browsers send a `Blob` of JSON as a file, and so does ``curl -F metadata=@file``."""
    if not isinstance(field, datastructures.UploadFile):
        return field
    if (field.size or 0) > MAX_METADATA_BYTES:
        raise ValueError(f"it is over the limit of {MAX_METADATA_BYTES:,} bytes")
    return field.file.read().decode("utf-8-sig")


def _as_box(text: Any) -> list[float] | None:
    return check_region(text.split(",")) if text else None


Label: TypeAlias = Annotated[str, Query(description="The object's label, as `GET /objects` lists it.")]
NewLabel: TypeAlias = Annotated[str, Form(min_length=1, max_length=MAX_LABEL_LENGTH)]
View: TypeAlias = Annotated[int, Query(ge=0, description="Which of the object's pictures.")]
Format: TypeAlias = Annotated[Literal["json", "csv"], Query(alias="format")]
Photo: TypeAlias = Annotated[UploadFile, File(description="A JPEG, PNG, WebP, HEIC or other picture.")]
Photos: TypeAlias = Annotated[list[UploadFile], File(description=f"Up to {MAX_FILES:,} pictures.")]
#: Text in a request, and four numbers or None in a route.
Region: TypeAlias = Annotated[
    Any, AfterValidator(_as_box), WithJsonSchema({"type": "string", "examples": BLANK})
]
REGION_HELP = "Only this part of the picture: `x0,y0,x1,y1` in pixels."
# Swagger UI would show a file chooser for the schema that pydantic gives `Json`.
Metadata: TypeAlias = Annotated[
    Json[dict[str, Any]] | None,
    BeforeValidator(_as_text),
    WithJsonSchema({"type": "string", "examples": ["{}"]}),
    Form(description='A JSON object, such as `{"price": 9.5}`.'),
]
