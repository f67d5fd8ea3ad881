"""Outlines and their tags on a picture.

A tag gives a name in full where there is room. Where tags would cover each other or the objects, each
becomes a number that a legend below the picture explains, or else is cut to its object's width.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from whatwhere.image.draw.primitives import INK, PAPER, Colour, stroke
from whatwhere.image.draw.text import Font, fit_text, wrap_text

_MIN_TEXT_SIZE = 11  # pixels
_TEXT_SIZE = 27  # drawing units
_SMALL_TEXT_SIZE = 17  # drawing units
_LINE_WIDTH = 5  # drawing units
_MAX_LINE_SHARE = 0.02  # of an object's length
_MAX_COVERED = 0.15  # The share of an object's box that other objects' tags may hide.
_MAX_LEGEND_LINES = 3  # of one entry
_MIN_COLUMN_WIDTH = 20  # text sizes
_SUPERSAMPLING = 4  # Pillow does not smooth a tag's round corners.


class Annotation(NamedTuple):
    """One thing to draw, in pixels of the canvas.

    Its tag is set by the (4, 2) `corners`. In a crowd, `number` stands for its `name`.
    """

    outline: NDArray[np.float64]
    corners: NDArray[np.float64]
    name: str
    number: int
    colour: Colour
    score: float | None = None
    dashed: bool = False


class _Tag(NamedTuple):
    text: str
    font: Font
    size: tuple[int, int]
    is_cut: bool


def drawing_unit(canvas: NDArray[np.uint8]) -> float:
    """The length that lines and text scale with: one pixel in a picture of a megapixel."""
    return math.sqrt(canvas.shape[0] * canvas.shape[1]) / 1000


def draw_outline(
    canvas: NDArray[np.uint8], points: NDArray, colour: Colour, unit: float, dashed: bool = False
) -> None:
    """A closed line, with a dark rim that sets it off from a background of its own colour."""
    closed, width = np.concatenate([points, points[:1]]), max(2, _LINE_WIDTH * unit)
    dash = 4 * width if dashed else None
    stroke(canvas, closed, INK, 1.7 * width, opacity=0.45, dash=dash)
    stroke(canvas, closed, colour, width, dash=dash)


def annotate(canvas: NDArray[np.uint8], annotations: Sequence[Annotation], legend: bool) -> Image.Image:
    """Draw on `canvas`, with the first annotation on top. Only a `legend` makes the result taller."""
    if not annotations:
        return Image.fromarray(canvas)
    unit, (height, width) = drawing_unit(canvas), canvas.shape[:2]
    corners = np.array([each.corners for each in annotations])
    objects = np.hstack([corners.min(axis=1), corners.max(axis=1)]).clip(0, [width, height] * 2)
    sides = objects[:, 2:] - objects[:, :2]
    for each, length in zip(annotations[::-1], sides.max(axis=1)[::-1], strict=True):
        line_unit = min(unit, _MAX_LINE_SHARE * length / _LINE_WIDTH)
        draw_outline(canvas, each.outline, each.colour, line_unit, each.dashed)

    size, small = (max(_MIN_TEXT_SIZE, round(units * unit)) for units in (_TEXT_SIZE, _SMALL_TEXT_SIZE))
    tags = [_tag(_with_scores(each.name, [each.score]), size, width) for each in annotations]
    boxes = _place(tags, corners, objects, (width, height), inside=False)
    is_crowded = _is_crowded(boxes, objects) or (legend and any(tag.is_cut for tag in tags))
    if is_crowded:
        rooms = np.maximum(sides[:, 0], 6 * small)
        texts = [_key(each) if legend else each.name for each in annotations]
        tags = [_tag(text, small, room) for text, room in zip(texts, rooms, strict=True)]
        boxes = _place(tags, corners, objects, (width, height), inside=True)

    drawing = Image.fromarray(canvas)
    for each, tag, box in reversed(list(zip(annotations, tags, boxes.tolist(), strict=True))):
        _draw_tag(drawing, tag, box[0], box[1], each.colour)
    return _with_legend(drawing, annotations, small) if is_crowded and legend else drawing


def _key(annotation: Annotation) -> str:
    """What stands for its name in a crowd. A dashed annotation's number has a question mark."""
    return f"{annotation.number}{'?' * annotation.dashed}"


def _with_scores(name: str, scores: Sequence[float | None]) -> str:
    """The name with its score, or with the range of several."""
    known = sorted(f"{score:.2f}" for score in scores if score is not None)
    return f"{name}  {' to '.join(dict.fromkeys([known[0], known[-1]]))}" if known else name


def _tag(text: str, size: int, room: float) -> _Tag:
    padding = round(0.45 * size)
    shown, font = fit_text(text, size, room - 2 * padding)
    extent = math.ceil(font.getlength(shown)) + 2 * padding, round(1.5 * size)
    return _Tag(shown, font, extent, "..." in shown and "..." not in text)


