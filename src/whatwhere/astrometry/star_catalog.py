"""Star lists as people have them: a CSV file with a right ascension, a declination and a magnitude."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.datasets.tables import DatasetError, number, read_lines, read_table
from whatwhere.errors import ArgumentError

_EPOCH = "(?:j?2000|icrs)?"
_UNIT = "(?:in)?(?:(?P<deg>d|degs?|degrees?|°|dms)|(?P<hours>h|hrs?|hours?|hms)|(?P<rad>rad|radians?))?"
# Names are compared in lower case, without spaces or punctuation.
_NAMES = (
    re.compile(f"(?:ra|rightascension|alpha){_EPOCH}{_UNIT}{_EPOCH}"),
    re.compile(f"(?:dec?|decl|declination|delta){_EPOCH}{_UNIT}{_EPOCH}"),
    re.compile("(?:v|vt|hp|g|photgmean|vis|visual|app|apparent)?mag(?:nitude)?(?:v|vt|mag)?|v"),
)
_DEGREES_BY_UNIT = {"deg": 1.0, "hours": 15.0, "rad": math.degrees(1)}
_SEXAGESIMAL = re.compile(
    r"([+\u2212-]?)\s*(\d+)([\s:hd°]+)([\d.]+)[\s:m'\u2032]*?(?:[\s:m'\u2032]([\d. ]+))?[s\"'\u2033]*"
)
_NO_VALUE = {"", "-", "na", "n/a", "nan", "null", "none"}
_MAX_ANGLE_LENGTH = 60  # characters


class _Column(NamedTuple):
    name: str
    unit: str | None


def star_list(stars: str | os.PathLike | ArrayLike) -> NDArray[np.float64]:
    """(N, 3) right ascension and declination in degrees, and magnitude, which is NaN where unknown."""
    if isinstance(stars, str | os.PathLike):
        return _read(Path(stars))
    with suppress(TypeError, ValueError):
        rows = np.array(stars, np.float64)
        if rows.shape[1:] == (3,) and len(rows) and (abs(rows[:, :2]) <= (360, 90)).all():
            return rows
    raise ArgumentError("stars must be a CSV file, or rows of RA and Dec in degrees and a magnitude")


def _read(path: Path) -> NDArray[np.float64]:
    lines = read_lines(path)
    ra, dec, magnitude = _columns(path, lines)
    stars: list[tuple[float, float, float]] = []
    is_unit_known = True
    for place, cells in read_table(path, [ra.name, dec.name, magnitude.name], lines):
        if not stars and not any(map(str.isdigit, "".join(cells))):
            continue  # VizieR puts a row of units and one of dashes below the header.
        if cells[0].lower() in _NO_VALUE and cells[1].lower() in _NO_VALUE:
            continue  # Catalogues keep the numbers of entries that proved to be no stars.
        east, unit = _angle(place, cells[0], ra, "hours")
        north, _ = _angle(place, cells[1], dec, "deg")
        if not (abs(east) <= 360 and abs(north) <= 90):
            raise DatasetError(f"{place}: RA {cells[0]!r}, Dec {cells[1]!r} is no place in the sky")
        is_unit_known &= unit is not None
        is_blank = cells[2].lower() in _NO_VALUE
        stars.append((east, north, math.nan if is_blank else _number(place, cells[2], magnitude)))
    rows = np.reshape(stars, (-1, 3))
    if np.isnan(rows[:, 2]).all():
        raise DatasetError(f"{path}: no row has both a position and a magnitude")
    if not is_unit_known and abs(rows[:, 0]).max() <= 24:
        raise DatasetError(
            f"{path}: no {ra.name!r} is above 24, so it may be hours or degrees: call it ra_hours or ra_deg"
        )
    return rows


def _columns(path: Path, lines: list[str]) -> list[_Column]:
    """Those of the first line that names all three. Of several, the first that tells its unit is taken."""
    for line in map(str.lower, lines):
        names = {re.sub(r"[^a-z0-9°]", "", name): name.strip(' "') for name in re.split(r"[,;\t|]", line)}
        found = [
            [_Column(name, match.lastgroup) for key, name in names.items() if (match := known.fullmatch(key))]
            for known in _NAMES
        ]
        if {"rah", "ram"} <= names.keys():
            raise DatasetError(f"{path}: an angle must be in one column: join its parts as h:m:s or d:m:s")
        if all(found):
            return [min(columns, key=lambda column: column.unit is None) for columns in found]
    raise DatasetError(f"{path}: no line is a header: begin the table with ra_deg,dec_deg,magnitude")


def _angle(place: str, text: str, column: _Column, sexagesimal_unit: str) -> tuple[float, str | None]:
    """In degrees, and the unit that it was written in. If nothing tells that, it is taken for degrees."""
    unit = column.unit
    if parts := len(text) <= _MAX_ANGLE_LENGTH and _SEXAGESIMAL.fullmatch(text.replace(",", ".")):
        sign, whole, mark, minutes, seconds = parts.groups("0")
        sixtieths = [_number(place, part, column) for part in (minutes, seconds.strip() or "0")]
        if max(sixtieths) > 60:
            raise DatasetError(f"{place}: {column.name} {text!r} has more than 60 minutes or seconds")
        value = (int(whole) + sixtieths[0] / 60 + sixtieths[1] / 3600) * (1 if sign in ("", "+") else -1)
        unit = {"h": "hours", "d": "deg", "°": "deg"}.get(mark.strip(), unit or sexagesimal_unit)
    elif text.endswith("°"):
        value, unit = _number(place, text[:-1], column), "deg"
    else:
        value = _number(place, text, column)
    return value * _DEGREES_BY_UNIT[unit or "deg"], unit


def _number(place: str, text: str, column: _Column) -> float:
    return number(text, f"{place}: {column.name}", decimal_comma=True)  # No value here reaches a thousand.
