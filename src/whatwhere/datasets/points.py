"""Lists of points: a table with named columns, or bare rows of numbers as scanners write them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from whatwhere.datasets.tables import DatasetError, Row, read_lines, read_numbers, read_table

_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # A spreadsheet's error, such as #DIV/0!, is no comment.
_BARE = re.compile(r"[-+\u2212\d.,;\seE]*")


def read_points(path: Path, columns: Sequence[str]) -> NDArray[np.float64]:
    """A row for each point. A file without a header must hold exactly the `columns`, in their order."""
    lines = ["" if _COMMENT.match(line) else line for line in read_lines(path)]
    filled = [(at, line.strip()) for at, line in enumerate(lines, 1) if line.strip(",; \t")]
    if filled and _BARE.fullmatch(filled[0][1]):
        rows = [_bare_row(f"{path}, line {at}", line, columns) for at, line in filled]
    else:
        rows = read_table(path, columns, lines)
    return np.array(read_numbers(rows, columns, has_semicolons=";" in filled[-1][1]))


def _bare_row(place: str, line: str, columns: Sequence[str]) -> Row:
    for separator in ";", ",", None:
        if len(cells := [cell.strip() for cell in line.rstrip(",;").split(separator)]) == len(columns):
            return Row(place, cells)
    raise DatasetError(
        f"{place}: expected {len(columns)} numbers, or a header that names {','.join(columns)}"
    )
