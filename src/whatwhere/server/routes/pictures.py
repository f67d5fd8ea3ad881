"""The route that shows a browser any picture as the library sees it."""

from typing import Annotated

from fastapi import APIRouter, Query
from PIL import Image

from whatwhere.image import ImageLike, load
from whatwhere.server.answers import Jpeg, answering, original_size
from whatwhere.server.routes.inputs import Photo, Served

MAX_SIDE = 4096

router = APIRouter(tags=["Photos"])


@router.post("/preview", **answering(Jpeg.media_type))
async def preview(
    service: Served,
    image: Photo,
    size: Annotated[int, Query(ge=1, le=MAX_SIDE, description="The most pixels on the long side.")] = 2048,
) -> Jpeg:
    """An upright JPEG of any picture. Boxes refer to `X-Original-Width` and `X-Original-Height`."""

    def job() -> Jpeg:
        with service.picture(image, "search") as photo:
            return preview_of(photo, size)

    return await service.workers.run(job)


def preview_of(image: ImageLike, size: int) -> Jpeg:
    picture = load(image, colour=True, max_side=size)
    return Jpeg(Image.fromarray(picture.pixels), headers=original_size(picture.size))
