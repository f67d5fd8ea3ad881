"""Results as pictures: outlined detections, matches side by side, and contact sheets."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from whatwhere.answer_rows import cell_text
from whatwhere.errors import ArgumentError
from whatwhere.image.draw.overlay import Annotation, annotate, draw_outline, drawing_unit
from whatwhere.image.draw.primitives import INK, PAPER, Colour, stroke
from whatwhere.image.draw.text import wrap_text
from whatwhere.image.io.decoding import MAX_PIXELS
from whatwhere.image.io.loading import load
from whatwhere.image.picture import ImageLike, Picture
from whatwhere.results import Detection, Hit, Pose, Track

# All are light, so that dark text reads on each.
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
_MAX_MATCH_LINES = 100  # More would hide the pictures.
_HIT_SIDE = 240  # pixels
_MAX_CAPTION_LINES = 6
_MAX_CAPTION_SIZE = 22  # pixels


def draw_detections(
    image: ImageLike,
    detections: Iterable[Detection],
    *,
    max_side: int = 4096,
    legend: bool | None = None,
    show: str | None = None,
) -> Image.Image:
    """The upright picture in colour, with each detection outlined and tagged with its label and score.

    Instances of one label share a colour, and a track has its own. A look-alike is dashed, and its tag says
    so. A pose shows as the object's axes: x red, y green and z blue.

    Parameters
    ----------
    max_side : int
        A longer picture is drawn reduced.
    legend : bool, optional
        Whether crowded tags become numbers, with a legend added below the picture. Otherwise they are
        shortened. By default an array, or a picture with tracks, gets none, as a video's frames must keep
        their size.
    show : str, optional
        A metadata key, such as "name", whose value stands for the label of each object that has it.
    """
    picture = load(image, colour=True, max_side=max_side, min_side=max_side * 2 // 3 + 1)
    found = [detection for detection in detections if np.isfinite(detection.corners).all()]
    if legend is None:
        legend = not isinstance(image, np.ndarray) and not any(isinstance(each, Track) for each in found)
    canvas = picture.pixels.copy()
    for detection in found:
        if detection.pose is not None:
            _draw_axes(canvas, picture, detection.pose)
    numbers = {label: number for number, label in enumerate(sorted({each.label for each in found}), 1)}
    return annotate(
        canvas, [annotation_of(picture, each, numbers[each.label], show) for each in found], legend
    )


def annotation_of(picture: Picture, detection: Detection, number: int, show: str | None = None) -> Annotation:
    """How a detection is drawn. `number` is its label's, which a track replaces by its id."""
    name = "look-alike of " * (not detection.exact) + _shown_name(detection, show)
    if isinstance(detection, Track):
        name, number = f"{name} #{detection.id}", detection.id
    outline, corners = (from_original(picture, each) for each in (detection.outline, detection.corners))
    colour = PALETTE[(number - 1) % len(PALETTE)]
    return Annotation(outline, corners, name, number, colour, detection.score, dashed=not detection.exact)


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

    unit = drawing_unit(canvas)
    lines = np.stack([np.add(starts, (0, top_a)), np.add(ends, (left_b, top_b))], axis=1)
    for line in lines[:: math.ceil(len(lines) / _MAX_MATCH_LINES) or 1]:
        stroke(canvas, line, PALETTE[0], max(1, unit), opacity=0.6)
    for point in lines.reshape(-1, 2):
        stroke(canvas, [point, point], PALETTE[0], max(3, 4 * unit))
    if outline is not None:
        draw_outline(panel_b, from_original(b, outline), PALETTE[1], unit)
    return Image.fromarray(canvas)


