import numpy as np
import pytest
from pictures import textured
from PIL import ExifTags, Image


@pytest.fixture
def scenes(tmp_path):
    """A folder of six photos of one print, and its box in each. The second is upright only by its EXIF."""
    (folder := tmp_path / "photos").mkdir()
    boxes, rng = {}, np.random.default_rng(0)
    for number in range(6):
        pixels = rng.integers(120, 136, (240, 320, 3), dtype=np.uint8)
        x, y = 20 + 25 * number, 90 - 12 * number
        pixels[y : y + 100, x : x + 140] = textured(1, 140, 100)
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6 if number == 1 else 1
        stored = Image.fromarray(np.rot90(pixels) if number == 1 else pixels)
        stored.save(folder / f"{number}.jpg", quality=95, exif=exif)
        boxes[f"{number}.jpg"] = x, y, x + 140, y + 100
    return folder, boxes
