import numpy as np
import pytest
from panoramas import angle_error, flat, samples, scenery, similarity_error, turned
from pictures import encoded, project, textured
from PIL import Image

import whatwhere as ww
from whatwhere.image import load
from whatwhere.stitching.cameras.initialisation import estimate_cameras
from whatwhere.stitching.cameras.rotation_model import RotationModel, focal_lengths
from whatwhere.stitching.explanation import PairVerdicts
from whatwhere.stitching.graph import pair_selection, pair_verification
from whatwhere.stitching.inputs import read


def stitched(shots, **options):
    return ww.stitch([shot.pixels for shot in shots], **options)


def shaky(yaws, pitches, **options):
    random = np.random.default_rng(0)
    return [
        turned(*random.normal([yaw, pitch, 0], [2, 2, 1]), **options) for pitch in pitches for yaw in yaws
    ]


@pytest.mark.parametrize(
    ("yaws", "pitches", "projection", "closed"),
    [
        ((0, 15), [0], "plane", False),
        (range(0, 140, 35), [12], "cylinder", False),
        (range(0, 290, 40), [0], "cylinder", False),
        (range(0, 360, 40), [-8], "cylinder", True),
        ((0, 35, 70), (-30, 0, 30), "sphere", False),
    ],
)
def test_a_rotating_camera_is_recovered_and_levelled(yaws, pitches, projection, closed):
    shots = shaky(yaws, pitches, distortion=-0.05)
    panorama = stitched(shots)
    assert (panorama.model, panorama.projection, panorama.closed) == ("rotation", projection, closed)
    assert angle_error(panorama, shots) < (0.05 if closed else 0.8)
    for camera in panorama.cameras:
        assert camera.focal_length == pytest.approx(280, rel=0.01)
        assert camera.distortion == pytest.approx(-0.05, abs=0.005)
    if projection != "plane":
        places, found = map(np.concatenate, zip(*samples(panorama, shots), strict=True))
        assert found[abs(places[:, 1] - 400) < 2, 1].std() < 3  # the horizon


def test_a_whole_sphere_has_no_hole():
    sides = [
        turned(yaw, pitch, focal=130, size=(320, 320)) for yaw in range(0, 360, 60) for pitch in (-20, 20)
    ]
    panorama = stitched(sides + [turned(0, pitch, focal=130, size=(320, 320)) for pitch in (-90, 90)])
    height, width = panorama.mask.shape
    assert panorama.closed
    assert panorama.mask.all()
    assert width == pytest.approx(2 * height, abs=2)


def test_sizes_zooms_and_orientations_may_be_mixed():
    shots = [turned(0), turned(25, 0, 90), turned(50, size=(240, 320)), turned(75, focal=400)]
    panorama = stitched(shots)
    assert [camera.focal_length for camera in panorama.cameras] == pytest.approx([280] * 3 + [400], rel=0.01)
    assert panorama.cameras[0].rotation[1, 1] > 0.999


def test_scans_make_a_true_copy():
    shots = [flat(x, y, (x + y) % 7 - 3) for x in (40, 270, 500) for y in (40, 210)] + [flat(700, 100, 180)]
    panorama = stitched(shots)
    assert (panorama.model, panorama.projection) == ("flat", "plane")
    assert similarity_error(panorama, shots) < 0.2
    camera, points = panorama.cameras[0], np.array([[100.0, 80], [200, 150]])
    np.testing.assert_allclose(project(camera.transform, points), camera.to_panorama(points), atol=0.1)


@pytest.mark.parametrize("slant", [0, 12])
def test_a_camera_that_moves_sideways_gives_no_trapezoid(slant):
    random, slanted = np.random.default_rng(0), slant * np.array([[0, -1], [0, 1], [0, -1], [0, 1]])
    shots = [flat(x, 300, nudges=slanted + random.normal(0, 4, (4, 2))) for x in range(30, 1250, 190)]
    panorama = stitched(shots)
    heights = panorama.mask.sum(axis=0)
    assert (panorama.model, len(panorama.used)) == ("flat", 7)
    assert heights[150] == pytest.approx(heights[-150], rel=0.1)


def test_a_loop_closes_across_a_wide_gap(data):
    """Alone, these overlaps suggest a focal length that leaves the ends some 40 degrees apart.

    The bottom third of the photos is left out. It shows near ground, whose parallax no rotation can follow.
    """
    panorama = ww.stitch(data / "panoramas" / "CMU1", scale=0.1)
    photos, cameras, width = panorama.used, panorama.cameras, panorama.image.shape[1]
    for number in range(len(photos)):
        pair = ww.align(photos[number - 1], photos[number])
        gaps = cameras[number - 1].to_panorama(pair.points_a) - cameras[number].to_panorama(pair.points_b)
        gaps = gaps[pair.points_a[:, 1] < 2 / 3 * cameras[number - 1].size[1]]
        assert np.median(np.hypot(*((gaps + width / 2) % width - width / 2).T)) < 0.4


