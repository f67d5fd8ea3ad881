"""Saved models that were tampered with, and whose checksums still fit."""

import json
import zlib

import numpy as np

import whatwhere as ww
from whatwhere.storage.arrays import decode_arrays, encode_arrays

ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    3,
    10**9,
    10**400,
    0.5,
    1e-300,
    1e300,
    float("nan"),
    "",
    "l1",
    "gist",
    [],
    {},
]
ODD_ARRAYS = [
    lambda array: array[:0],
    lambda array: array[1:],
    lambda array: array[..., :1],
    lambda array: array[..., 1:],
    lambda array: array[None],
    lambda array: array.T,
    lambda array: array.astype(np.float64),
    lambda array: np.concatenate([array, array]),
    lambda array: array * 0,
    lambda array: ~array if array.dtype == bool else -array,
    lambda array: np.full_like(array, largest(array.dtype)),
    lambda array: (array * 1e-38).astype(array.dtype),
]


def largest(dtype):
    return True if dtype.kind == "b" else (np.finfo if dtype.kind == "f" else np.iinfo)(dtype).max


def places_in(node):
    """Each ``(container, key)`` of a tree, outside the report, which no answer rests on."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        if key != "report":
            yield from places_in(node[key])


def altered(content, random):
    """The file with one value or array changed, and its checksum repaired."""
    arrays = decode_arrays(content[64:])
    tree = json.loads(arrays["tree"].tobytes())
    if members := tree["fields"].get("members"):  # One is quicker, and hides behind no other.
        members[:] = [members[random.integers(len(members))]]
    places = list(places_in(tree))
    holder, key = places[random.integers(len(places))]
    if random.random() < 0.5:
        name = random.choice([holder[key] for holder, key in places if key == "array"])
        arrays[name] = random.choice(ODD_ARRAYS)(arrays[name])
    elif random.random() < 0.2:
        del holder[key]
    else:
        other, its_key = places[random.integers(len(places))]
        values = [*ODD_VALUES, json.loads(json.dumps(other[its_key]))]
        holder[key] = values[random.integers(len(values))]
    body = b"".join(encode_arrays(arrays | {"tree": np.frombuffer(json.dumps(tree).encode(), np.uint8)}))
    return f"whatwhere model 1 {zlib.crc32(body)}".encode().ljust(63) + b"\n" + body


def accepted(content, seeds, file):
    """The seed and the model for each alteration that loading does not refuse."""
    for seed in seeds:
        file.write_bytes(altered(content, np.random.default_rng(seed)))
        try:
            yield seed, ww.load(file)
        except ww.ModelError:
            continue
