import numpy as np
import pytest
from panoramas import scenery, turned
from pictures import encoded, textured
from PIL import Image

import whatwhere as ww

LEFT, RIGHT = scenery()[:240, :320], scenery()[30:270, 200:520]


def test_each_photo_left_out_is_named_with_its_reason(tmp_path):
    other = textured(7, 500, 200)
    pictures = {
        "a": LEFT,
        "b": textured(5, 300, 200),
        "c": RIGHT,
        "d": np.zeros((64, 1), np.uint8),
        "e": scenery()[:240, 400:720],
    }
    for name, picture in (pictures | {"f": other[:, :300], "g": other[:, 200:]}).items():
        (tmp_path / f"{name}.png").write_bytes(encoded(picture))
    (tmp_path / "h.png").touch()
    with pytest.warns(ww.WhatwhereWarning, match="h.png"):
        panorama = ww.stitch(tmp_path)
    assert [path.stem for path in panorama.used] == list("ace")
    causes = {
        "b": "overlaps no other",
        "d": "too little detail",
        "f": "set of 2",
        "g": "set of 2",
        "h": "empty",
    }
    for path, reason, (name, cause) in zip(panorama.left_out, panorama.reasons, causes.items(), strict=True):
        assert path.stem == name
        assert reason.startswith(f"{path}: ")
        assert cause in reason


def test_copies_change_nothing_and_outvote_nothing():
    stray = textured(5, 300, 200)
    panorama = ww.stitch([stray, LEFT, stray, RIGHT, encoded(LEFT), stray])
    assert (len(panorama.used), len(panorama.left_out)) == (3, 3)
    assert panorama.used[0] is LEFT
    np.testing.assert_array_equal(panorama.rgba, ww.stitch([LEFT, RIGHT]).rgba)


@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (64, 1), (5000, 3), (33, 47)])
def test_one_photo_is_its_own_panorama(shape):
    grey = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[::-1]
    np.testing.assert_array_equal(ww.stitch(grey, crop=True).image, np.dstack([grey] * 3))


@pytest.mark.parametrize(
    "photos", [[LEFT, textured(5)], [LEFT, LEFT[:, ::-1]], [np.full((9, 9), grey / 9) for grey in range(9)]]
)
def test_no_overlap_is_an_error(photos):
    with pytest.raises(ww.ImageError, match="no two of these photos overlap"):
        ww.stitch(photos)


def test_too_few_readable_photos_are_an_error():
    with pytest.raises(ww.ImageError, match=r"absent\.jpg"):
        ww.stitch([LEFT, "absent.jpg"])


@pytest.mark.parametrize(
    "options",
    [
        {"model": "x"},
        {"projection": "x"},
        {"model": "flat", "projection": "sphere"},
        {"scale": 0},
        {"scale": np.nan},
        {"max_side": 0},
        {"max_memory": 0},
        {"photos": []},
    ],
)
def test_bad_arguments(options):
    with pytest.raises(ww.ArgumentError):
        ww.stitch(**{"photos": [LEFT, RIGHT]} | options)


@pytest.mark.parametrize(
    ("options", "width"),
    [({"scale": 0.5}, 260), ({"scale": 2}, 1040), ({"max_side": 99}, 99), ({"max_side": 1}, 1)],
)
def test_the_size_can_be_chosen(options, width):
    assert ww.stitch([LEFT, RIGHT], **options).image.shape[1] == pytest.approx(width, rel=0.005)


def test_a_canvas_over_the_memory_cap_is_scaled_down(caplog):
    panorama = ww.stitch([LEFT, RIGHT], scale=16, max_memory=10)
    assert panorama.rgba.nbytes == pytest.approx(6e6, rel=0.01)
    assert "scaled down" in caplog.text


def test_a_wide_sweep_is_refused_on_a_plane():
    with pytest.raises(ww.ImageError, match="too wide a view"):
        ww.stitch([turned(yaw).pixels for yaw in range(0, 200, 40)], projection="plane")


@pytest.mark.parametrize(
    ("suffix", "mode"), [("png", "RGBA"), ("tif", "RGBA"), ("jpg", "RGB"), ("webp", "RGBA")]
)
def test_saving(suffix, mode, tmp_path):
    panorama = ww.stitch([LEFT, RIGHT])
    panorama.save(tmp_path / f"out.{suffix}")
    with Image.open(tmp_path / f"out.{suffix}") as saved:
        assert saved.mode == mode
        assert abs(np.asarray(saved, int)[..., :3] - panorama.image)[panorama.mask].mean() < 7


def test_one_layout_in_opposite_colours_is_no_overlap():
    grey = scenery()[:240, :320, 1].astype(float)
    tint = np.where(np.arange(320) < 160, 40, -40)[:, None] * np.array([1, -0.5, 0])
    one, other = ((grey[..., None] + sign * tint).clip(0, 255).astype(np.uint8) for sign in (1, -1))
    with pytest.raises(ww.ImageError) as refusal:
        ww.stitch([one[:, :310], other[:, 10:]])
    assert any("colours differ" in note for note in refusal.value.__notes__)
