"""A description as a picture: marks on the photo, and beside it the values or what they were taken from."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from whatwhere import features
from whatwhere.descriptions.tables import ColumnArrays, Describer
from whatwhere.image import ImageLike, load
from whatwhere.image.draw.marks import with_dots, with_keypoints
from whatwhere.image.draw.primitives import INK
from whatwhere.image.draw.text import fit_text
from whatwhere.image.drawing import PALETTE

_MAX_SIDE = 1024
_MIN_PANEL_SIDE = 128
_SHOWN_AS_TEXT = "shape_measures", "hu_moments", "fractal_dimension"  # Their values share no unit.


def draw_description(describer: Describer, image: ImageLike, columns: ColumnArrays) -> Image.Image:
    """Draw the `columns` that `describer` gave for `image`."""
    picture = load(image, colour=True, max_side=_MAX_SIDE)
    if describer.name.startswith("dense"):
        return with_dots(picture, columns["points"], radius=1)
    if describer.is_local:
        return with_keypoints(picture, columns["points"], columns["scales"], columns["angles"])
    photo = Image.fromarray(picture.pixels)
    size = max(photo.width, _MIN_PANEL_SIDE), max(photo.height, _MIN_PANEL_SIDE)
    if "boxes" in columns:
        return _side_by_side(photo, _heat_map(columns["values"], size))
    if "cells" in columns and len(columns["cells"]):
        across, down = columns["cells"][-1] + 1
        settings = {key: describer.options[key] for key in describer.options.keys() & {"block", "signed"}}
        values = columns["values"].reshape(down, across, -1)
        glyphs = features.draw_hog(
            values, glyph=int(np.clip(2 * _MAX_SIDE // max(across, down), 4, 16)), **settings
        )
        return _side_by_side(photo, glyphs.resize(size, Image.Resampling.LANCZOS))
    if "colours" in columns:
        return _side_by_side(photo, _swatches(columns["colours"], columns["shares"], size))
    if describer.family == "shape":
        points = columns["points"] if "points" in columns else features.outline(image)
        photo = with_dots(picture, points, radius=3 if "histograms" in columns else 1.5)
    if describer.name in _SHOWN_AS_TEXT:
        return _side_by_side(photo, _text_panel(columns, size))
    if describer.name == "cooccurrence":
        levels = describer.options.get("levels", 16)
        matrices = np.hstack([*columns["values"].reshape(-1, levels, levels)])
        return _side_by_side(photo, _heat_map(matrices**0.25, size))
    if "histograms" in columns:
        return _side_by_side(photo, _heat_map(np.sqrt(columns["histograms"]), size))
    parts = [np.ravel(column) for name, column in columns.items() if name != "points"]
    return _side_by_side(photo, _bars(np.concatenate(parts), size)) if parts else photo


def _bars(values: NDArray, size: tuple[int, int]) -> Image.Image:
    """A bar chart about zero. Where several values share a column of pixels, it shows their extremes."""
    width, height = size
    values = np.append(values, [0] * (not len(values)))
    starts = np.arange(width) * len(values) // width
    low, high = np.minimum.reduceat(values, starts).clip(max=0), np.maximum.reduceat(values, starts).clip(0)
    levels = np.linspace(high.max(), low.min(), height)[:, None] * 1.05
    filled = (low <= levels) & (levels <= high) & (low < high)
    if width >= 4 * len(values):
        filled &= np.diff(starts, prepend=0) == 0  # a gap between bars
    return Image.fromarray(np.where(filled[..., None], PALETTE[2], INK).astype(np.uint8))


def _text_panel(columns: ColumnArrays, size: tuple[int, int]) -> Image.Image:
    lines = [
        f"{name} {value:.4g}".removeprefix("values ") for name in columns for value in columns[name].flat
    ]
    panel, step = Image.new("RGB", size, INK), size[1] // max(len(lines), 8)
    for number, line in enumerate(lines):
        text, font = fit_text(line, step * 4 // 5, size[0])
        ImageDraw.Draw(panel).text((0, number * step), text, PALETTE[-1], font)
    return panel


def _heat_map(rows: NDArray, size: tuple[int, int]) -> Image.Image:
    spread = np.ptp(rows) if rows.size else 0
    levels = (rows - rows.min()) * (255 / spread) if spread else np.zeros((1, 1))
    return Image.fromarray(levels.astype(np.uint8)).resize(size, Image.Resampling.BOX)


def _swatches(colours: NDArray, shares: NDArray, size: tuple[int, int]) -> Image.Image:
    owners = np.searchsorted(np.cumsum(shares), (np.arange(size[0]) + 0.5) / size[0])
    return Image.fromarray(np.vstack([colours, INK]).astype(np.uint8)[None, owners]).resize(size)


def _side_by_side(left: Image.Image, right: Image.Image) -> Image.Image:
    gap = max(4, left.width // 50)
    both = Image.new("RGB", (left.width + gap + right.width, max(left.height, right.height)), INK)
    both.paste(left)
    both.paste(right, (left.width + gap, 0))
    return both
