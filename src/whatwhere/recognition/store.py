"""What recognition reads of a catalog."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from whatwhere.keypoints.features import Features
from whatwhere.recognition.embedding import Embedding
from whatwhere.recognition.filters import WantedViews
from whatwhere.recognition.reference import Reference, StoredPicture
from whatwhere.words import Candidate

if TYPE_CHECKING:
    from whatwhere.outlines.voting import ShapeIndex


class ReferenceStore(Protocol):
    """The stored views of all objects, by id, as they were at one moment. Threads may share it."""

    def __len__(self) -> int:
        """The number of views."""

    def view_ids(self) -> tuple[int, ...]:
        """All views, in the order of their addition. It reads them all, so it suits small catalogs."""

    def each_view(self) -> Iterator[int]:
        """The same, read only as far as they are needed."""

    def views_of(self, label: str) -> list[int]:
        """The views of one object."""

    def label(self, view_id: int) -> str:
        """The object that a view shows."""

    def nth(self, view_id: int) -> int:
        """How many views its label had before it."""

    def picture(self, view_id: int) -> StoredPicture:
        """A view as it is stored."""

    def reference(self, view_id: int) -> Reference:
        """A view with what is derived from it."""

    def rank(self, features: Features, top: int, among: WantedViews | None = None) -> list[Candidate] | None:
        """The views that share most visual words with a photo, or None if there is no inverted file."""

    @property
    def is_neural(self) -> bool:
        """Whether every view has an embedding, and queries may use the networks."""

    def embedding(self, view_id: int) -> Embedding:
        """Of a neural store only. Recent ones are cached."""

    @property
    def vectors(self) -> tuple[NDArray[np.int64], NDArray[np.int8]]:
        """Of a neural store only: the ids of all views, ascending, and their ``(N, VECTOR_SIZE)`` vectors."""

    @property
    def textureless_views(self) -> Mapping[int, int]:
        """The textureless views, which are found by their outlines, each with its number of keypoints."""

    @property
    def shape_index(self) -> "ShapeIndex":
        """The outlines of the textureless views, in their order. There must be one."""
