import pytest
from PIL import Image

from whatwhere.image.resample.thumbnails import thumbnail


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((30, 20), (30, 20)),
        ((400, 100), (200, 50)),
        ((300, 400), (75, 100)),
        ((5000, 3), (200, 1)),
        ((1, 900), (1, 100)),
    ],
)
def test_it_fits_and_keeps_a_pixel(size, expected):
    assert thumbnail(Image.new("L", size), (200, 100), Image.Resampling.BOX).size == expected
