"""Finding textureless shapes in a photo, by recognition by alignment [1]_.

1. The photo's edge points are linked into chains, at every octave.
2. Curved fragments of the chains match those of the shapes, and vote for poses.
3. The best poses are aligned with the edges at a coarse scale, from the matched fragment outwards.
4. Those that fit are aligned at a finer scale, as homographies, and scored.

References
----------
.. [1] D. Huttenlocher and S. Ullman, "Recognizing solid objects by alignment with an image", International
   Journal of Computer Vision 5(2), 1990.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import Picture
from whatwhere.image.filters.edges import Edgels
from whatwhere.outlines.coarse_to_fine import COARSE, MIN_EXTENT, REFINING, SCREENING, edge_pyramid
from whatwhere.outlines.edge_linking import chains_of
from whatwhere.outlines.fragments import Fragments, concatenate_fragments, fragments_of
from whatwhere.outlines.ranking import best_hypotheses
from whatwhere.outlines.selection import Placement, final_placements
from whatwhere.outlines.voting import PoseHypotheses, ShapeIndex
from whatwhere.simd import in_parallel

_LENGTHS, _OVERLAP = 25 * 1.45 ** np.arange(7), 4
_USUAL_PIXELS = 300_000
_MAX_BUDGET_FACTOR = 5  # The budgets below grow with the photo's area, up to this factor.
_FRAGMENTS, _HYPOTHESES, _SCREENED, _FINALISTS, _PERTURBED = 2500, 2500, 300, 24, 8
# Small shifts, rotations, scalings and stretches, in the shape's frame.
_GENERATORS = np.array(
    [
        [0, 0, 1, 0, 0, 0],
        [0, 0, 0, 0, 0, 1],
        [0, -1.5, 0, 1.5, 0, 0],
        [1, 0, 0, 0, 1, 0],
        [1, 0, 0, 0, -1, 0],
        [0, 1, 0, 1, 0, 0],
    ]
)
_PERTURBATIONS = np.eye(3) + 0.08 * np.pad(np.vstack([_GENERATORS, -_GENERATORS]), [(0, 0), (0, 3)]).reshape(
    -1, 3, 3
)


def place_shapes(
    index: ShapeIndex, picture: Picture, mask: NDArray[np.bool_] | None = None
) -> list[Placement]:
    """All poses that roughly fit an RGB picture where `mask` is set, best score first."""
    levels = edge_pyramid(picture.pixels, mask)
    fragments = concatenate_fragments(
        list(in_parallel(lambda octave: _fragments(levels, octave), range(len(levels))))
    )
    budget = min(max(picture.pixels[..., 0].size / _USUAL_PIXELS, 1), _MAX_BUDGET_FACTOR)
    strengths = fragments.gradients * np.sqrt(fragments.lengths)
    fragments = fragments.take(np.argsort(-strengths, kind="stable")[: int(_FRAGMENTS * budget)])
    radii = MIN_EXTENT / 2, max(picture.pixels.shape)
    hypotheses = index.vote(fragments, radii, int(_HYPOTHESES * budget))

    hypotheses = best_hypotheses(index, levels, hypotheses, SCREENING, int(_SCREENED * budget))
    hypotheses = best_hypotheses(index, levels, hypotheses, COARSE, int(_FINALISTS * budget))
    hypotheses = best_hypotheses(
        index, levels, _perturbed(hypotheses, int(_PERTURBED * budget)), REFINING, int(_FINALISTS * budget)
    )
    return final_placements(index, levels, hypotheses, picture.to_original)


def _fragments(levels: list[Edgels], octave: int) -> Fragments:
    """The contour fragments of one octave, in the picture's pixels."""
    step, edgels = 2**octave, levels[octave]
    fragments = fragments_of(edgels, chains_of(edgels, int(0.7 * _LENGTHS[0])), _LENGTHS, _OVERLAP)
    return fragments.moved(step, (step - 1) / 2 * (1 + 1j))


def _perturbed(hypotheses: PoseHypotheses, count: int) -> PoseHypotheses:
    """Add variants of the first `count` poses, which may have stuck on a parallel edge or on clutter."""
    firsts = np.repeat(np.arange(len(hypotheses.shapes))[:count], len(_PERTURBATIONS))
    extended = hypotheses.take(np.concatenate([firsts, np.arange(len(hypotheses.shapes))]))
    extended.matrices[: len(firsts)] = (hypotheses.matrices[:count, None] @ _PERTURBATIONS).reshape(-1, 3, 3)
    return extended._replace(matrices=extended.matrices / extended.matrices[:, 2:, 2:])
