"""CSV files as people type them and spreadsheets save them.

Text files, and the numbers in them.
"""

import csv
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from whatwhere.errors import WhatwhereError


class DatasetError(WhatwhereError, ValueError):
    """A labelled folder is incomplete, or its labels are unclear."""


def read_lines(path: Path) -> list[str]:
    """Those of a UTF-8 file from any system, without their ends."""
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


_DELIMITERS = ",;\t|"


class Row(NamedTuple):
    """The cells that were asked for, and the `place` for a message to name."""

    place: str
    cells: list[str]


class _Header(NamedTuple):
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
    header = _find_header(path, lines, columns)
    positions = [header.names.index(column) for column in columns]
    rows = []
    for place, cells in _split(path, lines, header):
        if any(cells[len(header.names) :]):
            raise DatasetError(
                f"{place}: too many cells: put a name that holds {header.delimiter!r} in quotes"
            )
        if any(wanted := [cells[at] if at < len(cells) else "" for at in positions]):
            rows.append(Row(place, wanted))
    if not rows:
        raise DatasetError(f"{path}: there are no rows below the header")
    return rows


def _find_header(path: Path, lines: list[str], columns: Sequence[str]) -> _Header:
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            names = []
            with suppress(csv.Error):
                names = _cells(next(csv.reader([line.lower()], delimiter=delimiter, skipinitialspace=True)))
            if all(column in names for column in columns):
                if twice := [column for column in columns if names.count(column) > 1]:
                    raise DatasetError(f"{path}, line {number}: two columns are called {twice[0]!r}")
                return _Header(number, delimiter, names)
    raise DatasetError(f"{path}: no line is a header: begin the table with {','.join(columns)}")


def _split(path: Path, lines: list[str], header: _Header) -> Iterator[Row]:
    below = (f"{line}\n" for line in lines[header.line :])
    reader = csv.reader(below, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    while True:
        place = f"{path}, line {header.line + reader.line_num + 1}"
        try:
            yield Row(place, _cells(next(reader)))
        except StopIteration:
            return
        except csv.Error as error:
            raise DatasetError(f"{place}: check its quotes: {error}") from error


def _cells(texts: list[str]) -> list[str]:
    return [text.strip() for text in texts]
