"""``whatwhere find``, for photos and videos."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import whatwhere as ww
from whatwhere.answer_rows import cell_text, count_rows, counts_of
from whatwhere.catalog.conditions import parse_where
from whatwhere.cli.filters import check_filters, parse_labels
from whatwhere.cli.inputs import Inputs, is_catalog, open_cluster, open_objects
from whatwhere.cli.options import (
    AsCsv,
    AsJson,
    Camera,
    Coco,
    Draw,
    Explain,
    LabelBy,
    Labels,
    Mask,
    MinScore,
    Neural,
    Photos,
    Scheduler,
    Show,
    Threads,
    Where,
    parse_camera,
    path_argument,
)
from whatwhere.cli.outputs import Drawings, prepare_output
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import (
    Record,
    detection_rows,
    flat_rows,
    form_of,
    present,
    rows_of_photo,
    with_drawing,
)
from whatwhere.cli.terminal import Row, say


def watch(
    catalog: "ww.Catalog", video: Path, drawings: Drawings, options: dict[str, Any]
) -> "Record | ww.WhatwhereError":
    """The video's record, or why it has none."""
    drawing = drawings.files.get(video)
    try:
        with progress_bar("Frames") as progress:
            appearances = ww.track_video(catalog, video, draw=drawing, progress=progress, **options)
    except (ww.ArgumentError, ww.CatalogError):
        raise
    except ww.WhatwhereError as error:
        return error
    drawn = {} if drawing is None else {"drawing": str(drawing)}
    return {"appearances": [appearance.to_json() for appearance in appearances]} | drawn


def appearance_cells(appearance: Record) -> Row:
    return {
        "label": appearance["label"],
        "score": f"{appearance['score']:.2f}",
        "track": appearance["id"],
        "appears": _clock(appearance["start"]),
        "leaves": _clock(appearance["end"]),
    }


def _clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"


def find(
    objects: Annotated[Path, path_argument("OBJECTS", "A catalog, a folder of pictures, or one picture.")],
    photos: Photos,
    min_score: MinScore = 0.5,
    labels: Labels = None,
    where: Where = None,
    counts: Annotated[
        bool, Option("--counts", help="Count each object in each photo, with its metadata.")
    ] = False,
    coco: Coco = None,
    draw: Draw = None,
    show: Show = None,
    label_by: LabelBy = "name",
    mask: Mask = None,
    mirrored: Annotated[bool, Option("--mirrored", help="Find mirror images too.")] = False,
    thorough: Annotated[bool, Option("--thorough", help="Keep looking after a sure answer.")] = False,
    similar: Annotated[bool, Option("--similar", help="Report look-alikes too, marked as such.")] = False,
    explain: Explain = False,
    pose: Annotated[
        bool, Option("--pose", help="Give each object's rotation and translation. The next two imply it.")
    ] = False,
    camera: Camera = None,
    width: Annotated[
        float | None, Option(metavar="LENGTH", help="The objects' real width, rather than their metadata's.")
    ] = None,
    neural: Neural = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Say which objects appear in each photo, and where. Of a video, say when.

    --explain takes one photo, and draws its candidates. --coco saves a set that `train detector` reads.
    """
    from whatwhere.image.io.files import is_video

    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    inputs = Inputs(photos)
    if explain and (len(inputs) > 1 or scheduler is not None):
        raise ww.ArgumentError("--explain takes one photo, and no --scheduler")
    if scheduler is not None and not is_catalog(objects):
        raise ww.ArgumentError("--scheduler needs OBJECTS to be a catalog; `whatwhere add` makes one")
    posing = _pose_options(pose, camera, width)
    if explain and posing:
        raise ww.ArgumentError("--explain gives no pose")
    has_videos = any(map(is_video, inputs.paths))
    if has_videos and (explain or mirrored or thorough or similar or scheduler is not None):
        raise ww.ArgumentError("--explain, --mirrored, --thorough, --similar and --scheduler take no video")
    if has_videos and (labels or where or counts or coco or show or min_score != 0.5):
        raise ww.ArgumentError("--min-score, --labels, --where, --counts, --coco and --show take no video")
    if has_videos and posing and camera is None:
        raise ww.ArgumentError("a video has no EXIF, so a pose needs --camera")

    conditions = parse_where(where)
    if coco is not None:
        prepare_output(coco, "COCO data set", [objects, mask, *inputs.paths])
    drawings = Drawings(draw, [objects, mask], inputs.pictures)
    catalog = open_objects(objects, label_by, neural, for_one_photo=len(inputs) == 1 and not has_videos)
    options: dict[str, Any] = {"mask": mask, "mirrored": mirrored, "thorough": thorough, "similar": similar}
    filters = {"labels": parse_labels(catalog, labels), "where": conditions}
    check_filters(catalog, filters, show)
    options |= filters | {"min_score": min_score}
    for_coco: dict[Path, list[ww.Detection]] = {}
    if mask is not None and scheduler is not None:
        options["mask"] = mask.read_bytes()  # Workers need not share this disk.

    def describe(photo: Path, detections: list[ww.Detection] | Record) -> Record:
        if isinstance(detections, dict):  # a video's record, which is complete
            return detections
        if coco is not None:
            for_coco[photo] = detections
        drawn = drawings.save(photo, lambda: ww.draw_detections(photo, detections, show=show))
        found = [detection.to_json() for detection in detections]
        return ({"counts": counts_of(found)} if counts else {"detections": found}) | drawn

    def records() -> Iterator[Record]:
        yield from inputs.records(answers, describe)
        if coco is not None and for_coco:
            photos = dict.fromkeys(inputs.paths)
            ww.datasets.write_coco(coco, ((photo, for_coco[photo]) for photo in photos if photo in for_coco))

    answers: Iterator[list[ww.Detection] | Record | ww.WhatwhereError]
    with open_cluster(scheduler) as executor:
        if explain:
            names = [(photo, f"{name}.explained") for photo, name in inputs.pictures]
            answers = _explain(catalog, inputs, options, Drawings(draw or Path(), [objects, mask], names))
        else:
            stills = [path for path in inputs.paths if not is_video(path)]
            found = catalog.find_many(stills, executor, **options, **posing)
            answers = (
                watch(catalog, path, drawings, {"mask": mask} | posing) if is_video(path) else next(found)
                for path in inputs.paths
            )
        # A video has a progress bar of its own.
        total = 0 if has_videos else len(inputs)
        present(records(), partial(_rows, show=show), form, total, _flat_counts if counts else flat_rows)


def _pose_options(pose: bool, camera: str | None, width: float | None) -> dict[str, Any]:
    if camera is None:
        return {"camera": "exif", "width": width} if pose or width is not None else {}
    return {"camera": parse_camera(camera), "width": width}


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


def _flat_counts(record: Record) -> list[Row]:
    return with_drawing(record, count_rows(record["image"], record["counts"]))


def _rows(record: Record, show: str | None) -> list[Row]:
    if "counts" in record:
        rows = (
            {key: cell_text(value) for key, value in row.items() if key != "image"}
            | {"label": row["label"] or "(none)"}
            for row in count_rows(record["image"], record["counts"])
        )
        return rows_of_photo(record, rows)
    if "appearances" in record:
        return rows_of_photo(record, map(appearance_cells, record["appearances"]))
    return detection_rows(record, show)
