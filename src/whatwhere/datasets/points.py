"""Lists of points: a table with named columns, or bare rows of numbers as scanners write them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from whatwhere.datasets.tables import DatasetError, Row, number, read_lines, read_table

_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's error, such as #DIV/0!
_BARE = re.compile(r"[-+\u2212\d.,;\seE]*")
_GROUPED = re.compile(r"[-+\u2212]?[1-9]\d{0,2}([.,]\d{3})+")


def read_points(path: Path, columns: Sequence[str]) -> NDArray[np.float64]:
    """A row for each point. A file without a header must hold exactly the `columns`, in their order."""
    lines = ["" if _COMMENT.match(line) else line for line in read_lines(path)]
    filled = [(at, line.strip()) for at, line in enumerate(lines, 1) if line.strip(",; \t")]
    if filled and _BARE.fullmatch(filled[0][1]):
        rows = [_bare_row(f"{path}, line {at}", line, columns) for at, line in filled]
    else:
        rows = read_table(path, columns, lines)
    _refuse_thousands(rows, ",")
    if filled and ";" in filled[-1][1]:  # as spreadsheets save it where a point groups thousands
        _refuse_thousands(rows, ".")
    return np.array(
        [
            [number(cell, f"{place}: {name}", True) for name, cell in zip(columns, cells, strict=True)]
            for place, cells in rows
        ]
    )


def _refuse_thousands(rows: list[Row], mark: str) -> None:
    """A `mark` is decimal if some cell shows that it is, or if every cell has one."""
    marked = [(place, cell) for place, cells in rows for cell in cells if mark in cell]
    grouped = [(place, cell) for place, cell in marked if _GROUPED.fullmatch(cell)]
    is_unclear = len(grouped) == len(marked) < len(rows) * len(rows[0].cells)
    is_mixed = mark == "," and marked and any("." in cell for row in rows for cell in row.cells)
    if marked and (is_unclear or is_mixed):
        place, cell = (grouped or marked)[0]
        raise DatasetError(
            f"{place}: the {mark!r} in {cell!r} may group thousands: save plain numbers with decimal points, "
            "and commas between them"
        )


def _bare_row(place: str, line: str, columns: Sequence[str]) -> Row:
    for separator in ";", ",", None:
        if len(cells := [cell.strip() for cell in line.rstrip(",;").split(separator)]) == len(columns):
            return Row(place, cells)
    raise DatasetError(
        f"{place}: expected {len(columns)} numbers, or a header that names {','.join(columns)}"
    )
