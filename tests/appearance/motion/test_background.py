import numpy as np
import pytest
from pictures import textured
from scipy import ndimage

from whatwhere.appearance.motion.background import Background, denoise_mask
from whatwhere.appearance.shape.connected_components import regions_of
from whatwhere.errors import ArgumentError, ImageError

SCENE = textured(0, 101, 67) // 2 + 70


def noisy(frame, seed):
    return (frame + np.random.default_rng(seed).normal(0, 2, frame.shape)).clip(0, 255).astype(np.uint8)


def learned(**options):
    background = Background(**options)
    for number in range(40):
        assert not background.update(noisy(SCENE, number)).mask.any()
    return background


@pytest.mark.parametrize("shadows", [None, True, False])
def test_objects_are_told_from_shadows(shadows):
    frame = SCENE.astype(float)
    frame[10:30, 20:50] = 255, 0, 0
    frame[40:55, 60:80] *= 0.7
    background = learned(shadows=shadows)
    found = background.update(noisy(frame, 99))
    shadows = shadows is not False
    boxes = [(19.5, 9.5, 49.5, 29.5), (59.5, 39.5, 79.5, 54.5)]
    assert [region.box for region in found.regions] == boxes[: 1 if shadows else 2]
    assert found.shadows[40:55, 60:80].mean() == pytest.approx(float(shadows), abs=0.03)
    np.testing.assert_allclose(background.picture().astype(int), SCENE, atol=4)


@pytest.mark.parametrize("channels", [1, 3])
def test_in_grey_video_a_darker_object_is_no_shadow(channels):
    scene, background = SCENE[..., 1:2].astype(float), Background()
    for number in range(40):
        background.update(noisy(scene, number).repeat(channels, axis=2))
    scene[40:55, 60:80] *= 0.7
    (found,) = background.update(noisy(scene, 99).repeat(channels, axis=2)).regions
    assert found.box == (59.5, 39.5, 79.5, 54.5)


def test_what_stays_joins_the_background():
    background, frame = learned(history=80), SCENE.copy()
    frame[10:30, 20:50] = 255, 0, 0
    moving = [background.update(noisy(frame, number)).mask.any() for number in range(40)]
    assert all(moving[:7])
    assert not any(moving[30:])


def test_a_blinking_light_is_background_in_both_colours():
    background, lit = Background(), SCENE.copy()
    lit[10:30, 20:50] = 0, 255, 0
    moving = [background.update(noisy((SCENE, lit)[number % 2], number)).mask.any() for number in range(30)]
    assert not any(moving[10:])


@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (5000, 3)])
def test_slivers_and_a_change_of_size(shape):
    background = Background(min_area=1)
    with pytest.raises(ArgumentError):
        background.picture()
    assert not any(background.update(np.zeros(shape)).regions for _ in range(9))
    with pytest.raises(ImageError, match="7 x 5"):
        background.update(np.zeros((5, 7)))
    assert background.update(np.ones(shape)).mask.all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (70, 1), (45, 32), (60, 131)])
@pytest.mark.parametrize("density", [0.1, 0.4, 0.9])
def test_tidying_and_regions_match_scipy(shape, density):
    mask = np.random.default_rng(0).random(shape) < density
    voted = ndimage.median_filter(mask, 3, mode="nearest")
    np.testing.assert_array_equal(denoise_mask(mask), ndimage.grey_closing(voted, 5, mode="nearest"))

    labels, _ = ndimage.label(mask, np.ones((3, 3)))
    areas = np.bincount(labels.ravel())
    boxes = [[x.start, y.start, x.stop, y.stop] for y, x in ndimage.find_objects(labels)]
    bounds, sizes = regions_of(mask, 3)
    assert bounds.tolist() == [box for box, area in zip(boxes, areas[1:], strict=True) if area >= 3]
    assert sizes.tolist() == [area for area in areas[1:] if area >= 3]
    np.testing.assert_array_equal(mask, (labels > 0) & (areas[labels] >= 3))
