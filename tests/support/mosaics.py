"""Made-up microscope tiles and scrolled screenshots, with their true places."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage


def tiles(
    seed, nuclei=12, overlap=0.15, *, side=320, shape=(3, 3), jitter=0, snake=False, peak=2500, flaws=False
):
    """16-bit tiles with about so many `nuclei` each. `flaws` are vignetting, dust and hot pixels."""
    random, (rows, columns) = np.random.default_rng(seed), shape
    field, (y, x) = np.zeros((rows * side + 40, columns * side + 40)), np.mgrid[-14:15, -14:15]
    for top, left in random.integers(0, np.subtract(field.shape, 29), (rows * columns * nuclei, 2)):
        turn, long, short = random.uniform((0, 6, 4), (np.pi, 10, 6))
        radius = np.hypot(
            (x * np.cos(turn) + y * np.sin(turn)) / long, (y * np.cos(turn) - x * np.sin(turn)) / short
        )
        field[top : top + 29, left : left + 29] += (
            peak * random.uniform(0.4, 1) / (1 + np.exp((radius - 1) * 8))
        )
    field = 200 + field * (1 + ndimage.gaussian_filter(random.normal(0, 0.7, field.shape), 1.5)).clip(0)
    cells = [
        (columns - 1 - at if snake and row % 2 else at, row) for row in range(rows) for at in range(columns)
    ]
    places = np.rint(np.array(cells) * side * (1 - overlap)).astype(int) + 20
    places += random.integers(-jitter, jitter + 1, places.shape)
    gain, hot = np.ones((side, side)), np.zeros((side, side))
    if flaws:
        y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
        gain = (1 - 0.15 * (x * x + y * y)) * np.where(np.hypot(x - 0.3, y + 0.2) < 0.05, 0.3, 1)
        hot[tuple(random.integers(0, side, (2, 25)))] = peak
    views = (field[top : top + side, left : left + side] * gain + hot for left, top in places)
    return [random.poisson(view).astype(np.uint16) for view in views], places


def _write(pen, random, box, step, colour):
    for y in range(box[1], box[3] - step + 1, step):
        words = (
            "".join(random.choice(list("aeionrstlkgw"), random.integers(2, 8))) for _ in range(box[2] // 45)
        )
        pen.text((box[0], y), " ".join(words), colour, ImageFont.load_default(14))


def screenshots(seed, tops, header=50, footer=40, *, side_bar=0, button=False):
    """Screens of 360 x 480 scrolled to `tops`, and the one long screenshot that they should give."""
    random, page = np.random.default_rng(seed), Image.new("RGB", (360, max(tops) + 480), "white")
    _write(ImageDraw.Draw(page), random, (side_bar + 12, 4, 340 - side_bar, page.height), 21, "black")

    def framed(part):
        pen, bottom = ImageDraw.Draw(part), part.height
        for box, ground, ink in (
            ((0, 0, side_bar, bottom), (220, 230, 220), "black"),
            ((0, 0, 360, header), (30, 70, 140), "white"),
            ((0, bottom - footer, 360, bottom), (225, 225, 225), "black"),
        ):
            if box[2] > box[0] and box[3] > box[1]:
                part.paste(ground, box)
                _write(
                    pen,
                    np.random.default_rng(ground),
                    (4, box[1] + 4, box[2], min(box[3], box[1] + 200)),
                    18,
                    ink,
                )
        if button:
            pen.ellipse((290, bottom - footer - 60, 336, bottom - footer - 14), (200, 30, 90))
        return np.asarray(part)

    return [framed(page.crop((0, top, 360, top + 480))) for top in tops], framed(page)


def worst_error(panorama, pictures, places):
    """The farthest that a corner of a used picture lies from its true place, free of a shift."""
    truth = {id(picture): place for picture, place in zip(pictures, places, strict=True)}
    offsets = np.vstack(
        [
            camera.to_panorama(corners := np.array([(0, 0), camera.size])) - corners - truth[id(picture)]
            for picture, camera in zip(panorama.used, panorama.cameras, strict=True)
        ]
    )
    return np.hypot(*(offsets - np.median(offsets, axis=0)).T).max()
