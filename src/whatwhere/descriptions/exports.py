"""The descriptions of many pictures in one file, which is written whole or not at all."""

import codecs
import csv
import json
import os
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np

from whatwhere.datasets.spreadsheets import safe_cell
from whatwhere.descriptions.tables import ColumnArrays
from whatwhere.errors import ArgumentError
from whatwhere.storage import whole_file

Described: TypeAlias = Iterable[tuple[Path, ColumnArrays]]

_AXES: dict[str, tuple[str, ...]] = dict.fromkeys(["points", "cells", "centroid"], ("x", "y"))
_AXES |= {"boxes": ("x0", "y0", "x1", "y1"), "colours": ("r", "g", "b")}
_FIRST_HEADINGS = b"values_0|points_x|cells_x|boxes_x0|colours_r|steps|area,perimeter"


class ExportFormat(NamedTuple):
    """The function that writes a format, and a pattern that the `start` of such a file matches."""

    write: Callable[[Described, BinaryIO], None]
    start: bytes


def format_of(file: Path) -> ExportFormat:
    """The format that the file's suffix names. Raises `ArgumentError` for an unknown one."""
    formats = {
        ".npz": ExportFormat(_npz, rb"\APK(?s:.{28}images\.npy.{,40})'descr': '<U"),
        ".csv": ExportFormat(write_csv, rb"\A\xef\xbb\xbfimage,(%s)\b" % _FIRST_HEADINGS),
        ".json": ExportFormat(_json, rb'\A\[\n\{"image": '),
    }
    if file.suffix.lower() not in formats:
        raise ArgumentError(f"{file}: the name must end in .npz, .csv or .json")
    return formats[file.suffix.lower()]


def export(described: Described, file: Path) -> None:
    """Write the descriptions as they come. If there are none, an earlier file is left alone."""
    remaining = iter(described)
    if (first := next(remaining, None)) is not None:
        with whole_file(file) as stream:
            format_of(file).write(chain([first], remaining), stream)


def as_json(columns: ColumnArrays) -> dict[str, Any]:
    """Lists, in which a float32 has no more digits than it holds."""
    return {
        name: (column.astype(str).astype(float) if column.dtype == np.float32 else column).tolist()
        for name, column in columns.items()
    }


def _npz(described: Described, stream: BinaryIO) -> None:
    paths, tables = [], []
    for number, (path, columns) in enumerate(described):
        paths.append(str(path))
        tables.append({"image": np.full(len(next(iter(columns.values()))), number), **columns})
    joined: dict[str, Any] = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    np.savez(stream, images=np.array(paths, str), **joined)


def write_csv(described: Described, stream: BinaryIO) -> None:
    """A row for each of the descriptions' rows, led by its picture's path. The stream stays open."""
    # Spreadsheets recognise UTF-8 only by its byte order mark.
    writer = csv.writer(codecs.getwriter("utf-8-sig")(stream, "backslashreplace"))
    for number, (path, columns) in enumerate(described):
        if number == 0:
            writer.writerow(["image", *_headings(columns)])
        name = _without_formula(path)
        cells = np.column_stack([column.astype(str) for column in columns.values()])
        writer.writerows([name, *row] for row in cells.tolist())


def _without_formula(path: Path) -> str:
    """A spreadsheet would run "=cmd.jpg". With ``./`` before it, the name still leads to the file."""
    is_formula = str(path).lstrip().startswith(tuple("=+-@"))
    return safe_cell(f"{os.curdir}{os.sep}{path}" if is_formula else str(path))


def _headings(columns: ColumnArrays) -> Iterable[str]:
    for name, column in columns.items():
        if column.ndim == 1:
            yield name
        else:
            yield from (f"{name}_{axis}" for axis in _AXES.get(name, range(column.shape[1])))


def _json(described: Described, stream: BinaryIO) -> None:
    stream.write(b"[")
    for number, (path, columns) in enumerate(described):
        stream.write(
            b"," * (number > 0) + b"\n" + json.dumps({"image": str(path)} | as_json(columns)).encode()
        )
    stream.write(b"\n]\n")
