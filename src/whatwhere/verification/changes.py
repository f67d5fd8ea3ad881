"""Change detection: where two aligned pictures differ, pixel by pixel, at the detail of the coarser one.

Edge cells say whether two pictures show the same layout, and overlook a changed digit. Here the pictures are
made equal in sharpness and tone, and their difference is thresholded above its own noise.

R. Radke, S. Andra, O. Al-Kofahi and B. Roysam, "Image change detection algorithms: a systematic survey",
IEEE Transactions on Image Processing 14(3), 2005.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.gaussian import GREY_STEP, blurred
from whatwhere.verification.blur_matching import equally_sharp
from whatwhere.verification.overlap import Overlap

_BLOCK = 8  # pixels
_BLUR = 0.9  # pixels. It hides aliasing and JPEG's ringing, and leaves small print legible.
_SAMPLING = 3  # Statistics are taken from every third pixel of every third row.
_GREYS = np.arange(-128 * GREY_STEP, 128 * GREY_STEP, dtype=np.int16)  # all that a plane may hold
_TONE_BIN = 16 * GREY_STEP
_MIN_BIN_SAMPLES = 5
_MIN_EDGE = 12 * GREY_STEP  # across `_SAMPLING` pixels
_MIN_CHANGE = 20 * GREY_STEP
_MIN_CHANGE_ON_PAPER = 8 * GREY_STEP  # A 6 and an 8 in small print differ by little more.
_MAX_NOISE = 0.4  # of the contrast. A larger difference is a change, however many pixels show one.
_MAX_CONTRAST = 110 * GREY_STEP  # that of black print after the blur
_NOISE_QUANTILE, _NOISE_FACTOR = 0.9, 3  # of the differences on edges
_MIN_SOLID_SHARE = 0.9  # of a block's pixels
_MIN_PAPER = 0.6  # of a document's area
_PAPER_TOLERANCE = 10 * GREY_STEP


class Changes(NamedTuple):
    """The blocks of an overlap in which some pixel differs. Each array has a row for each."""

    centres: NDArray[np.float64]  # (N, 2), in a
    lighter: NDArray[np.bool_]  # Some pixel is lighter in b.
    darker: NDArray[np.bool_]
    solid: NDArray[np.bool_]  # Most of its pixels differ, which a stroke of text does not cause.
    correlations: NDArray[np.float32]  # A change of colour alone leaves these high.
    energies: NDArray[np.float32]  # (N, 2): the squared horizontal gradients of a, in b's tones, and of b
    blocks: float  # how many the whole overlap has
    is_document: bool  # Most of the overlap has one tone, as paper has.


def detect_changes(overlap: Overlap) -> Changes:
    """Compare the pixels of an overlap, whose matrix must be right to a fraction of a pixel."""
    to_frame, size = overlap.frame(overlap.side, _BLOCK)
    to_a = overlap.to_a @ to_frame
    (a, in_a), (b, in_b) = overlap.a.view(to_a, size), overlap.b.view(overlap.matrix @ to_a, size)
    shared = eroded(in_a & in_b, 4)  # Blur spreads the pictures' borders inwards.
    a, b = blurred(a, _BLUR), blurred(b, _BLUR)

    grid = np.s_[::_SAMPLING, ::_SAMPLING]
    # A caption makes a picture seem the sharper one, so blur is matched only if that helps.
    if (softened := equally_sharp(a, b, shared))[0] is not a or softened[1] is not b:
        a, b = min((a, b), softened, key=lambda pair: _gradient_error(*(each[grid] for each in pair)))
    sample_a, sample_b, counted = a[grid].copy(), b[grid].copy(), shared[grid].copy()
    is_document = min(_paper_share(sample_a[counted]), _paper_share(sample_b[counted])) > _MIN_PAPER
    unchanged = counted & _have_equal_gradients(sample_a, sample_b)
    a = _tone_curve(sample_a[unchanged], sample_b[unchanged]).take(a - _GREYS[0], mode="clip")
    difference = (b - a) * shared
    noise = _noise(difference[grid], sample_b, counted)
    threshold = max(noise, _MIN_CHANGE_ON_PAPER if is_document else _MIN_CHANGE)

    peaks = abs(difference).reshape(-1, _BLOCK, size[0]).max(axis=1)
    rows, columns = np.nonzero(peaks.reshape(len(peaks), -1, _BLOCK).max(axis=2) > threshold)
    a, b, difference = (
        plane.reshape(len(peaks), _BLOCK, -1, _BLOCK)[rows, :, columns].reshape(-1, _BLOCK**2).astype("f4")
        for plane in (a, b, difference)
    )
    a, b = a - a.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True)
    variances = np.column_stack([(a * a).mean(axis=1), (b * b).mean(axis=1)]) + GREY_STEP**2
    return Changes(
        (np.column_stack([columns, rows]) + 0.5) * _BLOCK @ to_a[:2, :2].T + to_a[:2, 2],
        difference.max(axis=1) > threshold,
        difference.min(axis=1) < -threshold,
        (abs(difference) > threshold).mean(axis=1) > _MIN_SOLID_SHARE,
        ((a * b).mean(axis=1) + GREY_STEP**2) / np.sqrt(variances.prod(axis=1)),
        np.column_stack(
            [np.square(np.diff(each.reshape(-1, _BLOCK, _BLOCK))).sum((1, 2)) for each in (a, b)]
        ),
        (overlap.side / _BLOCK) ** 2,
        is_document,
    )


def eroded(mask: NDArray[np.bool_], radius: int) -> NDArray[np.bool_]:
    """The pixels whose four neighbours at this distance are set too, which erodes a convex mask."""
    result, inner, span = np.zeros_like(mask), slice(radius, -radius), 2 * radius
    result[inner, inner] = mask[span:, inner] & mask[:-span, inner] & mask[inner, span:] & mask[inner, :-span]
    return result & mask


def _paper_share(greys: NDArray[np.int16]) -> float:
    return float((abs(greys - _quantile(greys, 0.5)) < _PAPER_TOLERANCE).mean()) if greys.size else 0


def _noise(difference: NDArray[np.int16], plane: NDArray[np.int16], shared: NDArray[np.bool_]) -> int:
    """The largest difference that resampling explains. It is measured on edges, where it is largest."""
    steps = abs(np.diff(plane, axis=0))
    if not (on_edges := (steps > _MIN_EDGE) & shared[1:]).any():
        return 0
    contrast = min(_quantile(steps[on_edges], _NOISE_QUANTILE), _MAX_CONTRAST)
    noise = _MIN_CHANGE_ON_PAPER + _NOISE_FACTOR * _quantile(abs(difference[1:][on_edges]), _NOISE_QUANTILE)
    return int(min(noise, _MAX_NOISE * contrast))


def _quantile(values: NDArray, share: float) -> int:
    """`np.quantile` takes several times as long."""
    return int(np.partition(values, at := int(share * len(values)))[at])


def _gradient_error(a: NDArray[np.int16], b: NDArray[np.int16]) -> float:
    """A robust measure of how much two planes' steps differ, in which an overlay's weigh little."""
    steps = np.diff(a.astype(np.float32) - b, axis=1)
    return float(np.minimum(abs(steps), _MIN_EDGE / 2).mean())


def _have_equal_gradients(a: NDArray[np.int16], b: NDArray[np.int16]) -> NDArray[np.bool_]:
    """Where two planes step alike to all four neighbours. Overlays, which bend the tone curve, do not."""
    result = np.ones(a.shape, bool)
    for own, other, marks in (a, b, result), (a.T, b.T, result.T):
        steps, other_steps = np.diff(own // 2, axis=0), np.diff(other // 2, axis=0)  # Halves cannot overflow.
        are_alike = abs(steps - other_steps) < _MIN_EDGE // 4 + np.maximum(abs(steps), abs(other_steps)) // 2
        marks[1:] &= are_alike
        marks[:-1] &= are_alike
    return result


def _tone_curve(a: NDArray[np.int16], b: NDArray[np.int16]) -> NDArray[np.int16]:
    """A look-up table from a's greys to b's. It runs through medians, which changes do not move."""
    order = np.argsort(a, kind="stable")
    a, b = a[order], b[order]
    ends = np.searchsorted(a, _GREYS[_TONE_BIN::_TONE_BIN])
    knots = [
        (own[len(own) // 2], _quantile(other - own, 0.5))
        for own, other in zip(np.split(a, ends), np.split(b, ends), strict=True)
        if len(own) >= _MIN_BIN_SAMPLES
    ]
    greys, offsets = np.transpose(knots or [(0, 0)])
    # The inside of a bold caption still gives a knot, but one that turns the curve back.
    rises = greys + offsets >= np.maximum.accumulate(greys + offsets)
    curve = _GREYS + np.interp(_GREYS[::GREY_STEP], greys[rises], offsets[rises]).astype(int).repeat(
        GREY_STEP
    )
    return curve.clip(_GREYS[0], _GREYS[-1]).astype(np.int16)
