"""Product lists: tables in which a row is a picture, its label and its metadata."""

import csv
import io
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from whatwhere.datasets.paths import DatasetFolder, parts_of
from whatwhere.datasets.spreadsheets import escape_formula, read_sheets, unescape_formula
from whatwhere.datasets.tables import DatasetError, Row, candidate_headers, read_lines, split_rows
from whatwhere.image.io.files import SUFFIXES

_HEADER_ROWS = 50  # The header lies within so many rows of the top.

_PICTURE_WORDS = re.compile(r"image|picture|photo|\bimg|\bfile|\bpath")
_OF_A_PRODUCT = r"((product|item|article|object) ?)?"
#: The names of a column of labels, the likeliest first. Two columns of one rank are ambiguous.
_LABEL_NAMES = [re.compile(_OF_A_PRODUCT + name) for name in ("label", "(sku|id)", "name")]
_MASK, _METADATA = "mask", "metadata"
_URL = re.compile(r"https?://", re.I)
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")  # what a spreadsheet makes of a long barcode
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,8}")  # Longer ones, and those with a leading zero, are identifiers.
_DECIMAL = {  # by the decimal mark. The other mark, or a space, may group thousands.
    mark: re.compile(
        rf"-?(0|[1-9][0-9]{{0,8}}|[1-9][0-9]{{0,2}}([{other}\s][0-9]{{3}}){{1,2}})([{mark}][0-9]{{1,17}})?"
    )
    for mark, other in (".,", ",.")
}
_MAY_GROUP = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")


class Product(NamedTuple):
    """One picture of a row. `place` names the row, and `problem` says why it is unusable, if it is."""

    place: str
    picture: Path | None
    label: str
    metadata: dict[str, Any]
    mask: Path | None = None
    problem: str | None = None


class ProductList(NamedTuple):
    """The pictures of all rows, and the metadata `keys` that have a column."""

    products: list[Product]
    keys: list[str]


def read_product_list(
    path: Path, label_column: str | None = None, find_picture: Callable[[str], Path] | None = None
) -> ProductList:
    """Read a CSV or XLSX file. No picture is opened.

    `find_picture` turns a name in the list into a path. By default it is sought on the disk.

    Raises
    ------
    DatasetError
        If the file cannot be read, or it is unclear which columns hold the pictures and the labels.
    """
    (header, *below), delimiter = _table(path)
    if not (rows := [row for row in below if any(row.cells)]):
        raise DatasetError(f"{path}: there are no rows below the header")
    # Spreadsheets write semicolons in locales where a point groups thousands.
    columns = _Columns(header, rows, label_column, points_group=delimiter == ";")
    find = find_picture or _Pictures(path.parent).find
    products = [each for at, row in enumerate(rows) for each in _products(row, at, columns, find)]
    return ProductList(products, list(columns.values))


def product_list_text(products: Sequence[Product]) -> str:
    """The CSV that `read_product_list` reads back as these products, whose paths are relative to it.

    A key has a column of its own if that gives its values back. The others share a column of JSON.
    """
    columns = {
        "picture": [each.picture.as_posix() if each.picture else "" for each in products],
        "label": [each.label for each in products],
        _MASK: [each.mask.as_posix() if each.mask else "" for each in products],
    }
    rest: list[dict[str, Any]] = [{} for _ in products]
    rows_by_key = defaultdict(list)
    for at, product in enumerate(products):
        for key in product.metadata:
            rows_by_key[key].append(at)
    for key, rows in rows_by_key.items():
        values = [products[at].metadata[key] for at in rows]
        # Keys that few objects have would make the table's size quadratic.
        if len(rows) * 1000 >= len(products) and (cells := _cells_of(key, values)):
            by_row = dict(zip(rows, cells, strict=True))
            columns[key] = [by_row.get(at, "") for at in range(len(products))]
        else:
            for at, value in zip(rows, values, strict=True):
                rest[at][key] = value
    columns[_METADATA] = [json.dumps(each, ensure_ascii=False) if each else "" for each in rest]
    kept = [[name, *cells] for name, cells in columns.items() if any(cells) or name in ("picture", "label")]
    text = io.StringIO()
    csv.writer(text).writerows(map(escape_formula, row) for row in zip(*kept, strict=True))
    return text.getvalue()


def _cells_of(key: str, values: list[Any]) -> list[str] | None:
    """The values as the cells of a column called `key`, or None if it would be read as anything else."""
    cells = [value if isinstance(value, str) else json.dumps(value) for value in values]
    name = _words(key)
    is_special = name in (_MASK, _METADATA) or _LABEL_NAMES[0].fullmatch(name) or _PICTURE_WORDS.search(name)
    is_plain = not _names_picture(key) and all(
        text and text == text.strip() and text.isprintable() for text in (key, *cells)
    )
    return cells if is_plain and not is_special and repr(typed_column(cells)) == repr(values) else None


