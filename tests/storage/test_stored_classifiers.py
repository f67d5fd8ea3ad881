import json
import zlib
from dataclasses import replace

import numpy as np
import pytest
from stored_models import ANSWERS, answers_of, content_of

import whatwhere as ww
from whatwhere.storage.arrays import decode_arrays, encode_arrays

STORED = json.loads(ANSWERS.read_text())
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
    lambda array: -array,
    lambda array: np.full_like(array, (np.finfo if array.dtype.kind == "f" else np.iinfo)(array.dtype).max),
    lambda array: (array * 1e-38).astype(array.dtype),
]
ROUNDS = 40


@pytest.mark.parametrize("name", STORED)
def test_a_stored_model_gives_its_stored_answers(name, tmp_path):
    (tmp_path / "model").write_bytes(content_of(name))
    np.testing.assert_allclose(answers_of(ww.load(tmp_path / "model")), STORED[name], atol=0.02, rtol=0.002)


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


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", STORED)
def test_an_altered_model_is_refused_or_gives_numbers(name, tmp_path):
    content, refused = content_of(name), 0
    for seed in range(ROUNDS):
        (tmp_path / "model").write_bytes(altered(content, np.random.default_rng(seed)))
        try:
            model = ww.load(tmp_path / "model")
        except ww.ModelError:
            refused += 1
        else:
            assert np.isfinite(answers_of(model)).all(), seed
    assert 0 < refused < ROUNDS


def test_a_mixture_whose_likelihoods_would_overflow_is_refused(tmp_path):
    (tmp_path / "model").write_bytes(content_of("descriptors"))
    encoded = ww.load(tmp_path / "model").members[0].look.learned
    mixture = replace(encoded.codebook.mixture, variances=np.full((2, 5), 1e-38, np.float32))
    with pytest.raises(ValueError, match="overflows"):
        replace(encoded, codebook=replace(encoded.codebook, mixture=mixture))
