"""``whatwhere search`` and ``duplicates``: which of a collection's pictures are alike."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import whatwhere as ww
from whatwhere.cli.drawings import Drawings
from whatwhere.cli.inputs import Inputs
from whatwhere.cli.opening import open_objects
from whatwhere.cli.options import AsJson, Collection, Draw, Photos, Threads
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import Record, present, rows_of_photo
from whatwhere.cli.terminal import Row, say

if TYPE_CHECKING:
    from PIL.Image import Image


def search(
    collection: Collection,
    photos: Photos,
    top: Annotated[int, Option(metavar="K", min=1, help="How many hits to list.")] = 10,
    region: Annotated[
        str | None, Option(metavar="X0,Y0,X1,Y1", help="Search for this part of each photo, in pixels.")
    ] = None,
    draw: Draw = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Rank a catalog's pictures by their likeness to each photo."""
    from whatwhere.simd import stream_in_parallel

    ww.set_threads(threads)
    box = None if region is None else _parse_region(region)
    inputs, catalog = Inputs(photos), open_objects(collection)
    drawings = Drawings(draw, inputs.pictures, [collection])

    def ask(photo: Path) -> list[ww.Hit] | ww.WhatwhereError:
        try:
            return catalog.search(photo, top, region=box)
        except (ww.ImageError, ww.ArgumentError) as error:  # The region may lie outside this photo only.
            return error

    def describe(photo: Path, hits: list[ww.Hit]) -> Record:
        drawn = drawings.save(photo, lambda: _contact_sheet(catalog, photo, hits))
        return {"hits": [hit.to_json() for hit in hits]} | drawn

    answers = stream_in_parallel(ask, inputs.paths)
    present(inputs.records(answers, describe), _rows_of_hits, as_json, len(inputs))


def duplicates(collection: Collection, threads: Threads = None, as_json: AsJson = False) -> None:
    """List the groups of pictures that are copies of one another.

    Copies may be resized, cropped, recompressed or mirrored. Nothing is deleted.
    """
    ww.set_threads(threads)
    catalog = open_objects(collection)
    with progress_bar("Comparing") as progress:
        groups = catalog.duplicates(progress=progress)
    if not groups:
        say("No duplicates.")
    records = ({"group": number, "labels": labels} for number, labels in enumerate(groups, 1))
    present(records, _rows_of_group, as_json)


def _parse_region(text: str) -> tuple[float, float, float, float]:
    with suppress(ValueError):
        x0, y0, x1, y1 = map(float, text.split(","))
        if x0 < x1 and y0 < y1:
            return x0, y0, x1, y1
    raise ww.ArgumentError(f"--region must be X0,Y0,X1,Y1 with X0 < X1 and Y0 < Y1, got {text!r}")


def _contact_sheet(catalog: "ww.Catalog", photo: Path, hits: "list[ww.Hit]") -> "Image":
    from whatwhere.image.drawing import contact_sheet

    pictures = [catalog.picture(hit.label).jpeg for hit in hits]
    captions = [f"{rank}. {hit.label}" for rank, hit in enumerate(hits, 1)]
    return contact_sheet([photo, *pictures], [f"Query: {photo.name}", *captions])


def _rows_of_hits(record: Record) -> list[Row]:
    hits = enumerate(record["hits"], 1)
    return rows_of_photo(
        record, ({"rank": rank, "label": hit["label"], "score": f"{hit['score']:.3f}"} for rank, hit in hits)
    )


def _rows_of_group(record: Record) -> list[Row]:
    return [{"group": record["group"], "label": label} for label in record["labels"]]
