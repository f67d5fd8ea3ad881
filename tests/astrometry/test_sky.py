import numpy as np
import pytest
from pictures import encoded
from PIL import Image
from skies import View, random_stars, separation

import whatwhere as ww
from whatwhere.astrometry.star_detection import find_stars

STARS = random_stars(9000)
VIEW = View(83.0, -5.0, 200.0, 20.0, (500, 400))


@pytest.fixture(scope="module")
def sky():
    return ww.Sky(STARS)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("view", [View(0, 10, 30, 10), View(200, 89.5, 300, 25), View(359.9, -60, 123, 65)])
def test_the_pointing_of_a_photo(sky, view, mirrored):
    found = sky.locate(view.photo(STARS, foreground=0.2)[:, :: -1 if mirrored else 1])
    assert view.miss(found) < view.fov / 8000  # a tenth of a pixel
    assert found.mirrored == mirrored and found.error < 0.5
    assert (found.up_angle_deg, found.fov_deg) == pytest.approx((view.up, view.fov), abs=0.2)
    assert separation(found.to_sky(found.points).T, found.stars[:, :2].T).max() < view.fov / 500
    assert np.isnan(found.to_pixels([(view.ra + 180, -view.dec)])).all()


@pytest.mark.parametrize("view", [View(0, 90, 0, 30), View(9, -90, 77, 95), View(50, 20, 5, 60, barrel=0.04)])
def test_points_with_some_missing_some_false_and_in_rough_order(sky, view):
    random = np.random.default_rng(0)
    points, magnitudes = (column[:90] for column in view.stars(STARS))
    points[::4] = random.uniform(0, view.size, points[::4].shape)
    points = points[np.argsort(magnitudes + random.normal(0, 0.5, 90))] + random.normal(0, 0.2, (90, 2))
    found = sky.locate(points, view.size)
    assert view.miss(found) < 0.02 and len(found.stars) > 55


def test_indexing_reports_progress():
    told = []
    ww.Sky(STARS[:50], progress=lambda *step: told.append(step))
    assert told == [(0, 2), (1, 2), (2, 2)]


def test_a_deep_list_gives_a_narrow_field():
    stars, view = random_stars(120_000), View(300, 40, 10, 4)
    assert view.miss(ww.Sky(stars).locate(view.photo(stars))) < 0.001


def test_random_and_degenerate_points_are_no_match(sky):
    random = np.random.default_rng(0)
    scatters = [random.uniform(0, 400, (count, 2)) for count in (0, 3, 7, 12, 60)]
    for points in *scatters, np.ones((9, 2)), np.linspace((0, 0), (300, 200), 9):
        assert sky.locate(points, (400, 400)) is None
    assert ww.Sky(STARS[:2]).locate(scatters[3], (400, 400)) is None


@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (3, 5000), (15, 15), (32, 32)])
def test_blank_and_tiny_photos_are_no_match(sky, shape):
    for photo in np.full(shape, 900, np.uint16), np.full(shape, np.nan), np.ones(shape, bool):
        assert sky.locate(photo) is None
        assert ww.draw_sky(photo, None).mode == "RGB"


def test_stars_fainter_than_a_step_of_eight_bits_are_found_in_any_form(sky):
    photo = VIEW.photo(STARS, noise=2).clip(0, 330) + np.uint16(20000)
    photo[0, 0] = 65535
    turned = Image.Exif()
    turned[0x0112] = 6
    forms = (
        photo,
        photo / 65535,
        encoded(photo),
        encoded(photo, "TIFF"),
        encoded(np.rot90(photo), exif=turned),
    )
    for form in forms:
        found = sky.locate(form)
        assert VIEW.miss(found) < 0.01 and found.up_angle_deg == pytest.approx(VIEW.up, abs=0.1)


def test_a_large_jpeg(sky):
    view = VIEW._replace(size=(1801, 1203))
    grey = (view.photo(STARS, blur=2, hot=0) / 16).clip(0, 255).astype(np.uint8)
    assert view.miss(sky.locate(encoded(np.dstack([grey] * 3), "JPEG"))) < 0.002


def test_hot_pixels_come_after_the_stars():
    points, _ = find_stars(VIEW.photo(STARS, hot=150))
    distances = np.linalg.norm(points[:20, None] - VIEW.stars(STARS)[0], axis=2).min(axis=1)
    assert (distances < 0.2).sum() >= 18


def test_bad_arguments_are_refused(sky):
    for call in lambda: sky.locate(np.ones((9, 2))), lambda: ww.Sky([[1, 2]]), lambda: ww.Sky([[1, 95, 3]]):
        with pytest.raises(ww.ArgumentError):
            call()


def test_real_photos(data):
    sky = ww.Sky(data / "stars/stars.csv")
    for line in (data / "stars/truth.csv").read_text().split()[1:]:
        name, *truth = line.split(",")
        view, found = View(*map(float, truth)), sky.locate(data / "stars/images" / name)
        assert view.miss(found) < 0.005
        assert (found.up_angle_deg, found.fov_deg) == pytest.approx((view.up, view.fov), abs=0.02)
