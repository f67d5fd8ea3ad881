"""``whatwhere search``, ``cluster`` and ``duplicates``: which of a collection's pictures are alike."""

import hashlib
import os
import warnings
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import whatwhere as ww
from whatwhere.cli.inputs import Inputs, is_catalog, open_catalog, open_objects
from whatwhere.cli.options import (
    AsJson,
    Collection,
    Draw,
    Neural,
    Photos,
    Region,
    Seed,
    Threads,
    Top,
    features_option,
    parse_region,
    path_argument,
)
from whatwhere.cli.outputs import Drawings
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import Record, present, rows_of_photo
from whatwhere.cli.terminal import Row, say

if TYPE_CHECKING:
    from PIL.Image import Image

    from whatwhere.catalog.reports import Outcome
    from whatwhere.categories.sources import ImageCollection

_BY = "colour, texture, shape or any feature, such as gist or pretrained. Join several with commas."
_MAX_SHEET_PICTURES = 100
_THUMBNAIL_SIDE = 160  # pixels


def search(
    collection: Collection,
    photos: Photos,
    top: Top = 10,
    region: Region = None,
    by: Annotated[str | None, features_option(f"Rank by look, not by object: {_BY}", "--by")] = None,
    neural: Neural = None,
    draw: Draw = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Rank a catalog's pictures by their likeness to each photo."""
    from whatwhere.simd import stream_in_parallel

    ww.set_threads(threads)
    box = parse_region(region)
    inputs = Inputs(photos)
    drawings = Drawings(draw, [collection], inputs.pictures)
    catalog = open_objects(collection, neural=neural) if by is None else _gallery(collection, by, neural)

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
) -> None:
    """Sort pictures into groups that look alike, without labels. Nothing is moved.

    --draw saves a contact sheet of each group.
    """
    ww.set_threads(threads)
    images, drawings = _open_images(collection, by, neural), Drawings(draw, [collection])
    with progress_bar("Describing") as progress:
        found = ww.cluster(images, by, groups, neural=neural, seed=seed, progress=progress)
    places = {label: place for place, label in reversed(list(enumerate(images.labels)))}

    def record(number: int, labels: list[str]) -> Record:
        members = [places[label] for label in labels]
        files = {} if is_catalog(collection) else {"images": [str(images.sources[at]) for at in members]}
        name = f"group-{number:0{len(str(len(found)))}}"
        drawn = drawings.save_as(name, lambda: _group_sheet(images, members))
        return {"group": number, "labels": labels} | files | drawn

    present(map(record, count(1), found), _rows_of_group, as_json, len(found))


def duplicates(collection: Collection, threads: Threads = None, as_json: AsJson = False) -> None:
    """List the groups of pictures that are copies of one another.

    Copies may be resized, cropped, recompressed, turned, mirrored, captioned or watermarked. Nothing is
    deleted.
    """
    ww.set_threads(threads)
    is_folder = os.path.isdir(collection) and not is_catalog(collection) and collection.suffix != ".ww"  # noqa: PTH112
    catalog, identical = (
        _catalog_of_files(collection) if is_folder else (open_objects(collection, neural=False), [])
    )
    with progress_bar("Comparing") as progress:
        groups = sorted(catalog.duplicates(progress=progress) + identical)
    if not groups:
        say("No duplicates.")
    records = ({"group": number, "labels": labels} for number, labels in enumerate(groups, 1))
    present(records, _rows_of_group, as_json)


def _catalog_of_files(folder: Path) -> "tuple[ww.Catalog, list[list[str]]]":
    """A catalog of a folder's files, and the groups of byte-identical files among those that it refuses.

    Files that would share a label, such as X.jpg and X.heic, keep their suffixes.
    """
    from whatwhere.catalog.ingest.sources import Source
    from whatwhere.image import list_images

    pictures, catalog = list_images(folder), ww.Catalog(neural=False)
    uses = Counter(name for path, label in pictures for name in (label, label + path.suffix))
    sources = [Source(path, label + path.suffix * (uses[label] > 1)) for path, label in pictures]
    quietly = warnings.catch_warnings(action="ignore", category=ww.WhatwhereWarning)
    with progress_bar("Describing") as progress, quietly:
        report = catalog.add(sources, progress=progress)  # type: ignore[arg-type]
    refused: dict[bytes | Path, list[Outcome]] = defaultdict(list)
    for (path, _), outcome in zip(pictures, report.outcomes, strict=True):
        if outcome.error is not None:
            refused[_digest(path) or path].append(outcome)
    identical = [sorted(each.label for each in same) for same in refused.values() if len(same) > 1]
    for outcome, *others in refused.values():
        if not others:
            warnings.warn(str(outcome.error), ww.WhatwhereWarning, stacklevel=1)
    if not catalog and not identical:
        raise ww.ImageError(f"{folder}: none of its pictures can be used")
    return catalog, identical


def _digest(path: Path) -> bytes | None:
    """The hash of a picture's file. None if it is unreadable, as two broken files are no copies."""
    from whatwhere.image import load

    with suppress(OSError, ww.ImageError):
        load(path, max_side=_THUMBNAIL_SIDE)
        return hashlib.sha256(path.read_bytes()).digest()
    return None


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


def _contact_sheet(catalog: "ww.Catalog | ww.Gallery", photo: Path, hits: "list[ww.Hit]") -> "Image":
    from whatwhere.image.drawing import draw_hits

    return draw_hits(photo, hits, catalog.image, f"Query: {photo.name}")


def _group_sheet(images: "ImageCollection", members: list[int]) -> "Image":
    """Of a large group, pictures at even steps from the most typical to the least."""
    from whatwhere.image.drawing import contact_sheet

    total = min(len(members), _MAX_SHEET_PICTURES)
    shown = [members[step * len(members) // total] for step in range(total)]
    captions = [images.labels[at] for at in shown]
    return contact_sheet([images.image(at) for at in shown], captions, side=_THUMBNAIL_SIDE)


def _rows_of_hits(record: Record) -> list[Row]:
    hits = enumerate(record["hits"], 1)
    return rows_of_photo(
        record, ({"rank": rank, "label": hit["label"], "score": f"{hit['score']:.3f}"} for rank, hit in hits)
    )


def _rows_of_group(record: Record) -> list[Row]:
    drawing = {"drawing": record["drawing"]} if "drawing" in record else {}
    return [{"group": record["group"], "label": label, **drawing} for label in record["labels"]]
