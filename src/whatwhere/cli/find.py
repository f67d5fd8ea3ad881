"""``whatwhere find``."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import whatwhere as ww
from whatwhere.cli.drawings import Drawings
from whatwhere.cli.inputs import Inputs
from whatwhere.cli.opening import is_catalog, open_cluster, open_objects
from whatwhere.cli.options import (
    AsJson,
    Draw,
    LabelBy,
    Photos,
    Scheduler,
    Threads,
    mask_option,
    path_argument,
)
from whatwhere.cli.records import Record, present, rows_of_photo
from whatwhere.cli.terminal import Row, say


def find(
    objects: Annotated[Path, path_argument("OBJECTS", "A catalog, a folder of pictures, or one picture.")],
    photos: Photos,
    draw: Draw = None,
    label_by: LabelBy = "name",
    mask: Annotated[Path | None, mask_option("Of the photos' size, and black where not to look.")] = None,
    mirrored: Annotated[bool, Option("--mirrored", help="Find mirror images too.")] = False,
    thorough: Annotated[bool, Option("--thorough", help="Keep looking after a sure answer.")] = False,
    explain: Annotated[
        bool, Option("--explain", help="For one photo, say and draw why each candidate passed or failed.")
    ] = False,
    scheduler: Scheduler = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Say which objects appear in each photo, and where."""
    ww.set_threads(threads)
    inputs = Inputs(photos)
    if explain and (len(inputs) > 1 or scheduler is not None):
        raise ww.ArgumentError("--explain takes one photo, and no --scheduler")
    if scheduler is not None and not is_catalog(objects):
        raise ww.ArgumentError("--scheduler needs OBJECTS to be a catalog; `whatwhere add` makes one")

    catalog = open_objects(objects, label_by)
    options: dict[str, Any] = {"mask": mask, "mirrored": mirrored, "thorough": thorough}
    if mask is not None and scheduler is not None:
        options["mask"] = mask.read_bytes()  # Workers need not share this disk.
    drawings = Drawings(draw, inputs.pictures, [objects, mask])

    def describe(photo: Path, detections: list[ww.Detection]) -> Record:
        drawn = drawings.save(photo, lambda: ww.draw_detections(photo, detections))
        return {"detections": [detection.to_json() for detection in detections]} | drawn

    with open_cluster(scheduler) as executor:
        if explain:
            names = [(photo, f"{name}.explained") for photo, name in inputs.pictures]
            answers = _explain(catalog, inputs, options, Drawings(draw or Path(), names, [objects, mask]))
        else:
            answers = catalog.find_many(inputs.paths, executor, **options)
        present(inputs.records(answers, describe), _rows, as_json, len(inputs))


def _explain(
    catalog: "ww.Catalog", inputs: Inputs, options: dict[str, Any], drawings: Drawings
) -> "Iterator[list[ww.Detection] | ww.ImageError]":
    for photo in inputs.paths:
        try:
            explanation = catalog.explain(photo, **options)
        except ww.ImageError as error:
            yield error
        else:
            for line in explanation.lines:
                say(line)
            say(f"Drawn in {drawings.save(photo, explanation.picture)['drawing']}")
            yield explanation.detections


def _rows(record: Record) -> list[Row]:
    return rows_of_photo(record, map(_cells, record["detections"]))


def _cells(detection: Record) -> Row:
    return {
        "label": detection["label"] + " (mirrored)" * detection.get("mirrored", False),
        "score": f"{detection['score']:.2f}",
        "box": ",".join(str(round(edge)) for edge in detection["box"]),
    }
