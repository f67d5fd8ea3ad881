"""The routes that read a catalog's objects."""

from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Annotated, TypeAlias
from zipfile import ZipFile

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse

from whatwhere.answer_rows import metadata_cells
from whatwhere.catalog.catalog import Catalog
from whatwhere.catalog.duplicates import find_duplicates
from whatwhere.image.io.files import files_below
from whatwhere.server import schemas
from whatwhere.server.answers import Answer, Csv, Jpeg, answering, attachment, original_size
from whatwhere.server.memory import DUPLICATES_BYTES, estimate_memory
from whatwhere.server.routes.inputs import OR_CSV, Format, Label, Readable, Served, View, about
from whatwhere.simd.threads import thread_count

MAX_PAGE_SIZE = 1000
_CHUNK_BYTES = 2**20

Words: TypeAlias = Annotated[
    str | None, Query(description="Words that the label or metadata must hold. The order is then natural.")
]

router = APIRouter(tags=["Objects"])


@router.get("/catalogs", response_model=schemas.Catalogs)
def list_catalogs(service: Served) -> Answer:
    """List the catalogs that are served."""
    records = [
        {"name": name, "objects": len(catalog), "read_only": service.is_read_only(catalog)}
        for name, catalog in service.catalogs.items()
    ]
    return Answer({"catalogs": records})


@router.get("/objects", response_model=schemas.Page)
def list_objects(
    catalog: Readable,
    query: Words = None,
    after: Annotated[str, Query(description="List only the labels that sort after this one.")] = "",
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 100,
) -> Answer:
    """List the objects a page at a time, sorted by label."""
    objects = catalog.objects(query=query, after=after, limit=limit + 1)
    return Answer(
        {
            "objects": [entry.to_json() for entry in objects[:limit]],
            "total": catalog.count(query) if query else len(catalog),
            "next": objects[limit - 1].label if len(objects) > limit else None,
        }
    )


@router.get("/objects.csv", **answering(Csv.media_type))
async def tabulate_objects(service: Served, catalog: Readable, query: Words = None) -> Csv:
    """All the objects in natural order, with a column for each metadata key."""

    def job() -> Csv:
        return Csv(
            [
                {"label": entry.label, "views": entry.views} | metadata_cells(entry.metadata, ["views"])
                for entry in catalog.objects(query=query or "")
            ]
        )

    return await service.workers.run(job, "long")


@router.get("/metadata-keys", response_model=schemas.Keys)
async def list_metadata_keys(service: Served, catalog: Readable) -> Answer:
    """List the keys that any object's metadata has."""
    return Answer({"keys": await service.workers.run(catalog.metadata_keys)})


@router.get("/object", response_model=schemas.GradedObject)
async def get_object(service: Served, catalog: Readable, label: Label) -> Answer:
    """Describe one object, and grade each of its pictures."""

    def job() -> Answer:
        with about(catalog, label):
            entry = catalog.entry(label)
            grades = [catalog.grade(label, view).to_json() for view in range(entry.views)]
        return Answer(entry.to_json() | {"grades": grades})

    return await service.workers.run(job)


@router.get("/thumbnail", **answering(Jpeg.media_type))
def thumbnail(catalog: Readable, label: Label, view: View = 0) -> Response:
    """The picture that the catalog keeps of a view, at most 640 pixels long."""
    with about(catalog, label):
        picture = catalog.picture(label, view)
    return Jpeg(picture.jpeg, headers=original_size(picture.size))


@router.get("/duplicates", response_model=schemas.Groups, responses=OR_CSV)
async def list_duplicates(service: Served, catalog: Readable, form: Format = "json") -> Response:
    """The groups of copies, each with the best one to keep. It reads every picture, and removes nothing."""

    def job() -> Response:
        with service.memory_for_each([estimate_memory("JPEG", 0, 0)] * thread_count(), DUPLICATES_BYTES):
            groups = find_duplicates(catalog)
        if form == "json":
            return Answer({"groups": [group.to_json() for group in groups]})
        return Csv(
            [
                {"group": number, "label": each.label, "keep": "no" if each.edits else "yes"}
                | each.to_json()
                | {"edits": ",".join(each.edits)}
                for number, group in enumerate(groups, 1)
                for each in (group.keeper, *group.copies)
            ]
        )

    return await service.workers.run(job, "long")


async def _download(service: Served) -> AsyncIterator[IO[bytes]]:
    """A temporary file. It counts in the queue until it is sent, which bounds how many there are."""
    with service.workers.queue_slot(), TemporaryFile() as file:
        yield file


@router.get("/export", **answering("application/zip"))
async def export(
    service: Served, catalog: Readable, file: Annotated[IO[bytes], Depends(_download)]
) -> Response:
    """A ZIP of the stored pictures, with a product list that `add` reads."""
    size = await service.workers.run(lambda: _write_archive(catalog, file), "long")
    headers = attachment("catalog.zip") | {"Content-Length": str(size)}
    return StreamingResponse(_chunks(file), headers=headers, media_type="application/zip")


def _write_archive(catalog: Catalog, file: IO[bytes]) -> int:
    with TemporaryDirectory() as folder, ZipFile(file, "w") as archive:
        catalog.export(folder)
        for path in files_below(Path(folder)):
            archive.write(path, path.relative_to(folder))
            path.unlink()  # The disk then holds each picture only once.
    return file.tell()


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    while chunk := file.read(_CHUNK_BYTES):
        yield chunk
