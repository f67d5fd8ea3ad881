"""``whatwhere search``, ``cluster`` and ``duplicates``: which of a collection's pictures are alike."""

import os
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import whatwhere as ww
from whatwhere.catalog.conditions import parse_where
from whatwhere.cli.filters import check_filters, parse_labels
from whatwhere.cli.inputs import Inputs, is_catalog, open_catalog, open_objects
from whatwhere.cli.options import (
    AsCsv,
    AsJson,
    Collection,
    Draw,
    Labels,
    MinScore,
    Neural,
    Photos,
    Region,
    Seed,
    Show,
    Threads,
    Top,
    Where,
    features_option,
    parse_region,
    path_argument,
)
from whatwhere.cli.outputs import Drawings
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import (
    Record,
    flat_rows,
    form_of,
    present,
    rows_of_photo,
    shown_cell,
    with_drawing,
)
from whatwhere.cli.terminal import Row, say

if TYPE_CHECKING:
    from PIL.Image import Image

    from whatwhere.categories.sources import ImageCollection

_BY = "colour, texture, shape or any feature, such as gist or pretrained. Join several with commas."
_MAX_SHEET_PICTURES = 100
_THUMBNAIL_SIDE = 160  # pixels


def search(
    collection: Collection,
    photos: Photos,
    top: Top = 10,
    region: Region = None,
    min_score: MinScore = 0,
    labels: Labels = None,
    where: Where = None,
    by: Annotated[str | None, features_option(f"Rank by look, not by object: {_BY}", "--by")] = None,
    neural: Neural = None,
    draw: Draw = None,
    show: Show = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Rank a catalog's pictures by their likeness to each photo."""
    from whatwhere.image.drawing import draw_hits
    from whatwhere.simd import stream_in_parallel

    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    box, conditions = parse_region(region), parse_where(where)
    if by is not None and (labels or where or show):
        raise ww.ArgumentError("--labels, --where and --show are for a search by object, without --by")
    inputs = Inputs(photos)
    drawings = Drawings(draw, [collection], inputs.pictures)
    catalog = open_objects(collection, neural=neural) if by is None else _gallery(collection, by, neural)
    filters: dict[str, Any] = {}
    if isinstance(catalog, ww.Catalog):
        filters = {"labels": parse_labels(catalog, labels), "where": conditions}
        check_filters(catalog, filters, show)

    def ask(photo: Path) -> list[ww.Hit] | ww.WhatwhereError:
        try:
            return [
                hit for hit in catalog.search(photo, top, region=box, **filters) if hit.score >= min_score
            ]
        except (ww.ImageError, ww.ArgumentError) as error:  # The region may lie outside this photo only.
            return error

    def describe(photo: Path, hits: list[ww.Hit]) -> Record:
        drawn = drawings.save(photo, lambda: draw_hits(photo, hits, catalog, f"Query: {photo.name}", show))
        return {"hits": [hit.to_json() for hit in hits]} | drawn

    answers = stream_in_parallel(ask, inputs.paths)
    present(
        inputs.records(answers, describe),
        partial(_rows_of_hits, show=show),
        form,
        len(inputs),
        flat_rows,
    )


def cluster(
    collection: Annotated[Path, path_argument("FOLDER", "A folder of pictures, or a catalog.")],
    by: Annotated[str | None, features_option(f"Group by {_BY}", "--by")] = None,
    groups: Annotated[
        int | None, Option(metavar="K", min=1, help="Make K groups, rather than choose.")
    ] = None,
    neural: Neural = None,
    seed: Seed = 0,
    draw: Draw = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Sort pictures into groups that look alike, without labels. Nothing is moved.

    --draw saves a contact sheet of each group.
    """
    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    images, drawings = _open_images(collection, by, neural), Drawings(draw, [collection])
    with progress_bar("Describing") as progress:
        found = ww.cluster(images, by, groups, neural=neural, seed=seed, progress=progress)
    places = {label: place for place, label in reversed(list(enumerate(images.labels)))}

    def record(number: int, labels: list[str]) -> Record:
        members = [places[label] for label in labels]
        files = {} if is_catalog(collection) else {"images": [str(images.sources[at]) for at in members]}
        drawn = drawings.save_as(_group_name(number, len(found)), lambda: _group_sheet(images, members))
        return {"group": number, "labels": labels} | files | drawn

    present(map(record, count(1), found), _rows_of_group, form, len(found))


def duplicates(
    collection: Collection,
    draw: Draw = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """List the groups of pictures that are copies of one another, and the best of each to keep.

    Copies may be resized, cropped, recompressed, turned, mirrored, captioned or watermarked. Nothing is
    deleted. --draw saves a contact sheet of each group.
    """
    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    drawings = Drawings(draw, [collection])
    is_folder = os.path.isdir(collection) and not is_catalog(collection) and collection.suffix != ".ww"  # noqa: PTH112
    pictures = collection if is_folder else open_objects(collection, neural=False)
    with progress_bar("Comparing") as progress:
        groups = ww.find_duplicates(pictures, progress)
    if not groups:
        say("No duplicates.")

    def record(number: int, group: ww.Duplicates) -> Record:
        drawn = drawings.save_as(_group_name(number, len(groups)), group.draw)
        return {"group": number} | group.to_json() | drawn

    present(map(record, count(1), groups), _rows_of_duplicates, form, len(groups) if draw else 0)


def _group_name(number: int, total: int) -> str:
    return f"group-{number:0{len(str(total))}}"


def _rows_of_duplicates(record: Record) -> list[Row]:
    rows = [
        {"group": record["group"], "label": picture["label"], "keep": "no" if picture["edits"] else "yes"}
        | picture
        | {"edits": ",".join(picture["edits"])}
        for picture in (record["keeper"], *record["copies"])
    ]
    return with_drawing(record, rows)


def _open_images(collection: Path, by: str | None, neural: bool | None) -> "ImageCollection":
    """A folder is read as it is: a catalog would refuse pictures with too little detail."""
    from whatwhere.categories.sources import ImageCollection

    if neural is False and "pretrained" in (by or ""):
        raise ww.ArgumentError("--by pretrained runs a network, which --no-neural forbids")
    return ImageCollection(
        open_catalog(collection, neural)
        if is_catalog(collection) or collection.suffix == ".ww"
        else collection
    )


def _gallery(collection: Path, by: str, neural: bool | None) -> "ww.Gallery":
    with progress_bar("Describing") as progress:
        return ww.Gallery(_open_images(collection, by, neural), by, progress=progress)


def _group_sheet(images: "ImageCollection", members: list[int]) -> "Image":
    """Of a large group, pictures at even steps from the most typical to the least."""
    from whatwhere.image.drawing import contact_sheet

    total = min(len(members), _MAX_SHEET_PICTURES)
    shown = [members[step * len(members) // total] for step in range(total)]
    captions = [images.labels[at] for at in shown]
    return contact_sheet([images.image(at) for at in shown], captions, side=_THUMBNAIL_SIDE)


def _rows_of_hits(record: Record, show: str | None) -> list[Row]:
    rows = (
        {"rank": rank, "label": hit["label"], "score": f"{hit['score']:.3f}"}
        | (
            {"verified": "yes", "box": ",".join(str(round(edge)) for edge in hit["box"])}
            if hit["verified"]
            else {}
        )
        | dict(shown_cell(hit, show))
        for rank, hit in enumerate(record["hits"], 1)
    )
    return rows_of_photo(record, rows)


def _rows_of_group(record: Record) -> list[Row]:
    return with_drawing(record, ({"group": record["group"], "label": label} for label in record["labels"]))
