"""The annotations of a large COCO file, scanned straight into an array of numbers.

Python's parser would make a dozen objects of each, and more of a polygon that nothing reads. Only what
COCO's own files hold is scanned, and anything else is left to that parser. Of a list or an object that is
passed over, only the brackets and the quotes are checked.
"""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whatwhere.datasets.tables import read_json
from whatwhere.simd import inline, kernel

#: A row has a column for each of the first three fields, and then the four of the box.
FIELDS = "image_id", "category_id", "iscrowd", "bbox"
_UNUSUAL_FIELDS = "attributes", "difficult", "ignore"
_KEYS = np.array([f'"{name}"' for name in FIELDS + _UNUSUAL_FIELDS], bytes)[:, None].view(np.uint8)
_CROWD, _BOX, _COLUMNS = 2, 3, 7

_SMALLEST_FILE = 2**20  # Below so many bytes, compiling the scanner would take longer than it ever saves.
_SHORTEST_ANNOTATION = 40  # bytes
_LARGEST_NUMBER = 1e15  # Up to this, a float holds an id exactly.
_START, _MARKER = re.compile(rb'"annotations"\s*:\s*(?=\[)'), "\0scanned"
_QUOTE, _BACKSLASH, _COMMA, _COLON, _MINUS, _POINT, _SPACE, _ZERO, _NINE = b'"\\,:-. 09'
_OPEN_LIST, _CLOSE_LIST, _OPEN_OBJECT, _CLOSE_OBJECT = b"[]{}"
_FAILED = 2**62  # This position lies beyond any text, so whatever is expected there fails too.


def read_json_scanning(path: Path) -> Any:
    """As `read_json`, but a large COCO file's ``annotations`` may be an array, with the `FIELDS` in a row."""
    is_large = path.stat().st_size >= _SMALLEST_FILE
    return (is_large and scanned(path.read_bytes())) or read_json(path)


def scanned(content: bytes) -> dict[str, Any] | None:
    """The parsed `content` with its annotations as an array, or None if they are not all plain."""
    if not (start := _START.search(content)):
        return None
    rows, count = np.empty((len(content) // _SHORTEST_ANNOTATION, _COLUMNS)), np.zeros(1, np.int64)
    end = _scan(np.frombuffer(content, np.uint8), start.end(), _KEYS, rows, count)
    if end > len(content) or not (abs(rows := rows[: count[0]]) < _LARGEST_NUMBER).all():
        return None
    try:  # The marker shows that the list was the file's own, and not one nested in another field.
        parsed = json.loads(content[: start.end()] + json.dumps(_MARKER).encode() + content[end:])
    except (ValueError, RecursionError):
        return None
    is_own = isinstance(parsed, dict) and parsed.get("annotations") == _MARKER
    return parsed | {"annotations": rows} if is_own else None


@inline
def _byte(text: NDArray, at: int) -> int:
    return text[np.uint64(at)] if at < len(text) else 0


@inline
def _past_spaces(text: NDArray, at: int) -> int:
    while 0 < _byte(text, at) <= _SPACE:
        at += 1
    return at


@inline
def _past(text: NDArray, at: int, sign: int) -> int:
    """Where the next token starts, after that `sign`."""
    at = _past_spaces(text, at)
    return _past_spaces(text, at + 1) if _byte(text, at) == sign else _FAILED


@inline
def _past_string(text: NDArray, at: int) -> int:
    at += 1
    while at < len(text) and _byte(text, at) != _QUOTE:
        at += 1 + (_byte(text, at) == _BACKSLASH)
    return at + 1


@inline
def _past_value(text: NDArray, at: int) -> int:
    depth, start = 0, at
    while at < len(text):
        byte = _byte(text, at)
        is_closing = (byte == _CLOSE_LIST) | (byte == _CLOSE_OBJECT)
        if not depth and (is_closing or byte == _COMMA or byte <= _SPACE or (byte == _QUOTE and at > start)):
            break
        depth += ((byte == _OPEN_LIST) | (byte == _OPEN_OBJECT)) - is_closing
        at = _past_string(text, at) if byte == _QUOTE else at + 1
    return at if at > start else _FAILED


@inline
def _digits(text: NDArray, at: int, value: float) -> tuple[int, float, float]:
    """Where one or more digits end, `value` with them appended, and ten to the power of their count."""
    power = 1.0
    while _ZERO <= _byte(text, at) <= _NINE:
        at, value, power = at + 1, 10 * value + (_byte(text, at) - _ZERO), 10 * power
    return at if 1 < power < np.inf else _FAILED, value, power


@inline
def _number(text: NDArray, at: int, row: NDArray, column: int) -> int:
    """It has no exponent. Up to 15 digits give the nearest float, and more give one within a few steps."""
    is_negative, divisor = _byte(text, at) == _MINUS, 1.0
    at += is_negative
    at, value, _ = (at + 1, 0.0, 1.0) if _byte(text, at) == _ZERO else _digits(text, at, 0.0)
    if _byte(text, at) == _POINT:
        at, value, divisor = _digits(text, at + 1, value)
    row[column] = (-value if is_negative else value) / divisor
    return at


@inline
def _key(text: NDArray, at: int, keys: NDArray) -> tuple[int, int]:
    """Where a field's name ends, and which of the `keys` it is, or their count. An escape could hide one."""
    end = _past_string(text, at) if _byte(text, at) == _QUOTE else _FAILED
    if end > len(text):
        return _FAILED, len(keys)
    for key in range(len(keys)):
        same = 0
        while same < min(end - at, keys.shape[1]) and _byte(text, at + same) == keys[key, same]:
            same += 1
        if same == end - at:
            return end, key
    for inside in range(at, end):
        if _byte(text, inside) == _BACKSLASH:
            return _FAILED, len(keys)
    return end, len(keys)


@inline
def _annotation(text: NDArray, at: int, keys: NDArray, row: NDArray) -> int:
    """A field that is missing leaves NaN."""
    row[:], sign = np.nan, _OPEN_OBJECT
    row[_CROWD] = 0
    while _byte(text, at) == sign:
        at, key = _key(text, _past(text, at, sign), keys)
        at = _past(text, at, _COLON)
        if key < _BOX:
            at = _number(text, at, row, key)
        elif key == _BOX:
            for column in range(_BOX, _COLUMNS):
                at = _number(text, _past(text, at, _OPEN_LIST if column == _BOX else _COMMA), row, column)
            at = _past(text, at, _CLOSE_LIST)
        else:
            at = _past_value(text, at) if key == len(keys) else _FAILED
        at, sign = _past_spaces(text, at), _COMMA
    return _past(text, at, _CLOSE_OBJECT)


@kernel
def _scan(text: NDArray, at: int, keys: NDArray, rows: NDArray, count: NDArray) -> int:
    """Fill `count` of the `rows` from the list that starts `at`, and return where it ends."""
    sign = _OPEN_LIST
    while _byte(text, at) == sign and count[0] < len(rows):
        at, sign = _annotation(text, _past(text, at, sign), keys, rows[count[0]]), _COMMA
        count[0] += 1
    return _past(text, at, _CLOSE_LIST)