def contact_sheet(
    pictures: Sequence[ImageLike],
    captions: Sequence[str] | None = None,
    *,
    side: int = 240,
    columns: int | None = None,
) -> Image.Image:
    """Thumbnails of at most `side` pixels in a grid, nearly square by default, each above its caption.

    A caption is wrapped over up to six lines.
    """
    if captions is not None and len(captions) != len(pictures):
        raise ArgumentError(f"got {len(pictures)} pictures but {len(captions)} captions")
    if columns is not None and columns < 1:
        raise ArgumentError(f"columns must be at least 1, got {columns}")
    columns = columns or math.ceil(math.sqrt(len(pictures))) or 1
    rows = [range(len(pictures))[at : at + columns] for at in range(0, len(pictures), columns)]
    margin, text_size = max(4, side // 20), min(max(11, side // 15), _MAX_CAPTION_SIZE)
    line_height = round(1.35 * text_size)
    texts = [wrap_text(caption, text_size, side, _MAX_CAPTION_LINES) for caption in captions or ()]
    below = [
        margin + (text_size // 2 + line_height * max(len(texts[at][0]) for at in row) if texts else 0)
        for row in rows
    ]

    width, height = margin + columns * (side + margin), margin + len(rows) * side + sum(below)
    if width * height > MAX_PIXELS:
        raise ArgumentError(f"a sheet of {width:,} x {height:,} is over {MAX_PIXELS:,} pixels")
    sheet, top = Image.new("RGB", (width, height), INK), margin
    for row, space in zip(rows, below, strict=True):
        thumbnails = [Image.fromarray(load(pictures[at], colour=True, max_side=side).pixels) for at in row]
        tallest = max(thumbnail.height for thumbnail in thumbnails)
        for at, thumbnail in zip(row, thumbnails, strict=True):
            middle = margin + at % columns * (side + margin) + side // 2
            sheet.paste(thumbnail, (middle - thumbnail.width // 2, top + (tallest - thumbnail.height) // 2))
            for count, line in enumerate(texts[at][0] if texts else ()):
                centre = middle, top + tallest + text_size + count * line_height
                ImageDraw.Draw(sheet).text(centre, line, PAPER, texts[at][1], anchor="mm")
        top += tallest + space
    return sheet.crop((0, 0, width, top))


def draw_hits(
    image: ImageLike, hits: Sequence[Hit], collection: Any, title: str = "Query", show: str | None = None
) -> Image.Image:
    """A contact sheet of a query and its hits in a catalog or a gallery, with each one's box outlined."""
    captions = [
        f"{rank}. {_shown_name(hit, show)}" + " (verified)" * hit.verified for rank, hit in enumerate(hits, 1)
    ]
    return contact_sheet(
        [image, *(_picture_of(hit, collection) for hit in hits)], [title, *captions], side=_HIT_SIDE
    )


def _picture_of(hit: Hit, collection: Any) -> ImageLike:
    if not hasattr(collection, "picture"):  # A gallery has neither views nor boxes.
        return collection.image(hit.label)
    stored = collection.picture(hit.label, hit.view)
    canvas = load(stored.jpeg, colour=True, max_side=_HIT_SIDE).pixels.copy()
    if hit.box is not None:
        size = np.array(canvas.shape[1::-1])
        corners = (np.take(hit.box, [[0, 1], [2, 1], [2, 3], [0, 3]]) + 0.5) * size / stored.size - 0.5
        draw_outline(canvas, corners.clip(1, size - 2), PALETTE[0], drawing_unit(canvas))
    return canvas


def _shown_name(answer: Detection | Hit, key: str | None) -> str:
    return answer.label if key is None else cell_text(answer.metadata.get(key)) or answer.label


def rendered(figure: Any) -> Image.Image:
    """A Matplotlib figure as a picture. This needs no pyplot, so no window opens."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def from_original(picture: Picture, points: ArrayLike) -> NDArray[np.float64]:
    """Where (N, 2) points of the original lie in ``picture.pixels``."""
    original = np.asarray(points, dtype=np.float64)
    if original.size and (original.ndim != 2 or original.shape[1] != 2):
        raise ArgumentError(f"points must have shape (N, 2), got {original.shape}")
    return (original.reshape(-1, 2) - picture.to_original[:2, 2]) / picture.to_original.diagonal()[:2]


def _draw_axes(canvas: NDArray[np.uint8], picture: Picture, pose: Pose) -> None:
    origin, *tips = from_original(picture, pose.project(0.4 * pose.width * np.eye(4, 3, -1)))
    for tip, colour in reversed(list(zip(tips, _AXIS_COLOURS, strict=True))):  # z points away, so lies below
        draw_outline(canvas, np.array([origin, tip]), colour, 1.4 * drawing_unit(canvas))
