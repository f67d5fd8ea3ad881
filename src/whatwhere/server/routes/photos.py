"""The routes that ask about a photo."""

from typing import Annotated, Any, TypeAlias

from fastapi import APIRouter, File, Query, UploadFile

from whatwhere.results import Detection
from whatwhere.server import schemas
from whatwhere.server.answers import Answer
from whatwhere.server.routes.inputs import Readable, Served
from whatwhere.server.service import job_of

MAX_HITS = 1000

Photo: TypeAlias = Annotated[UploadFile, File(description="A JPEG, PNG, WebP or other picture.")]

router = APIRouter(tags=["Photos"])


@router.post("/find", response_model=schemas.Found)
async def find(
    service: Served,
    catalog: Readable,
    image: Photo,
    mirrored: Annotated[bool, Query(description="Also report mirror images.")] = False,
    thorough: Annotated[bool, Query(description="Look closer even when the answer seems clear.")] = False,
    similar: Annotated[bool, Query(description="Also report look-alikes, with `exact` false.")] = False,
    matches: Annotated[bool, Query(description="Give each detection its `view` and `matches`.")] = False,
) -> Answer:
    """Say which objects appear in a photo, and where, best first."""

    def job() -> Answer:
        with service.picture(image, job_of(catalog)) as photo:
            detections = catalog.find(photo, mirrored=mirrored, thorough=thorough, similar=similar)
        records = [each.to_json() | (_evidence(each) if matches else {}) for each in detections]
        return Answer({"image": image.filename, "detections": records})

    return await service.workers.run(job)


@router.post("/search", response_model=schemas.Ranking)
async def search(
    service: Served,
    catalog: Readable,
    image: Photo,
    top: Annotated[int, Query(ge=1, le=MAX_HITS, description="How many hits to list.")] = 10,
    region: Annotated[str | None, Query(description="Search for this part: `x0,y0,x1,y1` in pixels.")] = None,
) -> Answer:
    """Rank the objects by their similarity to a photo, even if none of them appears in it."""

    def job() -> Answer:
        box: Any = region.split(",") if region else None  # The library reads and checks the numbers.
        with service.picture(image, job_of(catalog)) as photo:
            hits = catalog.search(photo, top, region=box)
        return Answer({"image": image.filename, "hits": [hit.to_json() for hit in hits]})

    return await service.workers.run(job)


def _evidence(detection: Detection) -> dict[str, Any]:
    return {"view": detection.view, "matches": detection.matches and detection.matches.to_json()}
