"""Results as pictures: outlined detections, matches side by side, and contact sheets."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from whatwhere.errors import ArgumentError
from whatwhere.image.draw.primitives import Colour, stroke
from whatwhere.image.draw.text import fit_text
from whatwhere.image.io.decoding import MAX_PIXELS
from whatwhere.image.io.loading import load
from whatwhere.image.picture import ImageLike, Picture
from whatwhere.results import Detection, Hit, Pose, Track

# All light, so that dark text reads on each.
PALETTE: tuple[Colour, ...] = (
    (60, 230, 140),
    (255, 205, 40),
    (70, 200, 255),
    (255, 120, 190),
    (255, 145, 60),
    (185, 155, 255),
    (200, 240, 70),
    (90, 240, 230),
    (255, 115, 110),
    (235, 235, 235),
)
#: Marks a saved drawing, so that a later one may replace it.
SIGNATURE = "Drawn by whatwhere"

_AXIS_COLOURS: tuple[Colour, ...] = (255, 60, 60), (40, 230, 70), (60, 120, 255)
INK: Colour = (22, 24, 28)
_PAPER: Colour = (240, 240, 240)
_MOST_MATCH_LINES = 100  # more would hide the pictures

_Box = tuple[int, int, int, int]


def draw_detections(
    image: ImageLike, detections: Iterable[Detection], *, max_side: int = 4096
) -> Image.Image:
    """The upright picture in colour, with each detection outlined and tagged with its label and score.

    Instances of one label share a colour, and a track has its own. A pose shows as the object's axes:
    x red, y green and z blue. A picture longer than `max_side` is drawn reduced.
    """
    picture = load(image, colour=True, max_side=max_side, min_side=max_side * 2 // 3 + 1)
    found = [detection for detection in detections if np.isfinite(detection.corners).all()]
    labels = sorted({detection.label for detection in found})
    numbers = {each: each.id - 1 if isinstance(each, Track) else labels.index(each.label) for each in found}
    colours = {detection: PALETTE[number % len(PALETTE)] for detection, number in numbers.items()}
    outlines = [from_original(picture, detection.corners) for detection in found]

    canvas = picture.pixels.copy()
    unit = _unit(canvas)
    for detection, outline in reversed(list(zip(found, outlines, strict=True))):  # the best ends on top
        _draw_outline(canvas, outline, colours[detection], unit)
        if detection.pose is not None:
            _draw_axes(canvas, picture, detection.pose, unit)

    drawing = Image.fromarray(canvas)
    taken: list[_Box] = []
    for detection, outline in zip(found, outlines, strict=True):
        identity = f" #{detection.id}" if isinstance(detection, Track) else ""
        text = f"{detection.label}{identity}  {detection.score:.2f}"
        taken.append(_draw_tag(drawing, text, outline, colours[detection], unit, taken))
    return drawing


def draw_matches(
    image_a: ImageLike,
    image_b: ImageLike,
    points_a: ArrayLike,
    points_b: ArrayLike,
    outline: ArrayLike | None = None,
    *,
    max_side: int = 1024,
) -> Image.Image:
    """Two pictures side by side, each at most `max_side` long, with their matching points joined.

    Parameters
    ----------
    points_a, points_b : (N, 2) array_like
        In the original pictures. Every match gets its dots, and up to 100 of them a line.
    outline : (M, 2) array_like, optional
        A polygon in `image_b`, such as where the corners of `image_a` land.
    """
    a, b = (load(image, colour=True, max_side=max_side) for image in (image_a, image_b))
    starts, ends = from_original(a, points_a), from_original(b, points_b)
    if len(starts) != len(ends):
        raise ArgumentError(f"points_a and points_b must be as many, got {len(starts)} and {len(ends)}")

    (height_a, width_a), (height_b, width_b) = a.pixels.shape[:2], b.pixels.shape[:2]
    height, left_b = max(height_a, height_b), width_a + max(4, (width_a + width_b) // 100)
    top_a, top_b = (height - height_a) // 2, (height - height_b) // 2
    canvas = np.full((height, left_b + width_b, 3), INK, dtype=np.uint8)
    canvas[top_a : top_a + height_a, :width_a] = a.pixels
    panel_b = canvas[top_b : top_b + height_b, left_b:]
    panel_b[:] = b.pixels

    unit = _unit(canvas)
    lines = np.stack([np.add(starts, (0, top_a)), np.add(ends, (left_b, top_b))], axis=1)
    for line in lines[:: math.ceil(len(lines) / _MOST_MATCH_LINES) or 1]:
        stroke(canvas, line, PALETTE[0], max(1, unit), opacity=0.6)
    for point in lines.reshape(-1, 2):
        stroke(canvas, [point, point], PALETTE[0], max(3, 4 * unit))
    if outline is not None:
        _draw_outline(panel_b, from_original(b, outline), PALETTE[1], unit)
    return Image.fromarray(canvas)


def contact_sheet(
    pictures: Sequence[ImageLike],
    captions: Sequence[str] | None = None,
    *,
    side: int = 240,
    columns: int | None = None,
) -> Image.Image:
    """Thumbnails of at most `side` pixels in a grid, nearly square by default, each above its caption."""
    if captions is not None and len(captions) != len(pictures):
        raise ArgumentError(f"got {len(pictures)} pictures but {len(captions)} captions")
    if columns is not None and columns < 1:
        raise ArgumentError(f"columns must be at least 1, got {columns}")
    columns = columns or math.ceil(math.sqrt(len(pictures))) or 1
    rows = math.ceil(len(pictures) / columns)
    margin, text_size = max(4, side // 20), max(11, side // 15)
    step_x, step_y = side + margin, side + margin + (0 if captions is None else 2 * text_size)

    width, height = margin + columns * step_x, margin + rows * step_y
    if width * height > MAX_PIXELS:
        raise ArgumentError(f"a sheet of {width:,} x {height:,} is over {MAX_PIXELS:,} pixels")
    sheet = Image.new("RGB", (width, height), INK)
    for index, image in enumerate(pictures):
        row, column = divmod(index, columns)
        left, top = margin + column * step_x, margin + row * step_y
        thumbnail = Image.fromarray(load(image, colour=True, max_side=side).pixels)
        sheet.paste(thumbnail, (left + (side - thumbnail.width) // 2, top + (side - thumbnail.height) // 2))
        if captions is not None:
            text, font = fit_text(captions[index], text_size, side)
            centre = left + side / 2, top + side + text_size
            ImageDraw.Draw(sheet).text(centre, text, _PAPER, font, anchor="mm")
    return sheet


def draw_hits(
    image: ImageLike, hits: Sequence[Hit], picture_of: Callable[[str], ImageLike], title: str = "Query"
) -> Image.Image:
    """A contact sheet of a query, and then its hits."""
    captions = [f"{rank}. {hit.label}" for rank, hit in enumerate(hits, 1)]
    return contact_sheet([image, *(picture_of(hit.label) for hit in hits)], [title, *captions])


def rendered(figure: Any) -> Image.Image:
    """A Matplotlib figure as a picture. This needs no pyplot, so no window opens."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _unit(canvas: NDArray[np.uint8]) -> float:
    """The length that lines and text scale with: one pixel in a picture of a megapixel."""
    return math.sqrt(canvas.shape[0] * canvas.shape[1]) / 1000


