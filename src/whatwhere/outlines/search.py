"""Finding plain shapes in a photo by alignment [1]_.

1. The photo's edges are linked into curves, at every halving of its size.
2. Bent stretches of them match those of the shapes, and vote for poses.
3. The best poses are aligned with the edges at a small size, from the matched stretch outwards.
4. Those that fit are aligned at a larger size, as homographies, and scored.
5. Shapes that claim the same edges compete.

References
----------
.. [1] D. Huttenlocher and S. Ullman, "Recognizing solid objects by alignment with an image", International
   Journal of Computer Vision 5(2), 1990.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import Picture
from whatwhere.image.filters.edges import Edgels
from whatwhere.outlines.edge_alignment import GLANCE, ROUGH, SETTLING, SMALLEST_EXTENT, levels_of
from whatwhere.outlines.edge_linking import chains_of
from whatwhere.outlines.fragments import Fragments, fragments_of, joined
from whatwhere.outlines.ranking import best_guesses
from whatwhere.outlines.selection import Placement, placements_of
from whatwhere.outlines.voting import Guesses, ShapeIndex
from whatwhere.simd import in_parallel

_LENGTHS, _OVERLAP = 25 * 1.45 ** np.arange(7), 4
_USUAL_PIXELS, _MOST_EFFORT = 300_000, 5
# For a photo of the usual size.
_FRAGMENTS, _GUESSES, _PROMISING, _FINALISTS, _SHAKEN = 2500, 2500, 300, 24, 8
# Small shifts, turns, scalings and stretches, in the shape's frame.
_NUDGES = np.array(
    [
        [0, 0, 1, 0, 0, 0],
        [0, 0, 0, 0, 0, 1],
        [0, -1.5, 0, 1.5, 0, 0],
        [1, 0, 0, 0, 1, 0],
        [1, 0, 0, 0, -1, 0],
        [0, 1, 0, 1, 0, 0],
    ]
)
_SHAKES = np.eye(3) + 0.08 * np.pad(np.vstack([_NUDGES, -_NUDGES]), [(0, 0), (0, 3)]).reshape(-1, 3, 3)


def place_shapes(
    index: ShapeIndex, picture: Picture, mask: NDArray[np.bool_] | None = None
) -> list[Placement]:
    """Every pose in an RGB picture, where `mask` is set, that came near to fitting, best score first."""
    levels = levels_of(picture.pixels, mask)
    fragments = joined(list(in_parallel(lambda height: _fragments(levels, height), range(len(levels)))))
    effort = min(max(picture.pixels[..., 0].size / _USUAL_PIXELS, 1), _MOST_EFFORT)
    merits = fragments.slopes * np.sqrt(fragments.lengths)
    fragments = fragments.take(np.argsort(-merits, kind="stable")[: int(_FRAGMENTS * effort)])
    radii = SMALLEST_EXTENT / 2, max(picture.pixels.shape)
    guesses = index.guess(fragments, radii, int(_GUESSES * effort))

    guesses = best_guesses(index, levels, guesses, GLANCE, int(_PROMISING * effort))
    guesses = best_guesses(index, levels, guesses, ROUGH, int(_FINALISTS * effort))
    guesses = best_guesses(
        index, levels, shaken(guesses, int(_SHAKEN * effort)), SETTLING, int(_FINALISTS * effort)
    )
    return placements_of(index, levels, guesses, picture.to_original)


def _fragments(levels: list[Edgels], height: int) -> Fragments:
    """The stretches of one level's curves, in the pixels of the picture."""
    step, edgels = 2**height, levels[height]
    fragments = fragments_of(edgels, chains_of(edgels, int(0.7 * _LENGTHS[0])), _LENGTHS, _OVERLAP)
    return fragments.moved(step, (step - 1) / 2 * (1 + 1j))


def shaken(guesses: Guesses, count: int) -> Guesses:
    """With variants of the first `count`, since a pose may have caught on a parallel edge or on clutter."""
    firsts = np.repeat(np.arange(len(guesses.shapes))[:count], len(_SHAKES))
    shaken = guesses.take(np.concatenate([firsts, np.arange(len(guesses.shapes))]))
    shaken.matrices[: len(firsts)] = (guesses.matrices[:count, None] @ _SHAKES).reshape(-1, 3, 3)
    return shaken._replace(matrices=shaken.matrices / shaken.matrices[:, 2:, 2:])
