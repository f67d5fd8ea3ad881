"""Reading XLSX sheets as rows of text, and writing CSV in which no text runs as a formula."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from whatwhere.answer_rows import cell_text
from whatwhere.datasets.tables import DatasetError, Row

MAX_UNPACKED_BYTES = 2**30  # A million rows of ten columns take half of this.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")
_DIGIT_PATTERN = re.compile(r"0[0 -]*0")  # as for postcodes and article numbers


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run (CSV injection)."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unescape_formula(text: str) -> str:
    """The inverse of `escape_formula`."""
    return text[1:] if text.startswith("'") and escape_formula(text[1:]) == text else text


def csv_text(rows: Sequence[Mapping[str, Any]]) -> str:
    """A column for each key that any row has. No rows give no text."""
    keys, file = list(dict.fromkeys(key for row in rows for key in row)), io.StringIO()
    lines: list[list[Any]] = [keys, *([row.get(key) for key in keys] for row in rows)] if rows else []
    csv.writer(file).writerows(map(safe_cell, line) for line in lines)
    return file.getvalue()


def safe_cell(value: Any) -> str:
    """Spreadsheets in much of Europe split lines at semicolons, so a formula could also begin after one."""
    if isinstance(value, int | float):
        return cell_text(value)
    return ";".join(map(escape_formula, cell_text(value).split(";")))


def read_sheets(path: Path) -> list[list[Row]]:
    """The rows of each visible sheet. Cells are as they are shown, and a formula gives its saved value."""
    import openpyxl  # slow to import

    try:
        with zipfile.ZipFile(path) as archive:
            if (
                sum(part.file_size for part in archive.infolist() if ".xml" in part.filename)
                > MAX_UNPACKED_BYTES
            ):
                raise DatasetError(f"{path}: its sheets unpack to over 1 GB: save the list as CSV")
        # Its warnings are about styles and extensions that it would not write back.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return [
                _rows(sheet, f"{path}, sheet {sheet.title!r}" if shown[1:] else str(path)) for sheet in shown
            ]
    except DatasetError:
        raise
    except Exception as error:  # Damage surfaces from the ZIP, XML and workbook layers as many types.
        problem = (
            getattr(error, "strerror", None) or "this is no XLSX workbook, or is damaged or has a password"
        )
        raise DatasetError(f"{path}: {problem}") from error


def _rows(sheet: Any, name: str) -> list[Row]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
    return [
        Row(f"{name}, row {number}", [_text(cell) for cell in cells])
        for number, cells in enumerate(sheet.iter_rows(), 1)
        if cells
    ]


def _text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float() if value == int(value):
            return _with_zeros(int(value), cell.number_format.replace("\\", ""))
        case float():
            return f"{value:.15g}"  # A spreadsheet shows 15 digits, and 0.1 + 0.2 as 0.3.
        case datetime.datetime() if value.time() == datetime.time():
            return value.date().isoformat()
    return str(value).strip()


def _with_zeros(number: int, pattern: str) -> str:
    """417 in the format ``00000`` is ``00417``."""
    digits = str(number).zfill(pattern.count("0"))
    if number < 0 or not _DIGIT_PATTERN.fullmatch(pattern) or len(digits) > pattern.count("0"):
        return str(number)
    return pattern.replace("0", "{}").format(*digits)