@pytest.mark.parametrize("focal", [200, 450])
def test_the_initial_estimate_is_near_the_focal_length(focal):
    photos = [read(turned(yaw, focal=focal).pixels, True) for yaw in (0, 20)]
    cameras = RotationModel(photos).initial_cameras(
        pair_selection.MatchGraph(photos, PairVerdicts(photos, range(len(photos)))).pairs
    )
    assert focal_lengths(cameras) * 200 == pytest.approx(focal, rel=0.1)


def test_a_false_pair_is_dropped():
    photos = [read(shot.pixels, True) for shot in shaky((0, 20, 40, 60), [0])]
    true = pair_selection.MatchGraph(photos, PairVerdicts(photos, range(len(photos)))).pairs
    false = true[0]._replace(a=0, b=3, points=true[0].points[:30], weights=true[0].weights[:30], strength=9)
    estimate = estimate_cameras(photos, [each for each in true if each[:2] != (0, 3)] + [false], "rotation")
    ahead = estimate.cameras.to_scene[..., 2]
    assert (0, 3) not in [each[:2] for each in estimate.pairs]
    assert np.degrees(np.arctan2(ahead[:, 0], ahead[:, 2])) @ [-1, 0, 0, 1] == pytest.approx(60, abs=6)


def test_many_photos_are_not_all_compared(monkeypatch):
    compared = []
    monkeypatch.setattr(
        pair_selection,
        "verify_pair",
        lambda *pair: compared.append(pair) or pair_verification.verify_pair(*pair),
    )
    parts = [scenery()[y : y + 200, x : x + 240] for x in range(0, 1300, 160) for y in (0, 130, 260)]
    assert len(ww.stitch(parts).used) == 27
    assert len(compared) < 5 * 27


def test_faint_detail_gets_a_closer_look():
    scene = scenery()[:300, :760].copy()
    scene[:, 300:460] = scene[:, 300:460] * 0.07 + 100
    assert ww.stitch([scene[:, :450], scene[:, 310:]]).image.shape[1] == pytest.approx(760, abs=3)


def test_exif_tells_a_long_lens_from_a_flat_scene():
    exif, scene = Image.Exif(), scenery()
    exif.get_ifd(0x8769)[0xA405] = 400
    files = [encoded(scene[:240, x : x + 320], "JPEG", quality=95, exif=exif) for x in (0, 180)]
    panorama = ww.stitch(files, model="rotation")
    assert panorama.cameras[0].focal_length > 0.8 * 400 * 400 / 43.3


@pytest.mark.parametrize("height", [70, 200])
def test_a_shared_stamp_links_nothing(height):
    photos = [textured(1), textured(2)]
    for photo in photos:
        photo[-height:, 180:] = textured(3, 140, height)
    with pytest.raises(ww.ImageError, match="no two of these photos overlap"):
        ww.stitch(photos)


@pytest.mark.parametrize("name", ["landmark000", "landmark088", "qsd1_w4_00001"])
def test_a_nearly_symmetric_photo_is_not_joined_to_its_mirror_image(data, name):
    photo = load(next(data.glob(f"*/*/{name}.jpg")), colour=True, max_side=800).pixels
    with pytest.raises(ww.ImageError, match="no two of these photos overlap") as refusal:
        ww.stitch([photo, photo[:, ::-1]])
    assert "mirror image" in str(refusal.value.__notes__)


@pytest.mark.parametrize("seed", range(3))
def test_a_tiled_motif_is_never_placed_one_tile_off(seed):
    wall, random = np.tile(textured(seed, 70, 60), (5, 9, 1)), np.random.default_rng(seed)
    photos = [
        (wall[:280, x : x + 380] + random.normal(0, 4, (280, 380, 3))).clip(0, 255) / 255 for x in (0, 165)
    ]
    with pytest.raises(ww.ImageError, match="repetitive"):
        ww.stitch(photos)


@pytest.mark.parametrize(
    ("name", "model", "closed"),
    [
        ("weir", "rotation", False),
        ("budapest", "flat", False),
        ("exposure_error", "rotation", False),
        ("CMU1", "rotation", True),
    ],
)
def test_real_photos(data, name, model, closed):
    panorama = ww.stitch(data / "panoramas" / name)
    assert [path.name for path in panorama.left_out] == ["weir_noise.jpg"] * (name == "weir")
    assert (panorama.model, panorama.closed) == (model, closed)
