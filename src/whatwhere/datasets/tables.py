"""Reading text, JSON and CSV files as people type them and spreadsheets save them."""

import csv
import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from whatwhere.errors import WhatwhereError

_DELIMITERS = ",;\t|"
_GROUPED = re.compile(r"[-+\u2212]?[1-9]\d{0,2}([.,]\d{3})+")


class DatasetError(WhatwhereError, ValueError):
    """A labelled folder is incomplete, or its labels are unclear."""


def read_lines(path: Path) -> list[str]:
    """The lines of a UTF-8 file from any system, without their ends."""
    try:
        return path.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise DatasetError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line, byte = len(error.object[: error.end].splitlines()), error.object[error.start]
        raise DatasetError(
            f"{path}, line {line}: the byte {byte:#x} is not UTF-8 text: "
            'save the file as UTF-8, which a spreadsheet calls "CSV UTF-8"'
        ) from error


def read_json(path: Path) -> Any:
    """The parsed content of a JSON file."""
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path}: this is not valid JSON: {error}") from error


def number(value: object, place: str, decimal_comma: bool = False) -> float:
    """A finite number, or text that spells one. Allow a `decimal_comma` only where it is no separator."""
    plain = value
    if isinstance(value, str):
        plain = (value.replace(",", ".") if decimal_comma else value).replace("\u2212", "-")
    try:
        if math.isfinite(parsed := float(plain)):  # type: ignore[arg-type]
            return parsed
    except (OverflowError, TypeError, ValueError):
        pass
    problem = "is missing" if value is None else f"must be a number such as 45.7, not {value!r:.40}"
    raise DatasetError(f"{place} {problem}")


class Row(NamedTuple):
    """The cells that were asked for, and the `place` for a message to name."""

    place: str
    cells: list[str]


class Header(NamedTuple):
    """The number of the line above the rows, and the names of the columns in lower case."""

    line: int
    delimiter: str
    names: list[str]


def read_table(path: Path, columns: Sequence[str], lines: list[str] | None = None) -> list[Row]:
    """The cells under `columns` in each row of a UTF-8 file, without the spaces around them.

    The header is the first line that names all `columns`, in any case and order, and it shows the
    delimiter. Lines above it, other columns and blank rows are skipped. Give the file's `lines` if they are
    at hand.

    Raises
    ------
    DatasetError
        With the line and the cause, if the file cannot be read, or could be read in several ways.
    """
    lines = lines or read_lines(path)
    return read_rows(path, lines, find_header(path, lines, columns), columns)


def find_header(path: Path, lines: list[str], columns: Sequence[str]) -> Header:
    """The first of a file's `lines` that names all `columns`."""
    for header in candidate_headers(lines):
        if all(column in header.names for column in columns):
            return header
    raise DatasetError(f"{path}: no line is a header: begin the table with {','.join(columns)}")


def read_rows(path: Path, lines: list[str], header: Header, columns: Sequence[str]) -> list[Row]:
    """The cells under `columns` in each row below `header`, as `read_table` gives them."""
    if twice := [column for column in columns if header.names.count(column) > 1]:
        raise DatasetError(f"{path}, line {header.line}: two columns are called {twice[0]!r}")
    positions = [header.names.index(column) for column in columns]
    rows = []
    for place, cells in split_rows(path, lines, header.line, header.delimiter):
        if any(cells[len(header.names) :]):
            raise DatasetError(
                f"{place}: too many cells: put a name that holds {header.delimiter!r} in quotes"
            )
        if any(wanted := [cells[at] if at < len(cells) else "" for at in positions]):
            rows.append(Row(place, wanted))
    if not rows:
        raise DatasetError(f"{path}: there are no rows below the header")
    return rows


def candidate_headers(lines: list[str]) -> Iterator[Header]:
    """Each line in turn, split by each delimiter."""
    for at, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            names = []
            with suppress(csv.Error):
                names = _cells(next(csv.reader([line.lower()], delimiter=delimiter, skipinitialspace=True)))
            yield Header(at, delimiter, names)


def read_numbers(rows: list[Row], columns: Sequence[str], has_semicolons: bool) -> list[list[float]]:
    """The cells as numbers, with decimal points or commas. Marks that may group thousands are refused."""
    _refuse_thousands(rows, ",")
    if has_semicolons:  # Spreadsheets write semicolons in locales where a point groups thousands.
        _refuse_thousands(rows, ".")
    return [
        [number(cell, f"{place}: {name}", True) for name, cell in zip(columns, cells, strict=True)]
        for place, cells in rows
    ]


def _refuse_thousands(rows: list[Row], mark: str) -> None:
    """A `mark` is decimal if some cell shows that it is, or if every cell has one."""
    marked = [(place, cell) for place, cells in rows for cell in cells if mark in cell]
    grouped = [(place, cell) for place, cell in marked if _GROUPED.fullmatch(cell)]
    is_unclear = len(grouped) == len(marked) < sum(len(row.cells) for row in rows)
    is_mixed = mark == "," and marked and any("." in cell for row in rows for cell in row.cells)
    if marked and (is_unclear or is_mixed):
        place, cell = (grouped or marked)[0]
        doubt = "may group thousands" if grouped else "is mixed with points, which may group thousands"
        raise DatasetError(
            f"{place}: the {mark!r} in {cell!r} {doubt}: save plain numbers with decimal points, "
            "and commas between them"
        )


def split_rows(path: Path, lines: list[str], skipped: int, delimiter: str) -> Iterator[Row]:
    """All the cells of each row below the first `skipped` lines."""
    below = (f"{line}\n" for line in lines[skipped:])
    reader = csv.reader(below, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        place = f"{path}, line {skipped + reader.line_num + 1}"
        try:
            yield Row(place, _cells(next(reader)))
        except StopIteration:
            return
        except csv.Error as error:
            raise DatasetError(f"{place}: check its quotes: {error}") from error


def _cells(texts: list[str]) -> list[str]:
    return [text.strip() for text in texts]
