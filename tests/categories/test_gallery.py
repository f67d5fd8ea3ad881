import numpy as np
import pytest
from pictures import textured
from PIL import Image, ImageDraw
from swatches import COLOURS, swatch, write

import whatwhere as ww

SWATCHES = {
    f"{colour} {kind}": swatch(0, colour, kind == "stripes")
    for colour in COLOURS
    for kind in ("grain", "stripes")
}


def labels(hits):
    return [hit.label for hit in hits]


def mean_colour(pixels):
    return pixels.mean(axis=(0, 1))


@pytest.mark.parametrize(("by", "top", "shared"), [("colour", 2, "green"), ("texture", 3, "stripes")])
def test_a_plain_word_ranks_by_what_it_says(by, top, shared):
    hits = ww.Gallery(SWATCHES, by).search(swatch(5, "green", striped=True), top)
    assert len(hits) == top and all(shared in label for label in labels(hits))


def test_shape_ignores_turning_and_size():
    def polygon(sides, radius=40, turn=0):
        image = Image.new("L", (128, 128))
        ImageDraw.Draw(image).regular_polygon((64, 64, radius), sides, turn, fill=255)
        return image

    gallery = ww.Gallery({str(sides): polygon(sides) for sides in (3, 4, 5)}, "shape")
    assert [gallery.search(polygon(sides, 55, 25), 1)[0].label for sides in (3, 4, 5)] == ["3", "4", "5"]


def test_scores_halve_with_each_mean_distance():
    gallery = ww.Gallery([np.full((9, 9), tone, np.uint8) for tone in (0, 100)], mean_colour)
    hits = gallery.search(np.full((9, 9), 100, np.uint8))
    assert labels(hits) == ["1", "0"] and [hit.score for hit in hits] == pytest.approx([1, 0.25])


def test_a_sketch_of_long_vectors_keeps_the_ranking():
    ramp = [textured(0, 64, 64) // 2 + np.uint8(step) for step in (0, 5, 15, 45, 120)]
    assert labels(ww.Gallery(ramp, np.ravel).search(ramp[0])) == list("01234")


def test_a_region_is_searched_in_colour():
    photo, gallery = (
        np.hstack([swatch(1, "red"), swatch(1, "blue")]),
        ww.Gallery(SWATCHES, "colour_histogram"),
    )
    found = [gallery.search(photo, 1, region=(left, 0, left + 60, 60))[0].label for left in (0, 66)]
    assert found == ["red grain", "blue grain"]


def test_a_catalog_s_objects_rank_by_their_best_view():
    catalog = ww.Catalog()
    catalog.add([textured(1), textured(2)], label="two views")
    catalog.add(textured(3), label="one")
    gallery = ww.Gallery(catalog, "colour_layout")
    hits = gallery.search(textured(2))
    assert labels(hits) == ["two views", "one"] and hits[0].score > 0.9 and len(gallery) == 2


def test_a_folder_s_bad_file_is_named_and_namesakes_stay_apart(tmp_path):
    write(tmp_path, {"a": swatch(0), "in/b": swatch(0, "blue")})
    Image.fromarray(swatch(0, "green")).save(tmp_path / "a.jpg")
    (tmp_path / "bad.png").touch()
    with pytest.warns(ww.WhatwhereWarning, match="bad.png"):
        gallery = ww.Gallery(tmp_path, "colour_moments")
    assert set(labels(gallery.search(swatch(0)))) == {
        str(tmp_path / "a.png"),
        str(tmp_path / "a.jpg"),
        "in/b",
    }


@pytest.mark.parametrize("by", ["colour", "texture", "shape"])
def test_one_blank_pixel_is_a_gallery(by):
    (hit,) = ww.Gallery([np.zeros((1, 1), np.uint8)], by).search(swatch(0))
    assert 0 <= hit.score <= 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ww.Gallery(SWATCHES, "smell"), "choose from colour"),
        (lambda: ww.Gallery(SWATCHES, []), "not a feature"),
        (lambda: ww.Gallery(SWATCHES, "fisherfaces"), "learns from labels"),
        (lambda: ww.Gallery([]), "no picture"),
        (lambda: ww.Gallery(swatch(0)), "expected a folder"),
        (lambda: ww.Gallery(SWATCHES, "pixels").search(swatch(0), 0), "top"),
        (lambda: ww.Gallery([swatch(0), swatch(0, width=70)], lambda pixels: pixels[0]), "one length"),
    ],
)
def test_mistakes_get_a_clear_message(call, message):
    with pytest.raises(ww.WhatwhereError, match=message):
        call()
