"""Plain shapes, and real photos with some of them painted in. Shares no code with whatwhere.

Everything comes in two halves. Half 0 is for development and calibration, and half 1 for the figures.
"""

import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness.rows import Setup
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont
from scipy.spatial import KDTree

SIDE = 640
_GLYPHS = "AGKR4&?☂★✈♞☎⚑➜♣☢⚓✂♫☯", "BFQSW5@§☘♜✚♠⚡☛✿⌘♀☾⚒❖"
_WORDS = ("ox", "Kiva", "TEK", "a+b"), ("Zu", "Orbo", "MAX", "g&p")


class Placed(NamedTuple):
    label: str
    points: np.ndarray  # (N, 2), spread over the shape, in its picture
    in_photo: np.ndarray


class Scene(NamedTuple):
    jpeg: bytes
    truth: list[Placed]


def silhouettes(setup: Setup, half: int, number: int = 1) -> dict[str, Image.Image]:
    """One shape of every other class of MPEG-7, white on black."""
    folders = sorted(path for path in setup.folder("mpeg7_shapes").iterdir() if path.is_dir())[half::2]
    return {each.name: Image.open(sorted(each.glob("*.png"))[number - 1]).convert("L") for each in folders}


def signs(half: int) -> dict[str, Image.Image]:
    """Letters, symbols, logos of several parts, and line drawings, white on black."""
    from matplotlib import get_data_path

    font = ImageFont.truetype(Path(get_data_path()) / "fonts" / "ttf" / "DejaVuSans-Bold.ttf", 260)
    shapes = {}
    for number, text in enumerate([*_GLYPHS[half], *_WORDS[half]]):
        canvas = Image.new("L", (1100, 500))
        ImageDraw.Draw(canvas).text((60, 60), text, 255, font)
        if number % 7 == 3:
            canvas = ImageChops.difference(
                canvas.filter(ImageFilter.BoxBlur(3)).point(lambda v: 255 * (v > 8)),
                canvas.filter(ImageFilter.BoxBlur(3)).point(lambda v: 255 * (v > 247)),
            )
        left, top, right, bottom = canvas.getbbox()
        shapes[text] = canvas.crop((left - 20, top - 20, right + 20, bottom + 20))
    return shapes


def backgrounds(setup: Setup, half: int) -> list[Path]:
    """As many landmarks, paintings and Corel photos. The halves show different subjects."""
    sets = [sorted((setup.folder(name) / "objects").glob("*.jpg")) for name in ("landmarks", "paintings")]
    sets.append(sorted((setup.folder("corel1000") / "test").rglob("*.jpg")))
    halves = [paths[len(paths) // 2 :] if half else paths[: len(paths) // 2] for paths in sets]
    return [paths[turn % len(paths)] for turn in range(max(map(len, halves))) for paths in halves]


def scenes(
    shapes: dict[str, Image.Image],
    photos: Sequence[Path],
    count: int,
    seed: int,
    hidden: float = 0.2,
    squares: bool = False,
) -> Iterator[Scene]:
    """A quarter of them show no shape, and the rest one or two, each with a share of its area `hidden`.

    What hides it is a disc, unless `squares` are asked for.
    """
    labels = list(shapes)
    for number in range(count):
        random = np.random.default_rng([seed, number])
        photo, other = (_photo(photos[at % len(photos)]) for at in (number, number + 7))
        truth, taken = [], np.zeros(photo.shape[:2], bool)
        for _ in range((0, 1, 2, 1)[number % 4]):
            label = labels[random.integers(len(labels))]
            if placed := _paint(photo, other, taken, shapes[label], hidden, squares, random):
                truth.append(Placed(label, *placed))
        blurred = Image.fromarray(photo.clip(0, 255).astype(np.uint8)).filter(
            ImageFilter.GaussianBlur(random.uniform(0.3, 1.3))
        )
        noisy = np.asarray(blurred) + random.standard_normal(photo.shape, np.float32) * random.uniform(1, 6)
        file = io.BytesIO()
        Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(
            file, "JPEG", quality=int(random.integers(60, 93))
        )
        yield Scene(file.getvalue(), truth)


def shows(placed: Placed, label: str, transform: np.ndarray) -> bool:
    """Whether an answer lays the right shape onto the painted one. A symmetric shape may be turned."""
    if label != placed.label:
        return False
    found, true = _mapped(transform, placed.points), placed.in_photo
    gap = max(KDTree(one).query(other)[0].mean() for one, other in ((found, true), (true, found)))
    return gap < 0.03 * np.ptp(true, axis=0).max()


def _photo(path: Path) -> np.ndarray:
    image = Image.open(path).convert("RGB")
    size = [round(side * SIDE / max(image.size)) for side in image.size]
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC), np.float32)


