"""Deciding between two references that fit one region, on the parts where they differ.

Two flavours or volumes agree with a photo almost equally, since most of them is the same. So both are laid
over it in one frame, and only where they differ from each other does the photo get a say.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import transform_points
from whatwhere.keypoints.view_synthesis import QueryImage
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.options import ConflictOptions
from whatwhere.verification.colour import block_colours
from whatwhere.verification.edge_cells import compare_cells, edge_field

# In pixels of the common frame.
_MIN_SIDE = 48
_MAX_SIDE = 240
_CELL_SIDE = 8
_BLOCK_SIDE = 4

_NEUTRAL_VOTE = 0.35  # of a cell, which speaks neither for nor against
_OTHER_HUE = 0.15  # a distance between log chromaticities


def margin(a: Hypothesis, b: Hypothesis, photo: QueryImage, options: ConflictOptions) -> float:
    """Positive if the photo shows `a` rather than `b`."""
    template = a.reference.template
    side = min(math.sqrt(a.area) / photo.greys.pixel_size, template.side, _MAX_SIDE)
    frame = template.draw(max(side, _MIN_SIDE), _CELL_SIDE)
    to_photo = a.comparison.matrix @ frame.to_reference
    to_b = np.linalg.solve(b.comparison.matrix, to_photo)
    b_edges, in_b = b.reference.template.edges(to_b, frame.size)
    plane, in_photo = photo.greys.view(to_photo, frame.size)
    counted = frame.mask & in_b & in_photo

    views = (a.reference.colours, frame.to_reference), (b.reference.colours, to_b), (photo.colours, to_photo)
    hues = [block_colours(channels, matrix, counted, _BLOCK_SIDE)[1:] for channels, matrix in views]
    by_edges = _margin_in_edges(frame.edges, b_edges, edge_field(plane), counted)
    return (
        options.edge_weight * by_edges
        + options.hue_weight * _margin_in_hue(*hues)
        + options.logit_weight * (a.evidence.log_odds - b.evidence.log_odds) * (a.basis == b.basis)
        + options.contradiction_weight * (b.log_odds_against - a.log_odds_against)
        + options.extent_weight * (_support_beyond(a, b) - _support_beyond(b, a))
    )


def _support_beyond(a: Hypothesis, b: Hypothesis) -> float:
    """How far the part of `a` outside `b` agrees, or if negative differs, as a share of its detail."""
    comparison = a.comparison
    centres = transform_points(
        comparison.matrix @ comparison.template.to_reference, comparison.centres.reshape(-1, 2)
    )
    weights = comparison.weights.ravel() * ~b.comparison.covers(centres)
    return float(weights @ (comparison.votes.ravel() - _NEUTRAL_VOTE)) / (comparison.detail + 1e-6)


def _margin_in_edges(a: NDArray, b: NDArray, photo: NDArray, counted: NDArray[np.bool_]) -> float:
    between = compare_cells(a, b, counted, _CELL_SIDE)
    detail = np.minimum(np.maximum(between.detail, between.photo_detail) / 0.3, 1)
    weights = between.seen * detail * (1 - between.best_similarity).clip(0.1, 1) ** 2
    # Below 0.3 a similarity is chance, as under glare or a finger, and favours neither.
    of_a, of_b = (
        compare_cells(edges, photo, counted, _CELL_SIDE).best_similarity.clip(0.3) for edges in (a, b)
    )
    return float((weights * (of_a - of_b)).sum() / (weights.sum() + 2))


def _margin_in_hue(a: NDArray, b: NDArray, photo: NDArray) -> float:
    if not (blocks := a.shape[1]):
        return 0.0
    distances = np.hypot(*(a - b))
    alike = np.exp(-np.square(distances / _OTHER_HUE))
    # Where the two are alike, what the photo adds is the colour of its light.
    cast = ((photo - (a + b) / 2) * alike).sum(axis=1, keepdims=True) / (alike.sum() + 0.05 * blocks)
    off_a, off_b = (np.square(photo - cast - hues).sum(axis=0) for hues in (a, b))
    weights = (1 - alike) ** 2 * np.maximum(
        distances / (3 * _OTHER_HUE), 1
    ) ** 2  # Blue for orange is no accident.
    return float(
        (weights * (off_b - off_a) / (off_a + off_b + _OTHER_HUE**2)).sum() / (weights.sum() + 0.05 * blocks)
    )
