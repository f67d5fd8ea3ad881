"""The vectors that catalogs store, as a feature for ranking and grouping pictures."""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from whatwhere import neural
from whatwhere.categories.sources import ImageCollection
from whatwhere.errors import CatalogError
from whatwhere.image import ImageLike
from whatwhere.recognition.embedding import embed
from whatwhere.recognition.reference import unchecked_reference
from whatwhere.recognition.store import ReferenceStore

FEATURE = "pretrained"
METRIC = "cosine"


class EmbeddedPictures:
    """A collection's vectors: the stored ones if it is a catalog that has them, and otherwise new ones."""

    def __init__(self, collection: ImageCollection) -> None:
        self._collection, catalog = collection, collection.catalog
        self._store: ReferenceStore | None = None
        if catalog is not None and catalog.is_neural:
            self._store = store = catalog.snapshot()
            self._ids, self._vectors = store.vectors
        else:
            neural.ensure_weights()

    def vector(self, number: int) -> NDArray[np.float32]:
        if self._store is not None:
            with suppress(IndexError, CatalogError):  # A writer has changed the object since it was listed.
                view = self._store.views_of(self._collection.labels[number])[self._collection.sources[number]]
                return _unit(self._vectors[np.searchsorted(self._ids, view)])
        return vector_of(self._collection.image(number))


def vector_of(image: ImageLike) -> NDArray[np.float32]:
    """The vector that a catalog would store for this picture, of length 1."""
    return _unit(embed(unchecked_reference(image)).vector)


def _unit(vector: NDArray[np.int8]) -> NDArray[np.float32]:
    values = vector.astype(np.float32)
    return values / (np.linalg.norm(values) or 1)
