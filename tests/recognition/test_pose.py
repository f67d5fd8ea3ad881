import json

import numpy as np
import pytest
from pictures import corners_of, encoded, place, project, textured
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

import whatwhere as ww
from whatwhere.cli.app import run
from whatwhere.geometry.multiview.pnp import planar_pnp
from whatwhere.image.camera import camera_matrix

COVER, BACKGROUND, WIDTH = textured(1), textured(2, 800, 600), 0.16
CAMERA = np.array([[800, 0, 399.5], [0, 800, 299.5], [0, 0, 1]])
TRANSLATION = np.array([0.03, -0.02, 0.45])


def view(rotation, camera=CAMERA):
    scene = BACKGROUND.copy()
    on_object = (corners_of(COVER) - (159.5, 119.5)) * WIDTH / 320
    place(scene, COVER, project(camera @ np.column_stack([rotation[:, :2], TRANSLATION]), on_object))
    return scene


def turned(*degrees):
    return Rotation.from_rotvec(degrees, degrees=True).as_matrix()


def assert_near(pose, rotation):
    assert Rotation.from_matrix(pose.rotation @ rotation.T).magnitude() < np.radians(1)
    assert np.linalg.norm(pose.translation - TRANSLATION) < 0.01 * np.linalg.norm(TRANSLATION)


def with_exif(pixels, orientation=1, **tags):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in tags.items()})
    return encoded(pixels, "JPEG", exif=exif, quality=90)


@pytest.fixture
def catalog():
    catalog = ww.Catalog()
    catalog.add(COVER, label="cover")
    return catalog


@pytest.mark.parametrize("degrees", [(0, 0, 0), (35, 0, 0), (-35, 0, 0), (0, 55, 0), (20, -30, 140)])
def test_pose_is_true(catalog, degrees):
    (found,) = catalog.find(view(turned(*degrees)), camera=800, width=WIDTH)
    assert_near(found.pose, turned(*degrees))
    np.testing.assert_allclose(found.pose.project([-0.08, -0.06, 0]), found.corners[0], atol=3)


def test_all_intrinsics_as_numbers_or_matrix(catalog):
    camera = np.array([[900, 0, 350], [0, 820, 330], [0, 0, 1]])
    for given in camera, (900, 820, 350, 330):
        (found,) = catalog.find(view(turned(20, 10, 5), camera), camera=given, width=WIDTH)
        assert_near(found.pose, turned(20, 10, 5))


def test_turned_exif_photo_and_stored_width_of_an_object_with_two_views(catalog):
    catalog.add(textured(3, 200, 300), label="cover", metadata={"width": WIDTH})
    stored = np.rot90(view(turned(25, 15, 0)))
    (found,) = catalog.find(with_exif(stored, 6, FocalLength=8, FocalPlaneXResolution=2540), pose=True)
    assert_near(found.pose, turned(25, 15, 0))


@pytest.mark.parametrize("size", [(600, 400), (200, 300)])
@pytest.mark.parametrize(
    "tags",
    [
        {"FocalLengthIn35mmFilm": 54},
        {
            "FocalLength": 9,
            "FocalPlaneXResolution": 5000,
            "FocalPlaneResolutionUnit": 3,
            "ExifImageWidth": 3000,
        },
        {"FocalLengthIn35mmFilm": 54, "ExifImageWidth": 3016, "ExifImageHeight": 2000},
    ],
)
def test_exif_of_a_resized_photo(tags, size):
    photo = with_exif(np.zeros(size[::-1], np.uint8), **tags)
    assert camera_matrix("exif", photo, size)[0, 0] == pytest.approx(1.5 * max(size))


def test_exif_of_a_cropped_photo_is_refused():
    tags = {"FocalLengthIn35mmFilm": 54, "ExifImageWidth": 3000, "ExifImageHeight": 2000}
    with pytest.raises(ww.ImageError, match="cropped from 3000 x 2000"):
        camera_matrix("exif", with_exif(np.zeros((400, 500), np.uint8), **tags), (500, 400))


@pytest.mark.parametrize(
    "photo", [COVER, encoded(COVER), with_exif(COVER, FocalLength=8, FocalLengthIn35mmFilm=0)], ids=range(3)
)
def test_missing_exif_is_named(catalog, photo):
    with pytest.raises(ww.ImageError, match="no EXIF tells the focal length"):
        catalog.find(photo, width=WIDTH)


@pytest.mark.parametrize(
    "options", [{"camera": 0}, {"camera": "phone"}, {"camera": (1, 2)}, {"width": -1}, {"width": np.nan}]
)
def test_nonsense_is_refused(catalog, options):
    with pytest.raises(ww.ArgumentError):
        catalog.find(COVER, **options)


def test_no_pose_unless_asked_and_of_known_width(catalog):
    assert "pose" not in catalog.find(COVER)[0].to_json()
    with pytest.warns(ww.WhatwhereWarning, match="cover: no pose without its real width"):
        assert catalog.find(COVER, camera=800)[0].pose is None


@pytest.mark.parametrize(("distance", "is_ambiguous"), [(3, False), (60, True)])
def test_the_opposite_tilt_is_ruled_out_or_reported(distance, is_ambiguous):
    random = np.random.default_rng(0)
    camera = np.diag([100.0 * distance, 100.0 * distance, 1])
    true, opposite = (camera @ np.column_stack([turned(x, 0, 0)[:, :2], (0, 0, distance)]) for x in (30, -30))
    on_object = random.uniform(-0.5, 0.5, (60, 2))
    in_photo = project(true, on_object) + random.normal(0, 0.6, (60, 2))
    pose = planar_pnp(on_object, in_photo, opposite, camera, 1, 0.6)
    assert (pose.alternative is not None) == is_ambiguous
    assert any(
        np.allclose(each.rotation, turned(30, 0, 0), atol=0.05) for each in (pose, pose.alternative or pose)
    )


def test_command_prints_and_draws_the_pose(tmp_path, capsys):
    for name, pixels in ("cover.png", COVER), ("photo.png", view(turned(0, 30, 0))):
        Image.fromarray(pixels).save(tmp_path / name)
    command = ["find", f"{tmp_path}/cover.png", f"{tmp_path}/photo.png", "--camera=800", "--width=0.16"]
    assert run([*command, "--json", f"--draw={tmp_path}/drawn"]) == 0
    record = json.loads(capsys.readouterr().out)
    np.testing.assert_allclose(record["detections"][0]["pose"]["translation"], TRANSLATION, atol=0.002)
    x, y = project(CAMERA, [np.add(TRANSLATION[:2], (0, 0.04)) / TRANSLATION[2]])[0].round()
    np.testing.assert_allclose(Image.open(record["drawing"]).getpixel((x, y)), (40, 230, 70), atol=50)
    assert run(command) == 0
    assert "tilt" in capsys.readouterr().out
