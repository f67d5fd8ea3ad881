"""The routes that change or remove an object. Each change is on the disk when it is answered."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Form, Query

from whatwhere.catalog.catalog import Catalog
from whatwhere.server import schemas
from whatwhere.server.answers import Answer, Refusal
from whatwhere.server.memory import estimate_memory
from whatwhere.server.routes.inputs import (
    REGION_HELP,
    Label,
    Metadata,
    NewLabel,
    Photo,
    Region,
    Served,
    View,
    Writable,
    about,
)
from whatwhere.server.service import Service, job_of

router = APIRouter(tags=["Edits"])


@router.post("/object/rename", response_model=schemas.CatalogObjectSchema)
async def rename_object(service: Served, catalog: Writable, label: Label, to: NewLabel) -> Answer:
    """Give an object another label. One that is taken gets 409."""

    def rename() -> None:
        if catalog.entry(label).label != (taken := catalog.entry(to if to in catalog else label).label):
            raise Refusal(409, f"the label {taken!r} is taken: merge the two, or choose another")
        catalog.rename(label, to)

    return await _edit(service, catalog, rename, label, becomes=to)


@router.post("/object/merge", response_model=schemas.CatalogObjectSchema)
async def merge_objects(
    service: Served, catalog: Writable, label: Label, into: Annotated[str, Form()]
) -> Answer:
    """Make an object's pictures further views of another, which gains the metadata keys that it lacks."""
    return await _edit(service, catalog, lambda: catalog.merge(label, into), label, into, becomes=into)


@router.put("/object/metadata", response_model=schemas.CatalogObjectSchema)
async def set_metadata(service: Served, catalog: Writable, label: Label, metadata: Metadata) -> Answer:
    """Replace all of an object's metadata."""
    return await _edit(service, catalog, lambda: catalog.set_metadata(label, metadata), label)  # type: ignore[arg-type]


@router.patch("/object/metadata", response_model=schemas.CatalogObjectSchema)
async def update_metadata(
    service: Served,
    catalog: Writable,
    label: Label,
    metadata: Metadata = None,
    unset: Annotated[list[str] | None, Form(examples=[[]], description="The keys to delete.")] = None,
) -> Answer:
    """Set some keys of an object's metadata, delete others, and keep the rest."""
    if metadata is None and unset is None:  # A body of JSON would come to this, and must not seem stored.
        raise Refusal(422, "give the form field 'metadata', or 'unset', or both")
    return await _edit(
        service, catalog, lambda: catalog.update_metadata(label, metadata or {}, unset=unset or ()), label
    )


@router.put("/object/picture", response_model=schemas.Replaced)
async def replace_picture(
    service: Served,
    catalog: Writable,
    label: Label,
    image: Photo,
    view: View = 0,
    region: Annotated[Region, Form(description=REGION_HELP)] = None,
) -> Answer:
    """Put a new picture in the place of one view. If it is refused, the old one stays."""

    def job() -> Answer:
        with about(catalog, label), service.picture(image, job_of(catalog)) as picture:
            catalog.replace(label, picture, view=view, region=region)
            return Answer(catalog.entry(label).to_json() | {"grade": catalog.grade(label, view).to_json()})

    return await service.workers.run(job, "write")


@router.delete("/object", response_model=schemas.Removed)
async def remove_object(
    service: Served,
    catalog: Writable,
    label: Label,
    view: Annotated[int | None, Query(ge=0, description="Remove only this view.")] = None,
) -> Answer:
    """Take an object, or one view, out of the catalog. An object goes with its last view."""

    def job() -> Answer:
        with about(catalog, label):
            removal = catalog.remove(label, view)
        return Answer({"label": label, "status": "removed", "undo": service.removals.keep(catalog, removal)})

    return await service.workers.run(job, "write")


@router.post("/undo", response_model=schemas.CatalogObjectSchema)
async def undo_removal(
    service: Served,
    catalog: Writable,
    removal: Annotated[str, Query(description="The `undo` that `DELETE /object` answered.")],
) -> Answer:
    """Put back what was removed. The service keeps the latest removals until it stops."""

    def job() -> Answer:
        removed, kind = service.removals.get(catalog, removal), job_of(catalog)
        needs = (estimate_memory("JPEG", 0, len(view.picture.jpeg), kind) for view in removed.views)
        with service.memory_for_each(needs):
            catalog.restore(removed)
        service.removals.forget(removal)
        return Answer(catalog.entry(removed.label).to_json())

    return await service.workers.run(job, "write")


async def _edit(
    service: Service, catalog: Catalog, change: Callable[[], None], *labels: str, becomes: str | None = None
) -> Answer:
    """Make a change to the objects with these labels, and answer with the one that results."""

    def job() -> Answer:
        with about(catalog, *labels):
            change()
        return Answer(catalog.entry(becomes or labels[0]).to_json())

    return await service.workers.run(job, "write")