def _table(path: Path) -> tuple[list[Row], str]:
    """The rows from the header on, and the delimiter if there is one."""
    if path.suffix.lower() not in (".csv", ".tsv", ".xlsx", ".xlsm"):
        raise DatasetError(f"{path}: this kind of spreadsheet is not read: save it as XLSX or CSV")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        sheets = read_sheets(path)
        if best := _find_header([row.cells for row in sheet[:_HEADER_ROWS]] for sheet in sheets):
            return sheets[best[0]][best[1] :], ""
    else:
        lines, by_delimiter = read_lines(path), defaultdict(list)
        for candidate in candidate_headers(lines[:_HEADER_ROWS]):
            by_delimiter[candidate.delimiter].append(candidate.names)
        if best := _find_header(by_delimiter.values()):
            delimiter = list(by_delimiter)[best[0]]
            rows = split_rows(path, lines, best[1], delimiter)
            return [Row(place, list(map(unescape_formula, cells))) for place, cells in rows], delimiter
    raise DatasetError(
        f"{path}: no row is a header: begin the table with picture,label and give each picture's file below"
    )


def _find_header(readings: Iterable[list[list[str]]]) -> tuple[int, int] | None:
    """Which reading of a file, and which of its rows above the first picture, is most like a header."""
    scores = {}
    for reading, rows in enumerate(readings):
        first = next((at for at, cells in enumerate(rows) if any(map(_names_picture, cells))), None)
        for at, cells in enumerate(rows[:first]):
            names = [_words(cell) for cell in cells if cell]
            has_label = any(pattern.fullmatch(name) for pattern in _LABEL_NAMES for name in names)
            has_picture = any(map(_PICTURE_WORDS.search, names))
            if names and (has_picture or first is not None):
                # Of a title and a header that score alike, the header is the nearer to the pictures.
                nearness = -at if first is None else at
                is_table = first is not None and len(names) > 1
                scores[reading, at] = is_table, has_label + has_picture, len(names), -reading, nearness
    return max(scores, key=scores.__getitem__, default=None)


class _Columns:
    """Which columns hold what, and the metadata's values by key and row."""

    def __init__(self, header: Row, rows: list[Row], label_column: str | None, points_group: bool) -> None:
        self.width, self._place = len(header.cells), header.place
        self._names = header.cells
        self._cells = [[_cell(row, at) for row in rows] for at in range(self.width)]
        words = dict(enumerate(map(_words, self._names)))
        files = [at for at in words if self._mostly(at, _names_local_picture)]
        self.mask = next((at for at in files if words[at] == _MASK), None)
        self.json = next(
            (at for at in words if words[at] == _METADATA and self._mostly(at, _is_braced)), None
        )
        self.pictures = self._picture_columns(words, [at for at in files if at != self.mask])
        others = {
            at: word
            for at, word in words.items()
            if at not in (*self.pictures, self.mask, self.json) and any(self._cells[at])
        }
        self.label = self._label_column(words, others, label_column)
        self.values: dict[str, list[Any]] = {}
        for at, name in enumerate(self._names):
            if at in (*self.pictures, self.mask, self.json, self.label) or not (name or at in others):
                continue
            if (key := name or f"column {at + 1}") in self.values:
                raise DatasetError(f"{self._place}: two columns are called {key!r}")
            self.values[key] = typed_column(self._cells[at], points_group)

    def _mostly(self, at: int, test: Callable[[str], object]) -> bool:
        filled = [cell for cell in self._cells[at] if cell]
        return 2 * sum(map(bool, map(test, filled))) >= len(filled) > 0

    def _picture_columns(self, words: dict[int, str], files: list[int]) -> list[int]:
        named = [at for at in words if _PICTURE_WORDS.search(words[at]) and any(self._cells[at])]
        if columns := [at for at in files if at in named] or files or named[:1]:
            return columns
        raise DatasetError(
            f"{self._place}: no column names pictures' files. Pictures within the cells are not read"
        )

    def _label_column(self, words: dict[int, str], others: dict[int, str], asked: str | None) -> int | None:
        """None if the pictures are all that the table has, and so give the labels."""
        if asked is not None:
            found = [at for at in words if self._names[at] == asked]
            found = found or [at for at in words if words[at] == _words(asked)]
        elif not others:
            return None
        else:
            ranks = ([at for at in others if pattern.fullmatch(others[at])] for pattern in _LABEL_NAMES)
            found = next(filter(None, ranks), [])
        if len(found) == 1:
            return found[0]
        problem = "it is unclear which column holds the labels"
        problem = f"no column is called {asked!r}" if asked is not None and not found else problem
        choices = ", ".join(repr(self._names[at]) for at in found or others)
        raise DatasetError(
            f"{self._place}: {problem}: choose among {choices} with --label-column (label_column=)"
        )


