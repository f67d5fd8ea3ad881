"""The routes that ask a catalog about photos."""

from typing import Annotated, Any, TypeAlias

from fastapi import APIRouter, Depends, Query, Response, UploadFile

from whatwhere.answer_rows import FlatRow, answer_rows, count_rows
from whatwhere.catalog.catalog import Catalog
from whatwhere.catalog.conditions import parse_where
from whatwhere.image.drawing import draw_detections
from whatwhere.results import Detection
from whatwhere.server import schemas
from whatwhere.server.answers import Answer, Csv, Jpeg, Refusal, answering
from whatwhere.server.routes.inputs import (
    OR_CSV,
    REGION_HELP,
    Format,
    Photo,
    Photos,
    Readable,
    Region,
    Served,
)
from whatwhere.server.service import Service, job_of

MAX_HITS = 1000

Record: TypeAlias = dict[str, Any]

router = APIRouter(tags=["Photos"])


async def _filters(
    min_score: Annotated[float | None, Query(ge=0, le=1, description="The least score to report.")] = None,
    labels: Annotated[list[str] | None, Query(description="Report only these objects.")] = None,
    where: Annotated[
        list[str] | None,
        Query(description="`KEY=VALUE` in the metadata. A repeated key may have any of its values."),
    ] = None,
) -> dict[str, Any]:
    given = {"min_score": min_score, "labels": labels, "where": parse_where(where)}
    return {name: value for name, value in given.items() if value is not None}


Filters: TypeAlias = Annotated[dict[str, Any], Depends(_filters)]


async def _find_options(
    filters: Filters,
    mirrored: Annotated[bool, Query(description="Also report mirror images.")] = False,
    thorough: Annotated[bool, Query(description="Look closer even when the answer seems clear.")] = False,
    similar: Annotated[bool, Query(description="Also report look-alikes, with `exact` false.")] = False,
) -> dict[str, Any]:
    return filters | {"mirrored": mirrored, "thorough": thorough, "similar": similar}


FindOptions: TypeAlias = Annotated[dict[str, Any], Depends(_find_options)]
WithMatches: TypeAlias = Annotated[bool, Query(description="Give each detection its `view` and `matches`.")]


@router.post("/find", response_model=schemas.Found)
async def find(
    service: Served, catalog: Readable, image: Photo, options: FindOptions, matches: WithMatches = False
) -> Answer:
    """Say which objects appear in a photo, and where, best first."""
    return await service.workers.run(lambda: Answer(_found(service, catalog, image, options, matches)))


@router.post("/find/batch", response_model=schemas.FoundInEach | schemas.Counts, responses=OR_CSV)
async def find_in_each(
    service: Served,
    catalog: Readable,
    images: Photos,
    options: FindOptions,
    matches: WithMatches = False,
    counts: Annotated[bool, Query(description="Answer with a row for each photo and label.")] = False,
    form: Format = "json",
) -> Response:
    """Find objects in many photos. One that cannot be read has its `error`, and does not stop the rest."""
    if matches and (counts or form == "csv"):
        raise Refusal(422, "a table has no place for matches")

    def attempt(image: UploadFile) -> Record:
        try:
            return _found(service, catalog, image, options, matches)
        except Refusal as refusal:
            return {"image": refusal.image, "error": refusal.detail}

    def rows_of(record: Record) -> list[FlatRow]:
        if "error" in record:
            return [record]
        return (count_rows if counts else answer_rows)(record["image"], record["detections"])

    def respond() -> Response:
        if not counts and form == "json":
            return Answer({"results": records})
        rows = [row for record in records for row in rows_of(record)]
        return Csv(rows) if form == "csv" else Answer({"counts": rows})

    records = await service.workers.run_each(attempt, images)
    return await service.workers.run(respond)


@router.post("/find/drawing", **answering(Jpeg.media_type))
async def draw_found(
    service: Served,
    catalog: Readable,
    image: Photo,
    options: FindOptions,
    show: Annotated[str | None, Query(description="The metadata key to write in place of the label.")] = None,
) -> Jpeg:
    """The photo, upright, with what is found in it outlined and named."""

    def job() -> Jpeg:
        if show is not None and show not in catalog.metadata_keys():
            raise Refusal(422, f"show: no object has the key {show!r}")
        with service.picture(image, job_of(catalog)) as photo:
            return Jpeg(draw_detections(photo, catalog.find(photo, **options), show=show))

    return await service.workers.run(job)


@router.post("/search", response_model=schemas.Ranking, responses=OR_CSV)
async def search(
    service: Served,
    catalog: Readable,
    image: Photo,
    filters: Filters,
    top: Annotated[int, Query(ge=1, le=MAX_HITS, description="How many hits to list.")] = 10,
    region: Annotated[Region, Query(description=REGION_HELP)] = None,
    form: Format = "json",
) -> Response:
    """Rank the objects by their similarity to a photo, even if none of them appears in it."""

    def job() -> Response:
        with service.picture(image, job_of(catalog)) as photo:
            hits = [hit.to_json() for hit in catalog.search(photo, top, region=region, **filters)]
        if form == "csv":
            return Csv(answer_rows(image.filename or "", hits, ranked=True))
        return Answer({"image": image.filename, "hits": hits})

    return await service.workers.run(job)


def _found(service: Service, catalog: Catalog, image: UploadFile, options: Record, matches: bool) -> Record:
    with service.picture(image, job_of(catalog)) as photo:
        detections = catalog.find(photo, **options)
    records = [each.to_json() | (_evidence(each) if matches else {}) for each in detections]
    return {"image": image.filename, "detections": records}


def _evidence(detection: Detection) -> Record:
    return {"view": detection.view, "matches": detection.matches and detection.matches.to_json()}
