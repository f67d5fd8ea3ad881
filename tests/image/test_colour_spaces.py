import cv2
import numpy as np
import pytest
from skimage import color

from whatwhere.errors import ArgumentError
from whatwhere.image.colour_spaces import RANGES, colour_levels, colour_planes

LEVELS = [0, 1, 5, 11, 40, 77, 128, 129, 200, 254, 255]
RGB = np.uint8(np.meshgrid(LEVELS, LEVELS, LEVELS)).reshape(3, 11, -1).transpose(1, 2, 0)


def chromaticity(rgb):
    total = rgb.sum(axis=2, keepdims=True)
    return np.dstack([np.where(total, rgb[..., :2] / np.maximum(total, 1), 1 / 3), total / 3])


REFERENCES = {
    "rgb": lambda rgb: rgb,
    "hsv": lambda rgb: color.rgb2hsv(rgb) * (2 * np.pi, 1, 1),
    "lab": color.rgb2lab,
    "luv": color.rgb2luv,
    "ycbcr": lambda rgb: (
        cv2.cvtColor(np.float32(rgb), cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]] + (0, 127.5, 127.5)
    ),
    "opponent": lambda rgb: rgb @ np.array([[1, -1, 1], [-1, -1, 1], [0, 2, 1]]),
    "rg": chromaticity,
}


@pytest.mark.parametrize("space", RANGES)
def test_conversions_agree_with_references_up_to_the_corners_of_the_cube(space):
    low, high = np.transpose(RANGES[space])
    expected = (REFERENCES[space](RGB) - low) / (high - low)
    np.testing.assert_allclose(
        (colour_planes(RGB, space).transpose(1, 2, 0) - low) / (high - low), expected, atol=4e-4
    )
    np.testing.assert_allclose(colour_levels(RGB, space).transpose(1, 2, 0), expected * 255, atol=0.6)


def test_an_unknown_space_is_refused():
    with pytest.raises(ArgumentError, match="cmyk"):
        colour_planes(RGB, "cmyk")
