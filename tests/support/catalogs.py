"""Small catalogs of seeded pictures, and ways to look into them and to interrupt their writers."""

import multiprocessing
from functools import cache

import numpy as np
import pytest
from pictures import encoded, textured
from PIL import Image

from whatwhere.catalog.catalog import Catalog
from whatwhere.keypoints.describe.sift import sift

needs_fork = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")


@cache
def cover(seed):
    """The bytes of a small picture."""
    return encoded(textured(seed, 200, 150))


def write_covers(folder, seeds):
    """A file for each seed, named after it."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        (folder / f"{seed:02}.png").write_bytes(cover(seed))
    return folder


def catalog_of(seeds, path=None, neural=None):
    """Added one at a time, each under the label that `write_covers` would give."""
    catalog = Catalog(path, neural)
    for seed in seeds:
        catalog.add(cover(seed), label=f"{seed:02}")
    return catalog


def found(catalog, seed):
    """The labels that are found in a cover."""
    (detections,) = catalog.find_many(cover(seed))
    return [detection.label for detection in detections]


def ranking(snapshot, seed):
    """The labels and scores that the index gives a cover."""
    return [(snapshot.label(each.document), each.score) for each in snapshot.rank(sift(cover(seed)), 10)]


def contents(folder):
    """Each file's bytes by its name."""
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def forked(function, *arguments):
    """A started process. Its `exitcode` is 0 if `function` returns."""
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    return process


def exit_code(process):
    process.join(120)
    process.kill()
    return process.exitcode


def smooth(seed):
    """Soft patches of colour, with neither keypoints nor an outline."""
    corners = np.random.default_rng(seed).integers(0, 256, (2, 2, 3), dtype=np.uint8)
    return encoded(np.asarray(Image.fromarray(corners).resize((200, 150), Image.Resampling.BILINEAR)))