def _place(
    tags: Sequence[_Tag], corners: NDArray, objects: NDArray, within: tuple[int, int], inside: bool
) -> NDArray[np.int64]:
    """Each tag's box, at the middle of the highest edge where it hides least, and within the picture.

    A tag goes `inside` an object that is large enough, since in a crowd a neighbour lies outside.
    """
    boxes = np.zeros((len(tags), 4), np.int64)
    for at, (tag, polygon) in enumerate(zip(tags, corners, strict=True)):
        middles = (polygon + np.roll(polygon, 1, axis=0)) / 2
        middles = middles[np.argsort(middles[:, 1])[[0, 3, 1, 2]]]  # top, bottom, and the two sides
        outward = middles - polygon.mean(axis=0)
        outward /= np.linalg.norm(outward, axis=1, keepdims=True).clip(1e-9)
        is_inside = inside and np.ptp(polygon[:, 1]) > 3 * tag.size[1]
        starts = middles + ((-outward if is_inside else outward) - 1) * tag.size / 2
        starts = starts.clip(0, np.subtract(within, tag.size).clip(0)).round()
        choices = np.hstack([starts, starts + tag.size])
        hidden = 10 * _intersections(choices, boxes[:at]).sum(axis=1)  # A hidden tag is the greater loss.
        if not is_inside:
            hidden += _intersections(choices, np.delete(objects, at, axis=0)).sum(axis=1)
            hidden[2:] += math.prod(tag.size)  # Beside its object, a tag is less clearly that object's.
        boxes[at] = choices[hidden.argmin()]
    return boxes


def _is_crowded(tags: NDArray, objects: NDArray) -> bool:
    """Whether the tags overlap, or hide much of an object that is not their own."""
    for at, (tag, box) in enumerate(zip(tags, objects, strict=True)):
        on_tag, on_object = _intersections(np.array([tag, box]), np.delete(tags, at, axis=0)).sum(axis=1)
        if on_tag or on_object > _MAX_COVERED * np.prod(box[2:] - box[:2]):
            return True
    return False


def _intersections(a: NDArray, b: NDArray) -> NDArray[np.float64]:
    """The (N, M) areas that (N, 4) and (M, 4) boxes share."""
    return (np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])).clip(0).prod(axis=2)


def _draw_tag(drawing: Image.Image, tag: _Tag, left: int, top: int, colour: Colour) -> None:
    width, height = tag.size
    shape = Image.new("L", (_SUPERSAMPLING * width, _SUPERSAMPLING * height))
    ImageDraw.Draw(shape).rounded_rectangle((0, 0, shape.width - 1, shape.height - 1), height, fill=255)
    drawing.paste(colour, (left, top, left + width, top + height), shape.reduce(_SUPERSAMPLING))
    ImageDraw.Draw(drawing).text((left + width / 2, top + height / 2), tag.text, INK, tag.font, anchor="mm")


def _with_legend(drawing: Image.Image, annotations: Sequence[Annotation], size: int) -> Image.Image:
    """The drawing above columns that give each number's name, count and scores."""
    groups: dict[tuple[str, str, Colour], list[float | None]] = defaultdict(list)
    for each in sorted(annotations, key=lambda each: (each.number, each.dashed, each.name)):
        groups[_key(each), each.name, each.colour].append(each.score)
    entries = []
    for (key, name, colour), scores in groups.items():
        counted = f"{len(scores)} x {name}" if len(scores) > 1 else name
        entries.append((_tag(key, size, drawing.width), colour, _with_scores(counted, scores)))
    indent, line_height = max(tag.size[0] for tag, *_ in entries) + size // 2, round(1.5 * size)
    wanted = max(_MIN_COLUMN_WIDTH * size, *(_tag(text, size, drawing.width).size[0] for *_, text in entries))
    columns = max(1, (drawing.width - size) // (indent + wanted + size))
    column_width, rows = (drawing.width - size) // columns, math.ceil(len(entries) / columns)
    texts = [wrap_text(text, size, column_width - indent - size, _MAX_LEGEND_LINES) for *_, text in entries]
    heights = [line_height * len(lines) + size // 4 for lines, _ in texts]

    tallest = max(sum(heights[at : at + rows]) for at in range(0, len(entries), rows))
    sheet = Image.new("RGB", (drawing.width, drawing.height + tallest + 2 * size), INK)
    sheet.paste(drawing)
    for at, ((tag, colour, _), (lines, font)) in enumerate(zip(entries, texts, strict=True)):
        left, top = (
            size + at // rows * column_width,
            drawing.height + size + sum(heights[at - at % rows : at]),
        )
        _draw_tag(sheet, tag, left, top, colour)
        for row, line in enumerate(lines):
            ImageDraw.Draw(sheet).text(
                (left + indent, top + (row + 0.5) * line_height), line, PAPER, font, "lm"
            )
    return sheet
