"""What the commands that give detections share: their rows, and the file that ``--coco`` names."""

import math
from pathlib import Path

from whatwhere.cli.records import Record, rows_of_photo
from whatwhere.cli.terminal import Row
from whatwhere.errors import ArgumentError

_RESULTS_STARTS = b'[{"image_id"', b"[]"


def check_results_file(path: Path) -> None:
    """Refuse to replace anything but earlier COCO results, and least of all a set's annotations."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if file.read(16).startswith(_RESULTS_STARTS):
                return
    raise ArgumentError(f"{path}: --coco replaces only earlier results: choose another name")


def detection_rows(record: Record) -> list[Row]:
    """A row for each detection in a photo's record."""
    return rows_of_photo(record, map(_cells, record["detections"]))


def _cells(detection: Record) -> Row:
    return {
        "label": detection["label"] + " (mirrored)" * detection.get("mirrored", False),
        "score": f"{detection['score']:.2f}",
        "box": ",".join(str(round(edge)) for edge in detection["box"]),
    } | (_pose_cells(detection["pose"]) if "pose" in detection else {})


def _pose_cells(pose: Record) -> dict[str, str]:
    decimals = max(0, 3 - math.floor(math.log10(pose["distance"])))
    return {
        "position": ",".join(f"{length:.{decimals}f}" for length in pose["translation"]),
        "tilt": f"{math.degrees(pose['tilt']):.1f} deg" + " (either way)" * ("alternative" in pose),
    }
