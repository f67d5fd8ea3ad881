"""Lists of points: a table with named columns, or bare rows of numbers as scanners write them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from whatwhere.datasets.tables import DatasetError, Row, read_lines, read_table

_BARE = re.compile(r"[-+\d.,;\seE]*")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


def read_points(path: Path, columns: Sequence[str]) -> NDArray[np.float64]:
    """A row for each point. A file without a header must hold exactly the `columns`, in their order."""
    lines = [
        (number, line.strip()) for number, line in enumerate(read_lines(path), 1) if line.strip(",; \t\n")
    ]
    lines = [(number, line) for number, line in lines if not line.startswith("#")]
    if lines and _BARE.fullmatch(lines[0][1]):
        rows = [_bare_row(f"{path}, line {number}", line, columns) for number, line in lines]
    else:
        rows = read_table(path, columns)
    cells = [cell for row in rows for cell in row.cells]
    with_comma = [cell for cell in cells if "," in cell]
    may_be_thousands = len(with_comma) < len(cells) and all(map(_GROUPED.fullmatch, with_comma))
    if with_comma and (may_be_thousands or any("." in cell for cell in cells)):
        raise DatasetError(f"{path}: the comma in {with_comma[0]!r} may group thousands: save plain numbers")
    return np.array([[_number(row.place, cell) for cell in row.cells] for row in rows])


def _bare_row(place: str, line: str, columns: Sequence[str]) -> Row:
    for separator in r"\s*;\s*", r"\s*,\s*", r"\s+":
        if len(cells := re.split(separator, line.rstrip(",;"))) == len(columns):
            return Row(place, cells)
    raise DatasetError(
        f"{place}: expected {len(columns)} numbers, or a header that names {','.join(columns)}"
    )


def _number(place: str, text: str) -> float:
    try:
        value = float(text.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        value = np.nan
    if not np.isfinite(value):
        raise DatasetError(f"{place}: expected a number, got {text!r}")
    return value
