"""``whatwhere stitch``."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from typer import Option

import whatwhere as ww
from whatwhere.cli.options import (
    AsCsv,
    AsJson,
    Explain,
    Photos,
    Threads,
    output_option,
)
from whatwhere.cli.outputs import prepare_output
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import (
    Record,
    form_of,
    present,
)
from whatwhere.cli.terminal import Row, say

Model: TypeAlias = Literal["auto", "rotation", "flat"]
Projection: TypeAlias = Literal["auto", "plane", "cylinder", "sphere"]

_MAX_WEBP_SIDE = 16383


def stitch(
    photos: Photos,
    output: Annotated[Path, output_option("Save the panorama here, as JPEG, PNG, TIFF or WebP.")],
    model: Annotated[
        Model, Option(help="The kind of transform: the camera turned, or the scene is flat.")
    ] = "auto",
    projection: Annotated[Projection, Option(help="The surface to draw on.")] = "auto",
    crop: Annotated[bool, Option("--crop", help="Keep the largest rectangle that the photos fill.")] = False,
    scale: Annotated[float, Option(metavar="S", help="The resolution against the photos'.")] = 1.0,
    max_side: Annotated[int | None, Option(metavar="PIXELS", min=1, help="The longest side allowed.")] = None,
    max_memory: Annotated[float, Option(metavar="MB", help="Scale down rather than use more.")] = 2000,
    explain: Explain = False,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Join overlapping photos or scans into one picture."""
    from whatwhere.image import list_images
    from whatwhere.storage.pictures import format_of

    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    if format_of(output) == "WEBP":
        max_side = min(max_side or _MAX_WEBP_SIDE, _MAX_WEBP_SIDE)
    paths = [picture.path for picture in list_images(photos)]
    prepare_output(output, "picture", paths)
    with _explained_refusal(explain), progress_bar("Stitching") as progress:
        panorama = ww.stitch(
            paths,
            model=model,
            projection=projection,
            crop=crop,
            scale=scale,
            max_side=max_side,
            max_memory=max_memory,
            progress=progress,
        )
        panorama.save(output)
    for line in panorama.explanation if explain else ():
        say(line)
    record = {
        "output": str(output),
        "used": list(map(str, panorama.used)),
        "left_out": list(map(str, panorama.left_out)),
        "reasons": panorama.reasons,
        "size": panorama.image.shape[1::-1],
        "model": panorama.model,
        "projection": panorama.projection,
        "scale": round(panorama.scale, 4),
    }
    present([record], _rows, form)


@contextmanager
def _explained_refusal(explain: bool) -> Iterator[None]:
    try:
        yield
    except ww.ImageError as error:
        for line in getattr(error, "__notes__", ()) if explain else ():
            say(line)
        raise


def _rows(record: Record) -> list[Row]:
    used, size = len(record["used"]), "{} x {}".format(*record["size"])
    row = {"output": record["output"], "photos": f"{used} of {used + len(record['left_out'])}", "size": size}
    return [row | {key: record[key] for key in ("model", "projection")}]
