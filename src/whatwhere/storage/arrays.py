"""Named arrays as bytes, which can be used again without being copied."""

import json
import math
import re
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from whatwhere.storage.atomic import Bytes

_ALIGNMENT = 64
_MAX_HEADER_BYTES = 2**20
_NUMERIC = re.compile(r"[<>|][biuf](1|2|4|8|16)")


def encode_arrays(arrays: Mapping[str, NDArray]) -> Iterator[Bytes]:
    """A line of JSON, ``{name: [dtype, shape]}``, then each array's bytes, all aligned. Nothing is copied."""
    header = json.dumps({name: [array.dtype.str, array.shape] for name, array in arrays.items()})
    parts: list[Bytes] = [f"{header}\n".encode()]
    parts += [np.ascontiguousarray(array).reshape(-1).view(np.uint8).data for array in arrays.values()]
    for part in parts:
        yield part
        yield bytes(-len(part) % _ALIGNMENT)


def decode_arrays(content: Bytes) -> dict[str, NDArray]:
    """The reverse of `encode_arrays`, as views of `content`. Raises `ValueError` if it is damaged."""
    if (line_end := re.search(b"\n", content[:_MAX_HEADER_BYTES])) is None:
        raise ValueError("the header has no end")
    end = line_end.end()
    arrays = {}
    try:
        for name, (dtype, shape) in json.loads(bytes(content[:end])).items():
            if not (_NUMERIC.fullmatch(dtype) and all(type(side) is int and side >= 0 for side in shape)):
                raise ValueError(f"the array {name!r} has no numeric type, or no shape")
            start = end + -end % _ALIGNMENT
            arrays[name] = np.frombuffer(content, dtype, math.prod(shape), start).reshape(shape)
            end = start + arrays[name].nbytes
    except (AttributeError, OverflowError, RecursionError, TypeError) as error:
        raise ValueError("the header does not describe arrays") from error
    return arrays
