from itertools import combinations_with_replacement

import numpy as np
import pytest
from panoramas import flat, samples, scenery, turned
from scipy.ndimage import gaussian_filter, map_coordinates

import whatwhere as ww
from whatwhere.stitching import decoding
from whatwhere.stitching.compositing import render
from whatwhere.stitching.compositing.cropping import cropped, full_box
from whatwhere.stitching.inputs import decoded, read

SCENE = scenery()[:300, :640]


def as_scene(panorama):
    """The part that shows `SCENE`, whose top-left is that of the first photo."""
    ((x, y),) = np.rint(panorama.cameras[0].to_panorama([[0, 0]])).astype(int).clip(0)
    return panorama.image[y : y + 298, x : x + 638].astype(float)


@pytest.fixture(scope="module")
def ring():
    return [turned(yaw, 3 * (yaw % 80 > 0)) for yaw in range(0, 360, 40)]


def test_parts_of_a_picture_give_it_back():
    panorama = ww.stitch([SCENE[:, :400], SCENE[:, 250:]])
    assert panorama.image.shape == SCENE.shape
    assert abs(panorama.image - SCENE.astype(int)).mean() < 0.6


def test_pixels_lie_where_the_cameras_say(ring):
    panorama = ww.stitch([shot.pixels for shot in ring])
    places, found = map(np.concatenate, zip(*samples(panorama, ring), strict=True))
    truth = map_coordinates(scenery()[..., 1], places.T[::-1], float, order=1, mode="grid-wrap")
    assert np.median(abs(map_coordinates(panorama.image[..., 1], found.T[::-1], float, order=1) - truth)) < 2


def test_exposure_colour_and_vignetting_are_evened_out():
    y, x = np.mgrid[-1:1:300j, -1:1:340j]
    vignette = (1 - 0.15 * (x * x + y * y))[..., None]
    gains = (0.7, 0.75, 0.8), (1.25, 1.2, 1.1), (0.9, 0.9, 1)
    photos = [
        (SCENE[:, at : at + 340] * vignette * gain).astype(np.uint8)
        for at, gain in zip((0, 150, 300), gains, strict=True)
    ]
    ratios = gaussian_filter(as_scene(ww.stitch(photos)), (9, 9, 0)) / gaussian_filter(
        SCENE[:298, :638] * 1.0, (9, 9, 0)
    )
    assert (ratios / ratios.mean(axis=(0, 1))).std() < 0.025


def test_the_ends_of_a_circle_meet(ring):
    random = np.random.default_rng(0)
    panorama = ww.stitch([shot.pixels * random.uniform(0.7, 1.3) / 255 for shot in ring], crop=True)
    assert panorama.closed
    assert panorama.mask.all()
    steps = panorama.image - np.roll(panorama.image, 1, axis=1).astype(float)
    assert abs(steps[:, 0]).mean() < 1.3 * abs(steps[:, [-2, -1, 1, 2]]).mean()
    assert abs(steps[:, 0].mean()) < 3


@pytest.mark.parametrize("left", [230, 270, 295, 320, 370])
def test_a_thing_that_moved_is_shown_whole_or_not_at_all(left):
    photos = [SCENE[:, :400].copy(), SCENE[:, 240:]]
    photos[0][100:190, left : left + 50] = 255, 0, 255
    patch = as_scene(ww.stitch(photos))[103:187, left + 3 : min(left + 47, 397)]
    shown = (patch[..., 0] - patch[..., 1] > 130).mean()
    assert shown == 1 or (
        shown == 0 and abs(patch - SCENE[103:187, left + 3 : min(left + 47, 397)]).mean() < 12
    )


def test_tiles_leave_no_trace(ring, monkeypatch):
    photos = [shot.pixels * (0.8 + 0.05 * number) / 255 for number, shot in enumerate(ring)]
    whole = ww.stitch(photos).rgba
    monkeypatch.setattr(render, "_MAX_TILE", 117)
    assert abs(ww.stitch(photos).rgba - whole.astype(int)).max() <= 1


def test_neither_order_nor_threads_matter():
    photos = [flat(x, 50, x % 5, size=(520, 500)).pixels for x in (20, 350, 700)]
    try:
        ww.set_threads(1)
        first = ww.stitch(photos)
        ww.set_threads(3)
        np.testing.assert_array_equal(ww.stitch(photos[::-1]).rgba, first.rgba)
    finally:
        ww.set_threads(None)


def test_transparent_pixels_show_the_other_photo_or_nothing():
    holed = np.dstack([SCENE[:, :400], np.full((300, 400), 255, np.uint8)])
    holed[100:150, 50:100] = holed[100:160, 260:330] = 0
    panorama = ww.stitch([holed, SCENE[:, 240:]])
    assert not panorama.mask[102:148, 52:98].any()
    assert (~panorama.mask[2:-2, 2:-2]).sum() < 52 * 52
    assert np.percentile(abs(as_scene(panorama) - SCENE[:298, :638])[panorama.mask[:298, :638]], 99) < 8


@pytest.mark.parametrize("seed", range(5))
def test_the_crop_is_the_largest_full_rectangle(seed):
    full = np.random.default_rng(seed).random((9, 13)) < 0.8
    pixels = np.random.default_rng(seed).integers(1, 256, (9, 13, 4), np.uint8) * full[..., None]
    spans = [list(combinations_with_replacement(range(side), 2)) for side in full.shape]
    parts = (full[a : b + 1, c : d + 1] for a, b in spans[0] for c, d in spans[1])
    box = full_box(pixels, False)
    expected = pixels[box.top : box.bottom, box.left : box.right].copy()
    assert expected.all()
    assert np.prod(box.shape) == max(part.size for part in parts if part.all())
    np.testing.assert_array_equal(cropped(pixels, box), expected)


@pytest.mark.parametrize(("room", "decodings"), [(1e9, 3), (0, 6)])
def test_photos_are_decoded_again_only_for_lack_of_room(room, decodings, monkeypatch):
    photos, loads = [read(SCENE[:50, : 60 + number], False) for number in range(3)], []
    monkeypatch.setattr(decoding, "decoded", lambda *given: loads.append(given) or decoded(*given))
    order = [0, 1, 2, 0, 1, 2]
    assert [
        picture.size[0] - 60 for picture in decoding.decode_on_demand(photos, [1] * 3, order, room)
    ] == order
    assert len(loads) == decodings
