"""What commands print. Each input gives a record, which is shown as JSON, as rows, or as an error."""

import json
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import typer

from whatwhere.cli.progress import progress_bar
from whatwhere.cli.terminal import Row, print_table, say

Record: TypeAlias = dict[str, Any]


def failure(image: object, error: Exception) -> Record:
    """The record of a picture that has no answer."""
    return {"image": str(image), "error": str(error)}


def rows_of_photo(record: Record, answers: Iterable[Row]) -> list[Row]:
    """A row for each answer, between the names of its photo and of that photo's drawing."""
    drawing = {"drawing": record["drawing"]} if "drawing" in record else {}
    return [{"photo": record["image"], **row, **drawing} for row in list(answers) or [{"label": "(none)"}]]


def print_json(record: Record) -> None:
    """Write one line. It is ASCII, so every name survives any encoding."""
    print(json.dumps(record), flush=True)


def present(
    records: Iterable[Record], rows_of: Callable[[Record], Iterable[Row]], as_json: bool, total: int = 0
) -> None:
    """Print each record as it comes, or a table of all. If any holds an error, exit with status 1.

    Give their `total` number if they are slow to come.
    """
    rows: list[Row] = []
    failed = False
    try:
        with progress_bar("Working") as advance:
            for done, record in enumerate(records, 1):
                failed |= "error" in record
                if as_json:
                    print_json(record)
                elif "error" in record:
                    say(record["error"])
                else:
                    rows += rows_of(record)
                advance(done, total)
    finally:  # An interrupted run still shows what it has.
        print_table(rows)
    if failed:
        raise typer.Exit(1)
