"""Text files, and the numbers in them."""

import json
import math
from pathlib import Path
from typing import Any

from whatwhere.errors import WhatwhereError


class DatasetError(WhatwhereError, ValueError):
    """A labelled folder is incomplete, or its labels are unclear."""


def read_lines(path: Path) -> list[str]:
    """The lines of a UTF-8 file from any system, without their ends."""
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


def read_json(path: Path) -> Any:
    """The parsed content of a JSON file."""
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path}: this is not valid JSON: {error}") from error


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
