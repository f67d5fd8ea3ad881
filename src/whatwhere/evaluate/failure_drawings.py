"""Drawings of failures: a contact sheet of the worst, and a photo's truth beside its answers."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from whatwhere.datasets import RecognitionSet
from whatwhere.errors import ImageError
from whatwhere.evaluate.localisation import match_boxes
from whatwhere.geometry.boxes import corners_of
from whatwhere.image import load
from whatwhere.image.draw.overlay import Annotation, annotate
from whatwhere.image.draw.primitives import INK, PAPER
from whatwhere.image.draw.text import wrap_text
from whatwhere.image.drawing import PALETTE, annotation_of, contact_sheet, from_original
from whatwhere.results import Detection

_MAX_CASES = 36  # on a sheet
_SIDE = 240  # of a thumbnail, in pixels
_CONTEXT = 1.8  # A close-up's side, in long sides of its box.
_MAX_LOADED_SIDE = 4096  # pixels
_MAX_PANEL_SIDE = 1280  # pixels
_TITLE_SIZE = 20  # pixels
_MAX_TITLE_LINES = 3
_GREEN, _YELLOW, _RED, _WHITE = PALETTE[0], PALETTE[1], PALETTE[8], PALETTE[9]


class FailureCase(NamedTuple):
    """A picture, or a box in it, with its caption."""

    picture: str
    caption: str
    box: Sequence[float] | None = None


def failure_sheet(mistakes: Sequence[FailureCase]) -> Image.Image:
    """The first of `mistakes`. A picture that cannot be read leaves its place blank."""
    shown = mistakes[:_MAX_CASES]
    if not shown:
        return contact_sheet([_blank()], ["None"])
    return contact_sheet([_thumbnail(each) for each in shown], [each.caption for each in shown], side=_SIDE)


def draw_comparison(dataset: RecognitionSet, query: Path, answers: Sequence[Detection]) -> Image.Image:
    """A photo with its true boxes, beside itself with its answers. Colours tell how each was judged."""
    picture = load(query, colour=True, max_side=_MAX_PANEL_SIDE)
    shown, boxes = dataset.truth[query], dataset.boxes.get(query, [])
    labels = sorted({*shown, *(answer.label for answer in answers)})
    numbers = {label: number for number, label in enumerate(labels, 1)}
    matches = match_boxes(boxes, answers)

    truth = []
    for (label, box), named, boxed in zip(boxes, matches.named, matches.boxed, strict=True):
        corners = from_original(picture, corners_of([box])[0])
        if label is None:
            truth.append(Annotation(corners, corners, "not in the catalog", 0, _WHITE))
        else:
            verdict, colour = (
                ("", _GREEN) if boxed else (": loose box", _YELLOW) if named else (": missed", _RED)
            )
            truth.append(Annotation(corners, corners, label + verdict, numbers[label], colour))
    found = []
    for answer, on_target, misnamed in zip(answers, matches.on_target, matches.misnamed, strict=True):
        drawn = annotation_of(picture, answer, numbers[answer.label])
        if misnamed or answer.label not in shown:
            verdict = "misnamed" if misnamed else "not in the truth"
            found.append(drawn._replace(name=f"{drawn.name}: {verdict}", colour=_RED))
        else:
            found.append(drawn._replace(colour=_GREEN if on_target else _WHITE))

    unboxed = ", ".join((Counter(shown) - Counter(label for label, _ in boxes if label)).elements())
    titles = [
        f"Truth: {len(shown)}" + (f", without a box: {unboxed}" if unboxed else ""),
        f"Answers: {len(answers)}",
    ]
    return _side_by_side(
        [annotate(picture.pixels.copy(), each, legend=True) for each in (truth, found)], titles
    )


def _side_by_side(panels: Sequence[Image.Image], titles: Sequence[str]) -> Image.Image:
    width, size = max(panels[0].width, _SIDE), _TITLE_SIZE
    texts = [wrap_text(title, size, width, _MAX_TITLE_LINES) for title in titles]
    top = size + round(1.5 * size) * max(len(lines) for lines, _ in texts)
    height = top + max(panel.height for panel in panels) + size
    sheet = Image.new("RGB", (size + len(panels) * (width + size), height), INK)
    for at, (panel, (lines, font)) in enumerate(zip(panels, texts, strict=True)):
        left = size + at * (width + size)
        ImageDraw.Draw(sheet).text((left, size // 2), "\n".join(lines), PAPER, font)
        sheet.paste(panel, (left, top))
    return sheet


def _blank() -> Image.Image:
    return Image.new("RGB", (_SIDE, _SIDE), "dimgrey")


def _thumbnail(case: FailureCase) -> Image.Image:
    try:
        picture = load(case.picture, colour=True, max_side=_MAX_LOADED_SIDE if case.box else _SIDE)
    except ImageError:
        return _blank()
    image = Image.fromarray(picture.pixels)
    if case.box is None:
        size = np.rint(np.multiply(image.size, _SIDE / max(image.size))).clip(1).astype(int)
        return image.resize(size.tolist(), Image.Resampling.BICUBIC)
    corners = from_original(picture, np.reshape(case.box, (2, 2))) + 0.5
    side = max(_CONTEXT * np.ptp(corners, axis=0).max(), 16)
    start, side = np.rint(corners.mean(axis=0) - side / 2), round(side)
    left, top = start.astype(int).tolist()
    close_up = image.crop((left, top, left + side, top + side)).resize(
        (_SIDE, _SIDE), Image.Resampling.BICUBIC
    )
    outline = ((corners - start) * _SIDE / side).ravel().tolist()
    ImageDraw.Draw(close_up).rectangle(outline, outline=PALETTE[1], width=3)
    return close_up
