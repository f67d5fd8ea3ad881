"""A CSV of boxes: one row a box, under the column names that common tools write."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from whatwhere.datasets.annotations import (
    AnnotatedBox,
    BoxEdges,
    ImageAnnotation,
    class_name,
    is_set,
    stated_size,
)
from whatwhere.datasets.paths import split_named
from whatwhere.datasets.tables import (
    DatasetError,
    Header,
    Row,
    candidate_headers,
    read_lines,
    read_numbers,
    read_rows,
)
from whatwhere.image.io.files import SUFFIXES

CSV_SUFFIXES = ".csv", ".tsv"
MAX_HEADER_OFFSET = 2**13  # A header is sought in this many bytes, so other large tables cost nothing.
MAX_FRACTION = 2  # If no coordinate in a file is larger, all are fractions of the picture's size.

# The names that each column goes by, without case, spaces and punctuation. The first that is present wins.
_COLUMNS = {
    "image": "filename imagename imagepath filepath imagefile image file path img imageid imgid",
    "class": "classname labelname categoryname class label category name classid labelid categoryid",
    "left": "xmin x0 x1 left xtl bboxx x",
    "top": "ymin y0 y1 top ytl bboxy y",
    "right": "xmax x2 x1 right xbr",
    "bottom": "ymax y2 y1 bottom ybr",
    "centre_x": "xcenter xcentre centerx centrex cx",
    "centre_y": "ycenter ycentre centery centrey cy",
    "box_width": "bboxwidth boxwidth bboxw w width",
    "box_height": "bboxheight boxheight bboxh h height",
    "image_width": "imagewidth imgwidth width",
    "image_height": "imageheight imgheight height",
    "difficult": "difficult ignore",
    "crowd": "iscrowd isgroupof",
    "split": "split subset",
}
_CORNERS = "left", "top", "right", "bottom"
_CENTRE_AND_SIZE = "centre_x", "centre_y", "box_width", "box_height"
_CORNER_AND_SIZE = "left", "top", "box_width", "box_height"
_RETINANET = ["filename", "xmin", "ymin", "xmax", "ymax", "class"]  # keras-retinanet's files have no header.
_NUMBER_OR_BLANK = re.compile(r"[-+\d.,e]*")


class _ColumnLayout(NamedTuple):
    """`columns` gives the header's name for each role, and `coordinates` the four roles that place a box."""

    header: Header
    columns: dict[str, str]
    coordinates: tuple[str, ...]


def is_box_table(path: Path) -> bool:
    """Whether the file begins as a CSV of boxes does."""
    with path.open("rb") as file:
        start = file.read(MAX_HEADER_OFFSET).decode("utf-8-sig", "replace")
    return _find_layout(re.split(r"\r\n?|\n", start)) is not None


def read_csv_boxes(path: Path) -> list[ImageAnnotation]:
    """An entry for each picture that the table names. A row without coordinates names a background."""
    lines = read_lines(path)
    if not (layout := _find_layout(lines)):
        raise DatasetError(f"{path}: no line is a header: begin the table with {','.join(_RETINANET)}")
    header, columns, coordinates = layout
    if "class" not in columns and (unknown := [n for n in header.names if n and n not in columns.values()]):
        raise DatasetError(
            f"{path}, line {header.line}: no column is called class: rename {unknown[-1]!r} if it holds "
            "the classes, or else add one"
        )
    entries: dict[str, ImageAnnotation] = {}
    boxed, numeric = [], []
    for place, cells in read_rows(path, lines, header, list(columns.values())):
        row = dict(zip(columns, cells, strict=True))
        if not (name := row["image"]):
            raise DatasetError(f"{place}: {columns['image']} is empty: name the picture in every row")
        split = split_named(row.get("split", ""))
        if name not in entries:
            size = stated_size(row.get("image_width"), row.get("image_height"))
            entries[name] = ImageAnnotation(path, [name], stated_size=size, split=split)
        if entries[name].split != split:
            raise DatasetError(f"{place}: an earlier row puts {name!r} in another split")
        if any(values := [row[role] for role in coordinates]):
            if row.get("class") == "":
                raise DatasetError(f"{place}: {columns['class']} is empty: name the class of every box")
            flags = is_set(row.get("difficult")), is_set(row.get("crowd"))
            boxed.append((entries[name], class_name(row.get("class")), flags))
            numeric.append(Row(place, values))

    numbers = read_numbers(numeric, [columns[role] for role in coordinates], header.delimiter == ";")
    in_fractions = bool(numbers) and max(map(max, numbers)) <= MAX_FRACTION
    if in_fractions and coordinates == _CORNER_AND_SIZE and columns["left"] == "x":
        raise DatasetError(
            f"{path}, line {header.line}: x and y could be a corner or the centre: "
            "call them xmin and ymin, or x_center and y_center"
        )
    for (entry, label, flags), (place, _), box in zip(boxed, numeric, numbers, strict=True):
        edges = _edges(box, coordinates)
        if header.names is _RETINANET and (edges[2] < edges[0] or edges[3] < edges[1]):
            raise DatasetError(f"{place}: this is not {','.join(_RETINANET)}: name the columns in a header")
        entry.in_fractions = in_fractions
        entry.boxes.append(AnnotatedBox(label, edges, *flags))
    return list(entries.values())


def _find_layout(lines: list[str]) -> _ColumnLayout | None:
    for header in candidate_headers(lines):
        if _is_retinanet_row(header.names):
            # Titles above the table are skipped, but not earlier rows, whose faults must be reported.
            start = next(
                at for at, line in enumerate(lines) if any(each in line.lower() for each in SUFFIXES)
            )
            return _layout_of(Header(start, header.delimiter, _RETINANET))
        if len(header.names) > len(_CORNERS) and (layout := _layout_of(header)):
            return layout
    return None


def _is_retinanet_row(cells: list[str]) -> bool:
    return (
        len(cells) >= len(_RETINANET)
        and not any(cells[len(_RETINANET) :])
        and Path(cells[0]).suffix in SUFFIXES
        and all(map(_NUMBER_OR_BLANK.fullmatch, cells[1:5]))
    )


def _layout_of(header: Header) -> _ColumnLayout | None:
    others = [role for role in _COLUMNS if role not in (*_CORNERS, *_CENTRE_AND_SIZE)]
    for coordinates in _CORNERS, _CENTRE_AND_SIZE, _CORNER_AND_SIZE:
        columns = _assign([*coordinates, *others], header.names)
        if all(role in columns for role in ("image", *coordinates)):
            is_quadrilateral = "x3" in header.names  # Its x2 and y2 are not the opposite corner.
            return None if is_quadrilateral else _ColumnLayout(header, columns, coordinates)
    return None


def _assign(roles: Iterable[str], names: list[str]) -> dict[str, str]:
    """Give each column to one role at most, so that ``width`` is the box's or else the picture's."""
    free = {re.sub(r"[\W_]", "", name): name for name in names}
    columns = {}
    for role in roles:
        if key := next((key for key in _COLUMNS[role].split() if key in free), None):
            columns[role] = free.pop(key)
    return columns


def _edges(values: list[float], coordinates: tuple[str, ...]) -> BoxEdges:
    if coordinates == _CORNERS:
        left, top, right, bottom = values
        return left, top, right, bottom
    left, top, width, height = values
    if coordinates == _CENTRE_AND_SIZE:
        left, top = left - width / 2, top - height / 2
    return left, top, left + width, top + height
