"""Saved models: a tree of dataclasses as JSON and arrays. See ``docs/development/model-format.md``.

A file may hold any values, so this module also has the checks that the dataclasses apply to their fields.
"""

import json
import os
import zlib
from collections.abc import Callable
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ModelError
from whatwhere.storage.arrays import decode_arrays, encode_arrays
from whatwhere.storage.atomic import make_folder, write_atomically

Class = TypeVar("Class", bound=type)

FORMAT_VERSION = 1
SIGNATURE = b"whatwhere model "
_FIRST_LINE = 64  # bytes, so that the arrays after it stay aligned

#: The module of each whole model. It imports all the parts that such a model may have.
_MODEL_MODULES = {
    "classifier": "whatwhere.categories.classifier",
    "block classifier": "whatwhere.categories.segmentation.blocks",
    "pixel classifier": "whatwhere.categories.segmentation.pixels",
    "detector": "whatwhere.detectors.detector",
}
_CASCADE_MODULE = "whatwhere.detectors.opencv_cascades"
_CASCADE_HEAD = 2**16  # bytes, within which the licence ends and the root begins
_classes: dict[str, type] = {}
_names: dict[type, str] = {}

#: No weight, vote or margin is larger, so that their sums stay finite in 32 bits.
_MAX_WEIGHT = 1e6
#: The longest side of a detector's window, in cells.
MAX_WINDOW_CELLS = 128


def storable(name: str) -> Callable[[Class], Class]:
    """Let a dataclass be part of a saved model. `name` and the names of its fields belong to the format.

    Fields hold None, numbers, text, numeric arrays, tuples, dictionaries with text keys, and storables.
    A file may hold any values, so ``__post_init__`` must `expect` whatever a kernel relies on.
    """

    def register(cls: Class) -> Class:
        _classes[name], _names[cls] = cls, name
        return cls

    return register


def expect(condition: Any, what: str) -> None:
    """Refuse a model's part of which `what` is not true."""
    if not condition:
        raise ValueError(f"expected that {what}")


def expect_array(array: Any, dtype: Any, *shape: int | None) -> None:
    """Refuse anything but a finite array of this type and shape, in which None is any length."""
    fits = isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == len(shape)
    fits = fits and all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True))
    expect(
        fits and np.isfinite(array).all(), f"an array is finite, of {np.dtype(dtype)} and of shape {shape}"
    )


class Saveable:
    """The base of a whole model, which users save and load."""

    def save(self, path: str | os.PathLike) -> None:
        """Write the model to one file, whole or not at all. `whatwhere.load` reads it."""
        arrays: dict[str, NDArray] = {}
        tree = np.frombuffer(json.dumps(_flatten(self, arrays)).encode(), np.uint8)
        body = b"".join(encode_arrays({"tree": tree} | arrays))
        first_line = SIGNATURE + f"{FORMAT_VERSION} {zlib.crc32(body)}".encode()
        make_folder(Path(path).parent)
        write_atomically(Path(path), [first_line.ljust(_FIRST_LINE - 1) + b"\n", body])


def load(path: str | os.PathLike) -> Any:
    """Open a saved classifier or detector, or one of OpenCV's cascade XML files. No code from the file runs.

    Raises
    ------
    ModelError
        If the file is missing, damaged, no model, or of an unknown format version.
    """
    try:
        with Path(path).open("rb") as file:
            first_line = file.read(_FIRST_LINE)
            if not first_line.startswith(SIGNATURE):
                if b"<opencv_storage" in first_line + file.read(_CASCADE_HEAD):
                    return import_module(_CASCADE_MODULE).read_cascade(path)
                raise ModelError(f"{path}: this is not a whatwhere model")
            body = file.read()
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    try:
        version, checksum = map(int, first_line.removeprefix(SIGNATURE).split())
        if version == FORMAT_VERSION:
            expect(zlib.crc32(body) == checksum, "its checksum fits")
            arrays = decode_arrays(body)
            model = _rebuild(json.loads(arrays["tree"].tobytes()), arrays)
            expect(isinstance(model, Saveable), "it holds a whole model")
            return model
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ModelError(f"{path}: the model is damaged, or from a later release: {error}") from error
    raise ModelError(
        f"{path}: the model has format version {version}, and this release reads {FORMAT_VERSION}"
    )


def is_whole(value: Any, low: int, high: float) -> bool:
    return type(value) is int and low <= value <= high


def is_number(value: Any, low: float = -_MAX_WEIGHT, high: float = _MAX_WEIGHT) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high


def is_pair(values: Any, low: float = -_MAX_WEIGHT, high: float = _MAX_WEIGHT) -> bool:
    return is_tuple_of(values, object) and [is_number(each, low, high) for each in values] == [True] * 2


def is_tuple_of(values: Any, kind: type) -> bool:
    return isinstance(values, tuple) and all(isinstance(each, kind) for each in values)


def weights_are_bounded(*arrays: Any) -> bool:
    return all(abs(array).max(initial=0) <= _MAX_WEIGHT for array in arrays)


def _flatten(value: Any, arrays: dict[str, NDArray]) -> Any:
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype.kind in "biuf":
            arrays[name := str(len(arrays))] = value
            return {"array": name}
        case tuple() | list():
            return [_flatten(item, arrays) for item in value]
        case dict():
            return {"items": {key: _flatten(item, arrays) for key, item in value.items()}}
    if type(value) not in _names:
        raise ModelError(f"a model that holds a {type(value).__name__} cannot be saved as arrays and JSON")
    given = {
        field.name: _flatten(getattr(value, field.name), arrays) for field in fields(value) if field.init
    }
    return {"type": _names[type(value)], "fields": given}


def _rebuild(node: Any, arrays: dict[str, NDArray]) -> Any:
    match node:
        case list():
            return tuple(_rebuild(item, arrays) for item in node)
        case {"array": name}:
            return arrays[name]
        case {"items": items}:
            return {key: _rebuild(item, arrays) for key, item in items.items()}
        case {"type": str(name), "fields": given}:
            if name not in _classes and name in _MODEL_MODULES:
                import_module(_MODEL_MODULES[name])
            expect(name in _classes, f"{name!r} is a known part")
            return _classes[name](**{key: _rebuild(item, arrays) for key, item in given.items()})
    return node