def _mapped(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def _turn(angle: float) -> np.ndarray:
    return np.array(
        [[math.cos(angle), -math.sin(angle), 0], [math.sin(angle), math.cos(angle), 0], [0, 0, 1]]
    )


def _pose(points: np.ndarray, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray | None:
    """From 70 to 300 pixels long, at any rotation, slanted by up to 30 degrees, and within the photo."""
    middle, radius = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0).max() / 2
    slant, size = random.uniform(0, math.radians(30)), 35 * (300 / 70) ** random.random()
    tilt = np.array([[math.cos(slant), 0, 0], [0, 1, 0], [math.sin(slant) * size / SIDE, 0, 1]])
    centring = np.array([[1, 0, -middle[0]], [0, 1, -middle[1]], [0, 0, radius]]) / radius
    matrix = (
        np.diag([size, size, 1]) @ _turn(random.uniform(0, 7)) @ tilt @ _turn(random.uniform(0, 7)) @ centring
    )
    mapped = _mapped(matrix, points)
    low, high = 6 - mapped.min(axis=0), np.array(shape[1::-1]) - 6 - mapped.max(axis=0)
    if (low > high).any():
        return None
    x, y = random.uniform(low, high)
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) @ matrix


def _paint(
    photo: np.ndarray,
    other: np.ndarray,
    taken: np.ndarray,
    shape: Image.Image,
    hidden: float,
    squares: bool,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray] | None:
    """Paint a shape in any colour under uneven light, and a patch of one colour or another photo over it."""
    points = np.argwhere(np.asarray(shape) > 127)[:, ::-1]
    points = points[random.choice(len(points), 600)]
    for _ in range(20):
        if (matrix := _pose(points, photo.shape, random)) is not None:
            in_photo = _mapped(matrix, points)
            (left, top), (right, bottom) = in_photo.min(axis=0).astype(int), in_photo.max(axis=0).astype(int)
            if not taken[top:bottom, left:right].any():
                break
    else:
        return None
    height, width = taken.shape
    back = (
        [[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]
        @ np.linalg.inv(matrix)
        @ [[0.5, 0, -0.5], [0, 0.5, -0.5], [0, 0, 1]]
    )
    layer = shape.transform(
        (2 * width, 2 * height),
        Image.Transform.PERSPECTIVE,
        (back / back[2, 2]).ravel()[:8].tolist(),
        Image.Resampling.BILINEAR,
    )
    alpha = np.asarray(layer.reduce(2), np.float32) / 255
    rows, columns = np.nonzero(alpha)
    extent = np.ptp(in_photo, axis=0).max()
    offsets = (np.column_stack([columns, rows]) - in_photo.mean(axis=0)) / extent
    cover = other[::-1][np.arange(height) % len(other)][:, np.arange(width) % other.shape[1]]
    light = (
        1
        + offsets @ random.normal(0, 0.15, 2)
        + random.uniform(0, 0.12) * (cover[rows, columns, 1] / 128 - 1)
    )
    photo[rows, columns] += alpha[rows, columns, None] * (
        random.uniform(0, 255, 3) * light[:, None] - photo[rows, columns]
    )

    angle = random.uniform(0, 7)
    way = np.array([math.cos(angle), math.sin(angle)])
    centre = in_photo[(in_photo @ way).argmax()]

    def distance(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        x, y = x - centre[0], y - centre[1]
        return np.maximum(abs(x), abs(y)) if squares else np.hypot(x, y)

    patch = distance(np.arange(width), np.arange(height)[:, None]) < np.quantile(
        distance(*in_photo.T), hidden
    )
    photo[patch & ~taken] = cover[patch & ~taken] if random.random() < 0.5 else random.uniform(0, 255, 3)
    taken[top:bottom, left:right] = taken[patch] = True
    return points, in_photo
