"""The last test of an accepted hypothesis, whatever its source: that nothing in the photo contradicts it."""

import math
from dataclasses import replace
from typing import TypeVar

from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.protocols import Query
from whatwhere.verification.cell_features import Channels
from whatwhere.verification.contradiction import (
    MAX_SIDE,
    MAX_SIDE_OF_FINE_PRINT,
    contradiction_of,
    features_at,
)

_SLOPE = (
    1.5  # Real photos are surer cases than the made-up ones, in which many differences are barely visible.
)

_Hypothesis = TypeVar("_Hypothesis", bound=Hypothesis)


def check_contradictions(query: Query, hypothesis: _Hypothesis) -> _Hypothesis:
    """The hypothesis with its `contradiction`, and its score lowered by the chance that it is a look-alike."""
    options = query.options.verification
    if (
        not options.checks_contradictions
        or hypothesis.agreement_of_greys < options.min_agreement_to_contradict
    ):
        return hypothesis
    reference, photo = hypothesis.reference, query.photo
    template, max_side, greys = reference.template, MAX_SIDE, photo.greys
    if template.is_fine_print:
        template, max_side, greys = reference.detailed_template, MAX_SIDE_OF_FINE_PRINT, photo.fine_greys
    # Colours are compared in blocks of four pixels of the frame.
    colours = photo.colours_with(pixel_size=4 * math.sqrt(hypothesis.area) / max_side)
    features = features_at(
        template, reference.colours, Channels(greys, colours), hypothesis.comparison.matrix, max_side
    )
    contradiction = contradiction_of(template, *features)
    exactness = 1 / (1 + math.exp(min(_SLOPE * contradiction.log_odds, 50)))
    return replace(hypothesis, score=hypothesis.score * exactness, contradiction=contradiction)
