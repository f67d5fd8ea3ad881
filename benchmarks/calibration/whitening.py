"""Fit the whitening of `whatwhere.neural.cells`:  python -m calibration.whitening DATA

It uses no labels, and only pictures whose licences allow it: those that `contradiction` trains on. Raise
`EMBEDDING_VERSION` afterwards, so that catalogs embed their pictures again.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from calibration.prints import natural_photos, new_design
from calibration.scenes import BACKGROUND_PHOTOS, OBJECT_PHOTOS, sample_photo
from whatwhere.neural import cells, dino_features


def crops(data):
    random = np.random.default_rng(0)
    files = (
        2 * natural_photos(data)
        + sorted((data / "grocery/queries").iterdir())[::2]
        + sorted((data / "cards/queries").iterdir())[::6]
    )
    pictures = [Image.open(file).convert("RGB") for file in files] + 2 * [
        *map(sample_photo, OBJECT_PHOTOS + BACKGROUND_PHOTOS)
    ]
    for picture in 2 * (
        pictures + [new_design(random, kind).drawn() for kind in ["pack", "cover", "mark", "scene"] * 15]
    ):
        side = min(picture.size) * random.uniform(0.25, 1)
        x, y = random.uniform(0, np.subtract(picture.size, side))
        yield picture.resize((256, 256), Image.Resampling.BICUBIC, (x, y, x + side, y + side))


def whitening(features, size, power):
    """The matrix above its offset. A `power` under a half leaves strong directions some of their lead."""
    mean, deviation = features.mean(axis=0), features.std(axis=0)
    variances, directions = np.linalg.eigh(np.cov(((features - mean) / deviation).T))
    matrix = (directions / variances.clip(1e-9) ** power)[:, : -size - 1 : -1] / deviation[:, None]
    return np.vstack([matrix, -mean @ matrix]).astype(np.float16)


if __name__ == "__main__":
    light, dino = [], []
    for crop in crops(Path(sys.argv[1])):
        light += [*cells.joined_light_features(np.asarray(crop))[1:-1, 1:-1]]
        small = np.asarray(crop.resize((126, 126), Image.Resampling.BICUBIC))
        dino.append(dino_features(small[None], layers=(cells.DINO_LAYER,))[0][0, 1:])
    np.savez(
        Path(cells.__file__).with_name("whitening.npz"),
        light=whitening(np.concatenate(light), cells.LIGHT_SIZE, 0.4),
        dino=whitening(np.concatenate(dino), cells.DINO_SIZE, 0.5),
    )