class _Pictures:
    """Finds the pictures that a list in `folder` names, also by paths from another machine."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, name: str) -> Path:
        if _URL.match(name):
            raise DatasetError(
                f"{name} is a link, and nothing is downloaded: save the picture, and name its file"
            )
        for written in name, name.replace("\\", "/"):
            if os.path.isfile(direct := self._folder / written):  # noqa: PTH113 (never raises)
                return direct
        wanted = parts_of(name)
        found = self._by_ending.get(wanted, [])
        if not found and re.match(r"[/\\]|[A-Za-z]:", name):
            endings = (wanted[at:] for at in range(len(wanted)))
            found = next(([self._by_path[end]] for end in endings if end in self._by_path), [])
        if len(found) > 1:
            raise DatasetError(f"{name!r} could be {found[0]} or {found[1]}")
        if not found:
            raise DatasetError(f"there is no picture {name!r} in {self._folder.absolute()}")
        return found[0]

    @cached_property
    def _by_path(self) -> dict[tuple[str, ...], Path]:
        with suppress(OSError):
            below = DatasetFolder(self._folder)
            return {below.parts(picture): picture for picture in below.pictures}
        return {}

    @cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[Path]]:
        """By each ending of their paths, with and without the suffix."""
        pictures = defaultdict(list)
        for (*folders, name), picture in self._by_path.items():
            for at in range(len(folders) + 1):
                for last in name, name.rpartition(".")[0]:
                    pictures[*folders[at:], last].append(picture)
        return pictures


def _products(row: Row, number: int, columns: _Columns, find: Callable[[str], Path]) -> Iterable[Product]:
    names = [name for at in columns.pictures if (name := _cell(row, at))]
    label = _cell(row, columns.label)
    if names and (columns.label is None or columns.label in columns.pictures):
        label = re.split(r"[/\\]", label or names[0])[-1]
        label = label.rpartition(".")[0] if _names_picture(label) else label
    metadata = {key: values[number] for key, values in columns.values.items() if values[number] != ""}
    for name in names or [""]:
        picture = None
        try:
            if any(row.cells[columns.width :]):
                raise DatasetError("too many cells: put text that holds the delimiter in quotes")
            if not name:
                raise DatasetError("it names no picture")
            picture = find(name)
            _check_label(label)
            mask = find(mask_name) if (mask_name := _cell(row, columns.mask)) else None
            yield Product(row.place, picture, label, _parse_json(_cell(row, columns.json)) | metadata, mask)
        except DatasetError as error:
            yield Product(row.place, picture, label, {}, problem=str(error))


def _check_label(label: str) -> None:
    if not label:
        raise DatasetError("it has no label")
    if _ROUNDED.fullmatch(label):
        raise DatasetError(f"a spreadsheet has rounded the label to {label}: format its column as text")
    if re.fullmatch(r"#(N/A|(REF|VALUE|DIV/0|NUM|NULL)!|NAME\?)", label):
        raise DatasetError(f"its label is a formula's error, {label}")


def _parse_json(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(metadata := json.loads(text or "{}"), dict):
            return metadata
    raise DatasetError(f"its {_METADATA} is no JSON object")


def typed_column(cells: list[str], points_group: bool = False) -> list[Any]:
    """A column as numbers or truth values, if all of its cells surely are. Otherwise it stays text."""
    filled = [cell for cell in cells if cell]
    if all(cell.lower() in ("true", "false") for cell in filled):
        return [cell and cell.lower() == "true" for cell in cells]
    if all(map(_WHOLE.fullmatch, filled)):
        return [cell and int(cell) for cell in cells]
    for mark, pattern in _DECIMAL.items():
        marked = [cell for cell in filled if mark in cell]
        is_unclear = (mark == "," or points_group) and all(map(_MAY_GROUP.fullmatch, marked))
        if marked and not is_unclear and all(map(pattern.fullmatch, filled)):
            return [
                cell and json.loads(re.sub(f"[^-0-9{mark}]", "", cell).replace(",", ".")) for cell in cells
            ]
    return list(cells)


def _cell(row: Row, at: int | None) -> str:
    return row.cells[at] if at is not None and at < len(row.cells) else ""


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name.casefold()).strip()


def _names_picture(cell: str) -> bool:
    return "." in cell and f".{cell.rpartition('.')[2].lower()}" in SUFFIXES


def _names_local_picture(cell: str) -> bool:
    return _names_picture(cell) and not _URL.match(cell)


def _is_braced(cell: str) -> bool:
    return cell.startswith("{")