def from_original(picture: Picture, points: ArrayLike) -> NDArray[np.float64]:
    """Where (N, 2) points of the original lie in ``picture.pixels``."""
    original = np.asarray(points, dtype=np.float64)
    if original.size and (original.ndim != 2 or original.shape[1] != 2):
        raise ArgumentError(f"points must have shape (N, 2), got {original.shape}")
    return (original.reshape(-1, 2) - picture.to_original[:2, 2]) / picture.to_original.diagonal()[:2]


def _draw_outline(canvas: NDArray[np.uint8], corners: NDArray, colour: Colour, unit: float) -> None:
    closed, width = np.concatenate([corners, corners[:1]]), max(2, 5 * unit)
    stroke(canvas, closed, INK, 1.7 * width, opacity=0.45)  # sets it off from a background of its own colour
    stroke(canvas, closed, colour, width)


def _draw_axes(canvas: NDArray[np.uint8], picture: Picture, pose: Pose, unit: float) -> None:
    origin, *tips = from_original(picture, pose.project(0.4 * pose.width * np.eye(4, 3, -1)))
    for tip, colour in reversed(list(zip(tips, _AXIS_COLOURS, strict=True))):  # z points away, so lies below
        _draw_outline(canvas, np.array([origin, tip]), colour, 1.4 * unit)


def _draw_tag(
    drawing: Image.Image, text: str, outline: NDArray, colour: Colour, unit: float, taken: list[_Box]
) -> _Box:
    size = max(11, round(27 * unit))
    padding = round(0.45 * size)
    text, font = fit_text(text, size, drawing.width - 2 * padding)
    width, height = math.ceil(font.getlength(text)) + 2 * padding, round(1.5 * size)
    left, top, right, bottom = box = _place_tag(outline, (width, height), drawing.size, taken)

    shape = Image.new("L", (4 * width, 4 * height))  # drawn large and reduced, for smooth corners
    ImageDraw.Draw(shape).rounded_rectangle((0, 0, 4 * width - 1, 4 * height - 1), height, fill=255)
    drawing.paste(colour, box, shape.reduce(4))
    ImageDraw.Draw(drawing).text(((left + right) / 2, (top + bottom) / 2), text, INK, font, anchor="mm")
    return box


def _place_tag(outline: NDArray, size: tuple[int, int], within: tuple[int, int], taken: list[_Box]) -> _Box:
    """Just outside the middle of the highest edge where it covers no other tag, but inside the picture."""
    middles = (outline + np.roll(outline, 1, axis=0)) / 2
    middles[:, 1] += np.where(middles[:, 1] > middles[:, 1].mean(), size[1], -size[1]) / 2
    corners = middles[np.argsort(middles[:, 1])] - np.divide(size, 2)
    corners = corners.clip(0, np.subtract(within, size).clip(0)).round().astype(int)
    boxes = [(left, top, left + size[0], top + size[1]) for left, top in corners.tolist()]
    return min(boxes, key=lambda box: sum(_overlap(box, other) for other in taken))


def _overlap(a: _Box, b: _Box) -> int:
    return max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
