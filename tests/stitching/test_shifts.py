import numpy as np
import pytest
from mosaics import screenshots, tiles, worst_error
from panoramas import scenery, turned
from pictures import encoded, textured
from PIL import Image, ImageDraw, ImageFont

import whatwhere as ww
from whatwhere.image.io.stored import load_16_bits
from whatwhere.stitching.shifts import frames
from whatwhere.stitching.shifts.correlation import likely_shifts


@pytest.mark.parametrize(
    ("tops", "options"),
    [
        ((620, 0, 700, 300), {}),
        ((0, 330), {}),
        ((0, 25), {}),
        ((0, 250, 500), {"side_bar": 70}),
        ((0, 250, 500), {"button": True}),
        ((0, 200, 420), {"header": 0, "footer": 0}),
    ],
)
def test_scrolled_screens_give_the_page_exactly(tops, options):
    shots, page = screenshots(11, tops, **options)
    np.testing.assert_array_equal(ww.stitch(shots).image, page)


def test_compressed_screens_with_a_clock_give_the_page():
    shots, page = screenshots(12, (0, 310, 640))
    files = []
    for minute, shot in enumerate(map(Image.fromarray, shots)):
        ImageDraw.Draw(shot).text((320, 38), f"9:4{minute}", "white")
        files.append(encoded(np.asarray(shot), "JPEG"))
    assert abs(ww.stitch(files).image - page.astype(int)).mean() < 4


def test_large_screens_are_placed_at_full_size(monkeypatch):
    monkeypatch.setattr(frames, "_FINE_AREA", 50_000)
    shots, page = screenshots(13, (0, 301, 604))
    np.testing.assert_array_equal(ww.stitch(shots).image, page)


def test_screens_that_share_only_their_bars_are_refused():
    with pytest.raises(ww.ImageError, match="no two of these photos overlap") as refusal:
        ww.stitch(screenshots(14, (0, 450, 900))[0])
    assert any("picture 2: not placed" in note for note in refusal.value.__notes__)


def test_a_camera_that_did_not_move_gives_its_view():
    scene = scenery()[:240, :320]
    changed = scene.copy()
    changed[90:160, 100:160] = textured(3, 60, 70)
    assert ww.stitch([scene, changed]).image.shape[:2] == pytest.approx((240, 320), abs=1)


def test_a_date_stamp_gives_way_to_the_scene():
    def stamped(pixels):
        picture = Image.fromarray(pixels)
        for y in range(picture.height - 130, picture.height - 50, 26):
            ImageDraw.Draw(picture).text(
                (picture.width - 130, y),
                "'24 08 17",
                (255, 0, 255),
                ImageFont.load_default(24),
                stroke_width=1,
            )
        return np.asarray(picture)

    def ink(pixels):
        return np.count_nonzero((abs(pixels.astype(int) - (255, 0, 255)) < 50).all(axis=2))

    photos = [stamped(turned(yaw).pixels) for yaw in (0, 22, 44)]
    panorama = ww.stitch(photos)
    assert (panorama.model, len(panorama.used)) == ("rotation", 3)
    assert ink(panorama.image) < 1.5 * ink(photos[0])  # Nothing else shows what the last one's hides.


@pytest.mark.parametrize(
    "options",
    [{}, {"jitter": 4, "snake": True}, {"flaws": True}, {"nuclei": 6}, {"peak": 200}, {"shape": (2, 4)}],
)
def test_sparse_tiles_are_all_placed(options):
    pictures, places = tiles(21, **options)
    panorama = ww.stitch(pictures)
    assert not panorama.left_out
    assert worst_error(panorama, pictures, places) < 3


def test_tiles_need_no_order():
    pictures, places = tiles(22, 25)
    panorama = ww.stitch([pictures[at] for at in np.random.default_rng(0).permutation(9)])
    assert not panorama.left_out
    assert worst_error(panorama, pictures, places) < 1


