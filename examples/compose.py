"""Make the example pictures from photos that ship with scikit-image: python examples/compose.py"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from scipy.ndimage import gaussian_filter
from skimage import data, transform

HERE = Path(__file__).parent
SIZE = (2560, 1600)  # twice the result's, to anti-alias
OBJECTS = {
    "astronaut": data.astronaut(),
    "cat": data.chelsea(),
    "coffee": data.coffee(),
    "coins": data.coins(),
    "rocket": data.rocket(),
}
# From the bottom of the pile up: photo, centre and width on the table, and its turn in degrees.
PRINTS = [
    (data.camera(), (1430, 230), 520, -14),
    (OBJECTS["coffee"], (2060, 560), 860, 13),
    (OBJECTS["astronaut"], (520, 600), 740, -11),
    (OBJECTS["astronaut"], (2010, 1300), 500, 32),
    (OBJECTS["cat"], (1310, 1160), 900, -7),
]
TABLE_CORNERS = [(0, 0), (2560, 0), (2560, 1600), (0, 1600)]
TABLE_CORNERS_IN_VIEW = [(250, 130), (2330, 90), (2720, 1480), (-170, 1520)]


def table(random):
    """Oak planks: noise stretched along the grain."""
    height, width = 700, 900

    def noise(*sigma):
        values = gaussian_filter(random.normal(size=(3 * height, width)), sigma)
        return values / values.std()

    rows = np.arange(3 * height)[:, None]
    plank = rows // 300
    rings = np.sin(rows / 5 + 3.5 * noise(45, 110) + 40 * plank)
    shade = 1 + 0.035 * rings + 0.04 * noise(1, 25) + 0.03 * noise(0.7, 2) + 0.03 * noise(14, 150)
    shade *= random.uniform(0.88, 1.08, 8)[plank] * np.where(rows % 300 < 4, 0.5, 1)
    wood = Image.fromarray((shade[..., None] * (150, 108, 72)).clip(0, 255).astype(np.uint8))
    return wood.resize((3600, 2400), Image.Resampling.BICUBIC)


def on_table(picture, centre, width, degrees):
    """The view of `picture` lying on the table, transparent around it."""
    lay = (
        transform.SimilarityTransform(translation=np.divide(picture.size, -2))
        + transform.SimilarityTransform(scale=width / picture.width, rotation=np.radians(degrees))
        + transform.SimilarityTransform(translation=centre)
    )
    view = transform.ProjectiveTransform.from_estimate(TABLE_CORNERS, TABLE_CORNERS_IN_VIEW)
    backwards = np.linalg.inv(view.params @ lay.params)
    coefficients = (backwards / backwards[2, 2]).ravel()[:8].tolist()
    return picture.convert("RGBA").transform(
        SIZE, Image.Transform.PERSPECTIVE, coefficients, Image.Resampling.BICUBIC
    )


def compose():
    random = np.random.default_rng(0)
    scene = on_table(table(random), (1280, 700), 3900, 4).convert("RGB")
    for photo, *pose in PRINTS:
        picture = Image.fromarray(photo).convert("RGB")
        layer = on_table(ImageOps.expand(picture, picture.width // 24, (250, 248, 242)), *pose)
        shadow = layer.getchannel("A").filter(ImageFilter.GaussianBlur(13)).point(lambda alpha: 0.6 * alpha)
        scene.paste((20, 12, 6), (7, 13), shadow)
        scene.paste(layer, mask=layer)

    pixels = np.asarray(scene.reduce(2))
    y, x = np.indices(pixels.shape[:2]) / pixels.shape[1]
    lamp = 1.06 - 0.55 * ((x - 0.42) ** 2 + (y - 0.3) ** 2)
    lit = pixels * lamp[..., None] * (1, 0.985, 0.95) + random.normal(4, 1.2, pixels.shape)
    return Image.fromarray(lit.clip(0, 255).astype(np.uint8))


if __name__ == "__main__":
    for name, photo in OBJECTS.items():
        Image.fromarray(photo).save(HERE / "objects" / f"{name}.jpg", quality=85, optimize=True)
    compose().save(HERE / "photo.jpg", quality=86, optimize=True)
