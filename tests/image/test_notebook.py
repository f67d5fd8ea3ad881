"""What a notebook shows of results."""

import gc
import io
import pickle
import sys
import weakref
from functools import cache

import numpy as np
import pytest
from pictures import encoded, textured
from PIL import Image

import whatwhere as ww
from whatwhere.image.draw import notebook

PHOTO = textured(1, 400, 300)
PART = PHOTO[40:240, 60:300]


@cache
def catalog():
    known = ww.Catalog()
    known.add(PART, label="part")
    return known


def shown(result):
    return np.asarray(Image.open(io.BytesIO(result._repr_png_())))


def test_detections_show_on_their_photo_and_are_still_a_list():
    found = catalog().find(PHOTO)
    np.testing.assert_array_equal(shown(found), ww.draw_detections(PHOTO, found))
    assert (shown(found) != PHOTO).any()
    assert found == [found[0]]
    assert repr(found) == repr([found[0]])


@pytest.mark.parametrize(
    ("result", "least_width"),
    [
        (lambda: catalog().search(PHOTO), 480),
        (lambda: catalog().explain(PHOTO), 480),
        (lambda: ww.features.orb(PHOTO), 400),
        (lambda: ww.features.match_template(PHOTO, PART), 400),
        (lambda: ww.features.locate_by_colour(PHOTO, PART), 400),
        (lambda: ww.align(PART, PHOTO), 640),
        (lambda: ww.register(PART, PHOTO), 400),
        (lambda: ww.stitch([PHOTO[:, :260], PHOTO[:, 120:]]), 390),
    ],
    ids=["search", "explain", "keypoints", "template", "colour", "align", "register", "stitch"],
)
def test_a_result_shows(result, least_width):
    picture = shown(result())
    assert picture.shape[1] >= least_width
    assert picture.std() > 20


def test_a_result_keeps_a_path_but_no_pixels(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "IPython", raising=False)
    (path := tmp_path / "photo.png").write_bytes(encoded(PHOTO))
    frame = PHOTO.copy()
    of_path, of_frame, watch = ww.features.orb(path), ww.features.orb(frame), weakref.ref(frame)
    np.testing.assert_array_equal(shown(of_path), shown(of_frame))
    assert len(pickle.dumps(of_frame)) < frame.size / 2

    del frame
    path.unlink()
    assert watch() is None
    assert pickle.loads(pickle.dumps(of_frame))._repr_png_() is None
    assert of_frame._repr_png_() is of_path._repr_png_() is None


@pytest.mark.parametrize("unnamed", [PHOTO.copy, lambda: encoded(PHOTO)], ids=["array", "bytes"])
def test_in_a_notebook_an_unnamed_photo_shows(unnamed, monkeypatch):
    monkeypatch.setitem(sys.modules, "IPython", None)
    assert shown(ww.features.orb(unnamed())).shape == PHOTO.shape


def test_nothing_is_remembered_of_a_result_that_is_gone():
    gc.collect()
    before = len(notebook._sources)
    results = [ww.features.fast(PHOTO) for _ in range(5)]
    assert len(notebook._sources) == before + 5
    del results
    assert len(notebook._sources) == before
