"""The routes that add pictures. What they report as added is on the disk."""

from typing import Annotated, Literal, TypeAlias

from fastapi import APIRouter, File, Form, UploadFile
from pydantic import WithJsonSchema

from whatwhere.catalog.ingest.labels import LabelBy
from whatwhere.catalog.objects import as_stored
from whatwhere.server import schemas
from whatwhere.server.answers import Answer, Refusal
from whatwhere.server.bulk import UploadedPictures
from whatwhere.server.routes.inputs import (
    BLANK,
    MAX_LABEL_LENGTH,
    REGION_HELP,
    Metadata,
    NewLabel,
    Photos,
    Region,
    Served,
    Writable,
)
from whatwhere.server.service import job_of

IfExists: TypeAlias = Literal["join", "refuse"]
_IF_EXISTS_HELP = "If the label is taken: `join` that object as a further view, or `refuse`."

router = APIRouter(tags=["Objects"])


@router.post(
    "/objects",
    status_code=201,
    response_model=schemas.Added,
    responses={200: {"model": schemas.Added, "description": "The object had this picture already."}},
)
async def add_object(
    service: Served,
    catalog: Writable,
    image: Annotated[UploadFile, File(description="Cropped to the object, or transparent beside it.")],
    label: NewLabel,
    metadata: Metadata = None,
    region: Annotated[Region, Form(description=REGION_HELP)] = None,
    if_exists: Annotated[IfExists, Form(description=_IF_EXISTS_HELP)] = "join",
) -> Answer:
    """Add a picture, or a region of a photo, as a new object or as a further view of one."""

    def job() -> Answer:
        if if_exists == "refuse" and label in catalog:
            raise Refusal(409, f"the label {catalog.entry(label).label!r} is taken")
        with service.picture(image, job_of(catalog)) as picture:
            report = catalog.add(picture, label=label, region=region, metadata=metadata, grade=True)
        (outcome,) = report.outcomes
        record = outcome.to_json() | {"image": image.filename}
        return Answer(record | {"grade": outcome.grade.to_json()}, 201) if outcome.grade else Answer(record)

    return await service.workers.run(job, "write")


@router.post("/objects/batch", response_model=schemas.Outcomes)
async def add_objects(
    service: Served,
    catalog: Writable,
    images: Photos,
    product_list: Annotated[
        UploadFile | None,
        WithJsonSchema({"type": "string", "format": "binary"}),
        File(alias="list", description="A CSV or XLSX file whose rows name the `images`."),
    ] = None,
    label: Annotated[
        str | None,
        Form(max_length=MAX_LABEL_LENGTH, examples=BLANK, description="Makes all views of this object."),
    ] = None,
    label_by: Annotated[
        LabelBy, Form(description="Label by the files' names, or by their folders.")
    ] = "name",
    label_column: Annotated[
        str | None, Form(examples=BLANK, description="The list's column of labels.")
    ] = None,
    metadata: Metadata = None,
    if_exists: Annotated[
        IfExists | None, Form(description=f"{_IF_EXISTS_HELP} By default only a file's name is refused.")
    ] = None,
    partial: Annotated[
        bool, Form(description="Skip the rows whose pictures come in other requests.")
    ] = False,
) -> Answer:
    """Add many pictures, labelled by their names or by a product list. A bad one does not stop the rest."""
    if (product_list is not None) + (label is not None) + (label_by != "name") > 1:
        raise Refusal(422, "give only one of list, label and label_by")
    if product_list is None and (label_column is not None or partial):
        raise Refusal(422, "label_column and partial are for a list, and none is given")

    def job() -> Answer:
        shared, uploaded = as_stored(metadata or {}), UploadedPictures(service, images, job_of(catalog))
        if product_list is None:
            sources = uploaded.by_name(label, label_by)
        else:
            sources = uploaded.by_list(product_list, label_column, partial)
        for at, source in enumerate(sources):
            is_view = if_exists == "join" or (source.is_view and not (if_exists and source.label in catalog))
            sources[at] = source._replace(metadata={**shared, **source.metadata}, is_view=is_view)
            if len(source.label) > MAX_LABEL_LENGTH:
                sources[at] = source._replace(problem=f"its label has over {MAX_LABEL_LENGTH:,} characters")
        with uploaded.memory():
            outcomes = catalog.add_sources(sources).outcomes
        records = [each.to_json() | {"label": each.label, "status": each.status} for each in outcomes]
        return Answer({"outcomes": records, "warnings": uploaded.warnings})

    return await service.workers.run(job, "write")
