"""What commands print. Each input gives a record, which is shown as JSON, a table, CSV or an error."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any, Literal, TypeAlias

import typer

from whatwhere.answer_rows import answer_rows, cell_text, metadata_cells
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.signals import printing
from whatwhere.cli.terminal import Row, print_table, say
from whatwhere.errors import ArgumentError

Record: TypeAlias = dict[str, Any]
RowsOf: TypeAlias = Callable[[Record], Iterable[Row]]
Form: TypeAlias = Literal["table", "json", "csv"]


def form_of(as_json: bool, as_csv: bool) -> Form:
    if as_json and as_csv:
        raise ArgumentError("give either --json or --csv")
    return "json" if as_json else "csv" if as_csv else "table"


def failure(image: object, error: Exception) -> Record:
    """The record of a picture that has no answer."""
    return {"image": str(image), "error": str(error)}


def failure_in_pair(a: object, b: object, error: Exception) -> Record:
    """The `failure` of whichever of two pictures the error names."""
    return failure(b if str(error).startswith(f"{b}: ") else a, error)


def rows_of_photo(record: Record, answers: Iterable[Row]) -> list[Row]:
    """A row for each answer, between the names of its photo and of that photo's drawing."""
    return with_drawing(
        record, ({"photo": record["image"], **row} for row in list(answers) or [{"label": "(none)"}])
    )


def matrix_rows(record: Record, if_none: str) -> list[Row]:
    """A table row for each row of the record's matrix, with the rest of the record beside the first."""
    lines = [" ".join(f"{value: .6e}" for value in row) for row in record["matrix"] or ()]
    first, *rest = lines or [if_none]
    return [record | {"matrix": first}, *({"matrix": line} for line in rest)]


def print_json(record: Record) -> None:
    """Write one line. It is ASCII, so every name survives any encoding."""
    print(json.dumps(record), flush=True)


def print_csv(rows: Sequence[Row]) -> None:
    """In UTF-8, whatever the terminal uses. Columns are named as in JSON, where a photo is an `image`."""
    if not rows:
        return
    from whatwhere.datasets.spreadsheets import csv_text

    text = csv_text(
        [
            {"image" if key == "photo" and not at else key: row[key] for at, key in enumerate(row)}
            for row in rows
        ]
    )
    sys.stdout.flush()
    # Excel takes a file for UTF-8 only if it has a byte order mark, which ASCII can do without.
    sys.stdout.buffer.write(text.encode("utf-8" if text.isascii() else "utf-8-sig", "backslashreplace"))
    sys.stdout.buffer.flush()


def conclude(record: Record, print_tables: Callable[[], None], as_json: bool) -> None:
    """Print a job's one record, or else its tables and the names of the files that it wrote."""
    if as_json:
        print_json(record)
        return
    print_tables()
    if files := [*filter(None, map(record.get, ("output", "drawing"))), *record.get("drawings", ())]:
        say(f"Wrote {', '.join(files)}")


def present(
    records: Iterable[Record], rows_of: RowsOf, form: Form, total: int = 0, csv_rows_of: RowsOf | None = None
) -> None:
    """Print each record as it comes, or a table of all. If any holds an error, exit with status 1.

    Give their `total` number if they are slow to come, and `csv_rows_of` if the table's rows are rounded or
    joined for people.
    """
    with Presenter(csv_rows_of if csv_rows_of and form == "csv" else rows_of, form, total) as presenter:
        for record in records:
            presenter.show(record)


class Presenter(ExitStack):
    """What `present` does, for a command that has more to do before it may exit."""

    def __init__(self, rows_of: RowsOf, form: Form, total: int) -> None:
        super().__init__()
        self._rows_of, self._form, self._total = rows_of, form, total
        self._rows: list[Row] = []
        self._done, self._failed = 0, False
        self.push(self._finish)
        self._advance = self.enter_context(progress_bar("Working")) if total else lambda *_: None
        self._advance(0, total)

    def show(self, record: Record) -> None:
        self._done, self._failed = self._done + 1, self._failed or "error" in record
        if self._form == "json":
            print_json(record)
        elif "error" in record:
            say(record["error"])
            self._rows += [record] * (self._form == "csv")  # A spreadsheet is read without the messages.
        else:
            self._rows += self._rows_of(record)
        self._advance(self._done, self._total)

    def _finish(self, error_type: object, *_: object) -> None:
        with printing:  # An interrupted run still shows what it has.
            (print_csv if self._form == "csv" else print_table)(self._rows)
        if self._failed and error_type is None:
            raise typer.Exit(1)


def flat_rows(record: Record) -> list[Row]:
    """The CSV of a photo's detections or hits, or of a video's appearances."""
    answers = record.get("detections") or record.get("hits") or record.get("appearances") or []
    return with_drawing(record, answer_rows(record["image"], answers, ranked="hits" in record))


def with_drawing(record: Record, rows: Iterable[Row]) -> list[Row]:
    return [{**row, "drawing": record["drawing"]} if "drawing" in record else row for row in rows]


def shown_cell(answer: Record, key: str | None) -> Row:
    """The column that ``--show`` adds to a table."""
    return (
        {} if key is None else metadata_cells({key: cell_text(answer.get("metadata", {}).get(key))}, ["box"])
    )


def detection_rows(record: Record, show: str | None = None) -> list[Row]:
    """A row for each detection in a photo's record."""
    return rows_of_photo(
        record, ({**_cells(each), **shown_cell(each, show)} for each in record["detections"])
    )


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
