"""The last test of an accepted hypothesis, whatever its source: that nothing in the photo contradicts it."""

import math
from dataclasses import replace
from typing import TypeVar

import numpy as np

from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.protocols import Query
from whatwhere.verification.cell_features import Channels
from whatwhere.verification.colour import colour_correlations
from whatwhere.verification.contradiction import (
    MAX_SIDE,
    MAX_SIDE_OF_FINE_PRINT,
    Contradiction,
    contradiction_of,
    features_at,
)

_SLOPE = (
    1.5  # Real photos are surer cases than the made-up ones, in which many differences are barely visible.
)
_MIN_PARTS = 5  # of a textureless view that is a print, as a playing card is, rather than one shape
_MIN_CODE_PARTS = 28  # A bar code has more, and a word mark fewer.
_BLANK = 0.03  # the detail of a cell of plain paper
_MIN_SAME_POLARITY = 0.6  # of the agreeing edges. A print keeps its light and dark, and a shape need not.

_Hypothesis = TypeVar("_Hypothesis", bound=Hypothesis)


def check_contradictions(query: Query, hypothesis: _Hypothesis, at_least: float = -math.inf) -> _Hypothesis:
    """The hypothesis with its `contradiction`, and its score lowered by the chance that it is a look-alike.

    `at_least` are the log odds of a contradiction that its source has seen by itself.
    """
    options = query.options.verification
    if not options.checks_contradictions:
        return hypothesis
    contradiction = Contradiction(at_least, np.empty((0, 4, 2)))
    if _is_print(query, hypothesis) and not _is_clear(query, hypothesis):
        contradiction = max(contradiction, _contradiction(query, hypothesis), key=lambda each: each.log_odds)
    return contradicted(hypothesis, contradiction)


def contradicted(hypothesis: _Hypothesis, contradiction: Contradiction) -> _Hypothesis:
    if contradiction.log_odds == -math.inf:
        return hypothesis
    exactness = 1 / (1 + math.exp(min(_SLOPE * contradiction.log_odds, 50)))
    return replace(hypothesis, score=hypothesis.score * exactness, contradiction=contradiction)


def _is_print(query: Query, hypothesis: Hypothesis) -> bool:
    """False for a plain shape, whose greys are mostly those of what lies behind it."""
    comparison = hypothesis.comparison
    if comparison.loose_agreement < query.options.verification.min_agreement_to_contradict:
        return False
    if hypothesis.basis != "outline":
        return True
    if comparison.agreement < _MIN_SAME_POLARITY * comparison.loose_agreement:
        return False
    keypoints, reference = query.store.textureless_views[hypothesis.view], hypothesis.reference
    if keypoints < query.options.proposal.min_keypoints or reference.parts < _MIN_PARTS:
        return False
    # Clutter shows between the parts of a logo, and must not count as further print.
    cells = comparison.cells
    between = cells.photo_detail[(cells.detail < _BLANK) & (cells.seen > 0.5)]
    is_on_paper = 2 * int(np.count_nonzero(between < _BLANK)) > len(between)
    return is_on_paper or reference.parts >= _MIN_CODE_PARTS or reference.is_framed


def _is_clear(query: Query, hypothesis: Hypothesis) -> bool:
    """Whether a detailed picture agrees throughout, and in hue. That spares most covers the network."""
    comparison, reference, options = hypothesis.comparison, hypothesis.reference, query.options.verification
    cells = comparison.cells
    differing = (
        (comparison.weights > 0.5) & (cells.best_similarity < 0.5) & (cells.photo_detail > 0.5 * cells.detail)
    )
    if comparison.support < options.clear_support or comparison.agreement < options.clear_agreement:
        return False
    if (
        np.count_nonzero(differing) > 1
        or not reference.template.is_rectangular
        or reference.template.is_fine_print
    ):
        return False
    colours = query.photo.colours_with(pixel_size=math.sqrt(hypothesis.area) / 24)
    return (
        colour_correlations(comparison, reference.colours, query.photo.greys, colours)[1] > options.clear_hue
    )


def _contradiction(query: Query, hypothesis: Hypothesis) -> Contradiction:
    reference, photo = hypothesis.reference, query.photo
    template, max_side, greys = reference.template, MAX_SIDE, photo.greys
    if template.is_fine_print:
        template, max_side, greys = reference.detailed_template, MAX_SIDE_OF_FINE_PRINT, photo.fine_greys
    # Colours are compared in blocks of four pixels of the frame.
    colours = photo.colours_with(pixel_size=4 * math.sqrt(hypothesis.area) / max_side)
    features = features_at(
        template, reference.colours, Channels(greys, colours), hypothesis.comparison.matrix, max_side
    )
    return contradiction_of(
        reference.template, *features, hypothesis.inliers * (hypothesis.basis == "keypoints")
    )
