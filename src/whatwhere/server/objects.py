"""The routes that read and change the catalog.

A label is a query parameter, because in a path, clients and proxies would normalise one such as ``a/../b``.
"""

from typing import Annotated, Any, TypeAlias

from fastapi import APIRouter, File, Form, Query, Response, UploadFile
from pydantic import Json

from whatwhere.server import schemas
from whatwhere.server.answers import Answer
from whatwhere.server.service import Served, Writable

MAX_LABEL_LENGTH = 1000  # A label must fit in a URL.
MAX_PAGE_SIZE = 1000

Label: TypeAlias = Annotated[str, Query(description="The object's label, as `GET /objects` lists it.")]

router = APIRouter(tags=["Objects"])


@router.get("/objects", response_model=schemas.Page)
def list_objects(
    service: Served,
    after: Annotated[str, Query(description="List only the labels that sort after this one.")] = "",
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 100,
) -> Answer:
    """List the objects a page at a time, sorted by label."""
    objects = service.catalog.objects(after=after, limit=limit + 1)
    return Answer(
        {
            "objects": [entry.to_json() for entry in objects[:limit]],
            "total": len(service.catalog),
            "next": objects[limit - 1].label if len(objects) > limit else None,
        }
    )


@router.post(
    "/objects",
    status_code=201,
    response_model=schemas.Added,
    responses={200: {"model": schemas.Added, "description": "The object had this picture already."}},
)
async def add_object(
    service: Writable,
    image: Annotated[UploadFile, File(description="Cropped to the object, or transparent beside it.")],
    label: Annotated[str, Form(min_length=1, max_length=MAX_LABEL_LENGTH)],
    metadata: Annotated[Json[dict[str, Any]] | None, Form(description="A JSON object to keep.")] = None,
) -> Answer:
    """Add a picture, as a new object or as a further view of one. It is on the disk when this answers."""

    def job() -> Answer:
        with service.picture(image) as picture:
            (outcome,) = service.catalog.add(picture, label=label, metadata=metadata, grade=True).outcomes
        record = outcome.to_json() | {"image": image.filename}
        return Answer(record | {"grade": outcome.grade.to_json()}, 201) if outcome.grade else Answer(record)

    return await service.workers.run(job, writes=True)


@router.get("/object", response_model=schemas.GradedObject)
async def get_object(service: Served, label: Label) -> Answer:
    """Describe one object, and grade each of its pictures."""

    def job() -> Answer:
        with service.about(label) as catalog:
            entry = catalog.entry(label)
            grades = [catalog.grade(label, view).to_json() for view in range(entry.views)]
        return Answer(entry.to_json() | {"grades": grades})

    return await service.workers.run(job)


@router.delete("/object", response_model=schemas.Removed)
async def remove_object(service: Writable, label: Label) -> Answer:
    """Take an object, with all its views, out of the catalog."""

    def job() -> Answer:
        with service.about(label) as catalog:
            catalog.remove(label)
        return Answer({"label": label, "status": "removed"})

    return await service.workers.run(job, writes=True)


@router.get("/thumbnail", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def thumbnail(service: Served, label: Label, view: Annotated[int, Query(ge=0)] = 0) -> Response:
    """The picture that the catalog keeps of a view, at most 640 pixels long."""
    with service.about(label) as catalog:
        return Response(catalog.picture(label, view).jpeg, media_type="image/jpeg")
