"""What commands print. Each input gives a record, which is shown as JSON, as rows, or as an error."""

import json
import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, TypeAlias

import typer

from whatwhere.cli.progress import progress_bar
from whatwhere.cli.signals import printing
from whatwhere.cli.terminal import Row, print_table, say

Record: TypeAlias = dict[str, Any]


def failure(image: object, error: Exception) -> Record:
    """The record of a picture that has no answer."""
    return {"image": str(image), "error": str(error)}


def failure_in_pair(a: object, b: object, error: Exception) -> Record:
    """The `failure` of whichever of two pictures the error names."""
    return failure(b if str(error).startswith(f"{b}: ") else a, error)


def rows_of_photo(record: Record, answers: Iterable[Row]) -> list[Row]:
    """A row for each answer, between the names of its photo and of that photo's drawing."""
    drawing = {"drawing": record["drawing"]} if "drawing" in record else {}
    return [{"photo": record["image"], **row, **drawing} for row in list(answers) or [{"label": "(none)"}]]


def matrix_rows(record: Record, if_none: str) -> list[Row]:
    """A table row for each row of the record's matrix, with the rest of the record beside the first."""
    lines = [" ".join(f"{value: .6e}" for value in row) for row in record["matrix"] or ()]
    first, *rest = lines or [if_none]
    return [record | {"matrix": first}, *({"matrix": line} for line in rest)]


def print_json(record: Record) -> None:
    """Write one line. It is ASCII, so every name survives any encoding."""
    print(json.dumps(record), flush=True)


def conclude(record: Record, print_tables: Callable[[], None], as_json: bool) -> None:
    """Print a job's one record, or else its tables and the names of the files that it wrote."""
    if as_json:
        print_json(record)
        return
    print_tables()
    if files := [*filter(None, map(record.get, ("output", "drawing"))), *record.get("drawings", ())]:
        say(f"Wrote {', '.join(files)}")


def present(
    records: Iterable[Record], rows_of: Callable[[Record], Iterable[Row]], as_json: bool, total: int = 0
) -> None:
    """Print each record as it comes, or a table of all. If any holds an error, exit with status 1.

    Give their `total` number if they are slow to come.
    """
    with Presenter(rows_of, as_json, total) as presenter:
        for record in records:
            presenter.show(record)


class Presenter(ExitStack):
    """What `present` does, for a command that has more to do before it may exit."""

    def __init__(self, rows_of: Callable[[Record], Iterable[Row]], as_json: bool, total: int) -> None:
        super().__init__()
        self._rows_of, self._as_json, self._total = rows_of, as_json, total
        self._rows: list[Row] = []
        self._done, self._failed = 0, False
        self.push(self._finish)
        self._advance = self.enter_context(progress_bar("Working")) if total else lambda *_: None
        self._advance(0, total)

    def show(self, record: Record) -> None:
        self._done, self._failed = self._done + 1, self._failed or "error" in record
        if self._as_json:
            print_json(record)
        elif "error" in record:
            say(record["error"])
        else:
            self._rows += self._rows_of(record)
        self._advance(self._done, self._total)

    def _finish(self, error_type: object, *_: object) -> None:
        with printing:
            print_table(self._rows)  # An interrupted run still shows what it has.
        if self._failed and error_type is None:
            raise typer.Exit(1)


def detection_rows(record: Record) -> list[Row]:
    """A row for each detection in a photo's record."""
    return rows_of_photo(record, map(_cells, record["detections"]))


def _cells(detection: Record) -> Row:
    return {
        "label": detection["label"]
        + " (mirrored)" * detection.get("mirrored", False)
        + " (look-alike)" * (not detection.get("exact", True)),
        "score": f"{detection['score']:.2f}",
        "box": ",".join(str(round(edge)) for edge in detection["box"]),
    } | (_pose_cells(detection["pose"]) if "pose" in detection else {})


def _pose_cells(pose: Record) -> dict[str, str]:
    decimals = max(0, 3 - math.floor(math.log10(pose["distance"])))
    return {
        "position": ",".join(f"{length:.{decimals}f}" for length in pose["translation"]),
        "tilt": f"{math.degrees(pose['tilt']):.1f} deg" + " (either way)" * ("alternative" in pose),
    }
