"""Ranking stored views by how like a whole picture they look: first by one vector, and then cell by cell."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.keypoints.view_synthesis import QueryImage
from whatwhere.recognition.cell_grids import GRID_CELLS, CellGrid, GridMatcher, describe, size_for
from whatwhere.recognition.embedding import VECTOR_SCALE, appearance_of, vector_of
from whatwhere.recognition.filters import WantedViews
from whatwhere.recognition.store import ReferenceStore

_PHOTO_SIDE = 640  # pixels
_ROWS = 4096  # vectors that are turned into floats at a time
_RERANKED = 32  # views
_GRID_SHARE = 0.75  # of a similarity. The rest is the vectors'.


def ranked_by_appearance(
    store: ReferenceStore, photo: QueryImage, top: int, wanted: WantedViews | None, also: Iterable[int]
) -> dict[int, float]:
    """The similarity, up to 1, of the nearest views and those in `also`.

    They show `top` labels, if there are as many.
    """
    image = Image.fromarray(photo.picture(_PHOTO_SIDE).pixels)
    crop = image.resize(size_for(image.width / image.height, GRID_CELLS), Image.Resampling.BICUBIC)
    grid, token = describe(crop, with_class=True)
    ids, cosines = store.vectors[0], vector_similarities(store, vector_of(grid, token))
    order = ids[np.argsort(-cosines, kind="stable")]
    order = order if wanted is None else order[np.isin(order, wanted.ids)]
    nearest_of_labels: dict[str, int] = {}
    for view in map(int, order):
        nearest_of_labels.setdefault(store.label(view), view)
        if len(nearest_of_labels) >= top:
            break
    views = list(dict.fromkeys([*order[:_RERANKED].tolist(), *nearest_of_labels.values(), *also]))
    by_cells, by_vectors = grid_similarities(store, grid, views), cosines[np.searchsorted(ids, views)]
    similarities = _GRID_SHARE * by_cells + (1 - _GRID_SHARE) * by_vectors
    return dict(zip(views, similarities.clip(0, 1).tolist(), strict=True))


def vector_similarities(store: ReferenceStore, vector: NDArray[np.floating]) -> NDArray[np.float32]:
    """The cosine of a unit vector with each of the store's `vectors`."""
    rows, scaled = store.vectors[1], (vector / VECTOR_SCALE).astype(np.float32)
    parts = (rows[start : start + _ROWS].astype(np.float32) for start in range(0, len(rows), _ROWS))
    return np.concatenate([np.einsum("nd,d->n", part, scaled) for part in parts])


def grid_similarities(store: ReferenceStore, grid: CellGrid, views: Sequence[int]) -> NDArray[np.float32]:
    """Of a grid with each of some `views`, which are read a few dozen at a time."""
    similarities = np.empty(len(views), np.float32)
    for start in range(0, len(views), _RERANKED):
        grids = [
            appearance_of(store.embedding(view).details).grid for view in views[start : start + _RERANKED]
        ]
        similarities[start : start + _RERANKED] = GridMatcher(grids).similarities(grid)
    return similarities
