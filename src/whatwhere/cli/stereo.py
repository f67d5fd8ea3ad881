"""``whatwhere stereo``."""

import math
from functools import cache
from pathlib import Path
from typing import Annotated

from typer import Option

import whatwhere as ww
from whatwhere.cli.drawings import Drawings
from whatwhere.cli.options import AsJson, Draw, Threads, parse_camera, path_argument
from whatwhere.cli.records import Record, failure, present
from whatwhere.cli.terminal import Row

_CAMERA = "exif|F|FX,FY,CX,CY"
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
    camera: Annotated[
        str | None, Option(metavar=_CAMERA, help="The intrinsics in pixels, which a pose and 3D points need.")
    ] = None,
    right_camera: Annotated[str | None, Option(metavar=_CAMERA, help="Those of B, if they differ.")] = None,
    draw: Draw = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Find the epipolar geometry of two photos and the cameras' pose, and rectify them."""
    ww.set_threads(threads)
    try:
        pair = ww.stereo(a, b, parse_camera(camera), parse_camera(right_camera))
    except ww.ImageError as error:
        record = failure(b if str(error).startswith(f"{b}: ") else a, error)
    else:
        record = {"kind": None, "inliers": 0} if pair is None else pair.to_json()
        if draw is not None and pair is not None:
            record["drawings"] = _draw(pair, a, b, draw)
    present([record], _rows, as_json)


def _draw(pair: "ww.Stereo", a: Path, b: Path, folder: Path) -> list[str]:
    drawers, rectified = {"lines": pair.epipolar_lines}, cache(pair.rectified)
    if pair.rectification is not None:
        drawers |= {
            "left": lambda: rectified()[0].convert("RGB"),
            "right": lambda: rectified()[1].convert("RGB"),
        }
    return [
        Drawings(folder, [(a, f"{a.stem}-{b.stem}.{name}")], [b]).save(a, drawer)["drawing"]
        for name, drawer in drawers.items()
    ]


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