def test_a_blank_tile_takes_its_place_in_the_grid(tmp_path):
    pictures, places = tiles(23, 20, shape=(3, 4))
    pictures[-1] = np.random.default_rng(0).poisson(200, pictures[-1].shape).astype(np.uint16)
    for top, left, picture in ((272, 0, pictures[7]), (0, 272, pictures[10]), (272, 272, pictures[6])):
        picture[top:, left:] = np.random.default_rng(top + left).poisson(200, picture[top:, left:].shape)
    for number, picture in enumerate(pictures, 1):
        Image.fromarray(picture).save(tmp_path / f"tile{number}.tif")
    panorama = ww.stitch(tmp_path)
    camera = panorama.cameras[panorama.used.index(tmp_path / "tile12.tif")]
    np.testing.assert_allclose(camera.to_panorama([[0, 0]])[0], places[-1] - places[0], atol=2)
    assert any("tile12.tif: joined by the grid's step alone" in line for line in panorama.explanation)


@pytest.mark.parametrize("seed", [24, 25])
def test_tiles_that_do_not_overlap_are_refused(seed):
    with pytest.raises(ww.ImageError, match="no two of these photos overlap"):
        ww.stitch(tiles(seed, overlap=0)[0])


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_16_bits_are_kept(channels, suffix, tmp_path):
    scene = scenery()[:200, :400, :channels] * np.uint16(12)
    scene += np.random.default_rng(0).integers(0, 12, scene.shape, np.uint16)
    scene[20:23, 20:23] = 60_000  # Alone, the two parts would be shown on different scales.
    panorama = ww.stitch([scene[:, :260], scene[:, 150:]], crop=True)
    np.testing.assert_array_equal(panorama.image16, scene.squeeze())
    panorama.save(tmp_path / f"out.{suffix}")
    np.testing.assert_array_equal(load_16_bits(tmp_path / f"out.{suffix}"), scene)
    saved = pytest.importorskip("cv2").imread(str(tmp_path / f"out.{suffix}"), -1)
    np.testing.assert_array_equal(np.atleast_3d(saved)[..., ::-1], scene)


def test_turned_16_bit_scans_are_resampled_and_evened_out():
    scene = Image.fromarray(scenery()[:300, :520, 1].astype(np.float32) * 200)
    other = scene.rotate(3, Image.Resampling.BICUBIC).crop((180, 20, 500, 280))
    panorama = ww.stitch(
        [np.asarray(scene)[:, :320].astype("u2"), (np.asarray(other).clip(0) * 0.7).astype("u2")],
        model="flat",
    )
    points = np.mgrid[20:480:5, 40:260:5].reshape(2, -1).T
    x, y = np.rint(panorama.cameras[0].to_panorama(points)).astype(int).T
    ratios = panorama.image16[y, x] / (np.asarray(scene)[points[:, 1], points[:, 0]] + 1)
    assert np.median(ratios[points[:, 0] < 170]) == pytest.approx(
        np.median(ratios[points[:, 0] > 330]), rel=0.06
    )


def test_masked_correlation_finds_the_shift_either_way():
    random = np.random.default_rng(0)
    scene = random.integers(-900, 900, (40, 50)).astype(np.int16)
    parts = scene[:30, :34], scene[7:, 12:]
    a, b = (
        frames.Level(part * valid, valid, 2, 0)
        for part in parts
        for valid in [random.random(part.shape) > 0.2]
    )
    assert likely_shifts(a, b, 1).tolist() == [[24, 14]]
    assert likely_shifts(b, a, 1).tolist() == [[-24, -14]]


def test_a_header_that_appears_on_scrolling_is_left_out():
    tops = 0, 300, 620
    shots, page = screenshots(15, tops, header=0)
    np.testing.assert_array_equal(ww.stitch([shots[0], *screenshots(15, tops)[0][1:]]).image, page)
