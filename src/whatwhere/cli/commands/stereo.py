"""``whatwhere stereo``."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import whatwhere as ww
from whatwhere.cli.options import (
    CAMERA_FORMS,
    AsCsv,
    AsJson,
    Camera,
    Draw,
    Threads,
    parse_camera,
    path_argument,
)
from whatwhere.cli.outputs import Drawings
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import (
    Record,
    failure_in_pair,
    form_of,
    present,
)
from whatwhere.cli.terminal import Row

if TYPE_CHECKING:
    from PIL.Image import Image

_MEANINGS = {
    None: "(none: the pictures do not match)",
    "depth": "depth",
    "flat": "flat: one plane, which leaves the pose open",
    "rotation": "rotation: the camera only turned, so there is no depth",
    "flat or rotation": "flat or rotation: there is no depth, and --camera would tell why",
}


def stereo(
    a: Annotated[Path, path_argument("A", "The left photo.")],
    b: Annotated[Path, path_argument("B", "The right photo.")],
    camera: Camera = None,
    right_camera: Annotated[
        str | None, Option(metavar=CAMERA_FORMS, help="Those of B, if they differ.")
    ] = None,
    draw: Draw = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Find the epipolar geometry of two photos, and rectify them.

    The cameras' pose and the 3D points need --camera.
    """
    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    drawings = Drawings(draw, [a, b])
    try:
        with progress_bar("Matching"):
            pair = ww.stereo(a, b, parse_camera(camera), parse_camera(right_camera))
    except ww.ImageError as error:
        record = failure_in_pair(a, b, error)
    else:
        record = {"kind": None, "inliers": 0}
        if pair is not None:
            record = pair.to_json() | drawings.save_all(lambda: _views(pair, f"{a.stem}-{b.stem}"), ".jpg")
    present([record], _rows, form)


def _views(pair: "ww.Stereo", name: str) -> dict[str, "Image"]:
    views = {f"{name}.lines": pair.epipolar_lines()}
    if pair.rectification is not None:
        views[f"{name}.left"], views[f"{name}.right"] = pair.rectified()
    return views


def _rows(record: Record) -> list[Row]:
    lines = {"kind": [_MEANINGS[record["kind"]]], "inliers": [record["inliers"]]}
    for name in "fundamental", "essential", "homography", "rotation", "translation":
        matrix = record.get(name) or []
        rows = [matrix] if matrix and name == "translation" else matrix
        lines[name] = [" ".join(f"{value: .6e}" for value in row) for row in rows]
    if rotation := record.get("rotation"):
        cosine = (sum(rotation[axis][axis] for axis in range(3)) - 1) / 2
        lines["turned by"] = [f"{math.degrees(math.acos(max(-1, min(cosine, 1)))):.2f} degrees"]
    if record["kind"] == "depth" and record["rectification"] is None:
        lines["rectification"] = ["(none: the camera moved towards the scene)"]
    lines["drawings"] = record.get("drawings", [])
    return [
        {"result": "" if number else name, "value": value}
        for name, values in lines.items()
        for number, value in enumerate(values)
    ]
