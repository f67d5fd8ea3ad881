"""Content-based image retrieval: ranking pictures by global features, such as colour or texture."""

from collections.abc import Sequence

import numpy as np

from whatwhere.categories.feature_distance import By, FeatureDistance
from whatwhere.categories.sources import ImageCollection, PictureSource
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.image.draw.notebook import Hits
from whatwhere.image.io.loading import cut_out
from whatwhere.results import Hit, Progress
from whatwhere.validation import check_positive_whole


class Gallery:
    """Pictures, described once and kept in memory. One that cannot be read is left out, with a warning.

    Parameters
    ----------
    pictures : folder, list of images, dict of them by label, or Catalog
    by : name, function, or list of them
        ``"colour"``, ``"texture"``, ``"shape"``, or any feature that a `Classifier` takes and that needs
        no labels. Several are weighted equally. ``"pretrained"`` without a name is the vector that a catalog
        stores, and needs no PyTorch.
    seed : int
        For the features that learn from the pictures.
    progress : callable, optional
        Is told ``(done, total)``.

    Examples
    --------
    >>> Gallery("examples/objects", by="colour").search("examples/objects/cat.jpg", top=1)[0].label
    'cat'
    """

    def __init__(
        self, pictures: PictureSource, by: By = "colour", *, seed: int = 0, progress: Progress | None = None
    ) -> None:
        self._collection = ImageCollection(pictures)
        self._distance = FeatureDistance(self._collection, by, seed, progress)
        self._numbers, self._rows = self._distance.describe_all(range(len(self._collection)))
        self._distance.calibrate(self._rows)
        self._distance.steps.finish()
        self._first_views = {self._collection.labels[number]: number for number in reversed(self._numbers)}

    def __len__(self) -> int:
        return len(self._first_views)

    def search(self, image: ImageLike, top: int = 10, *, region: Sequence[float] | None = None) -> list[Hit]:
        """The labels that look most like a photo, each by its best view, best first.

        A score is 1 for identical features, and about 0.5 for two pictures of the gallery taken at random.

        Parameters
        ----------
        image : path, bytes, Pillow image or array
        top : int
            How many labels to list, if there are so many.
        region : (x0, y0, x1, y1), optional
            Search for this part of the photo, given in its original pixels.
        """
        check_positive_whole("top", top)
        query = self._distance.describe(image if region is None else cut_out(image, region, colour=True))
        distances = self._distance.distances(query, self._rows)[0]
        scores: dict[str, float] = {}
        for row in np.argsort(distances, kind="stable"):
            scores.setdefault(self._collection.labels[self._numbers[row]], 0.5 ** float(distances[row]))
            if len(scores) == top:
                break
        return Hits(Hit(label, score) for label, score in scores.items()).shown_with(image, self)

    def image(self, label: str) -> ImageLike:
        """The picture with this label, or its first view."""
        if label not in self._first_views:
            raise ArgumentError(f"the gallery has no picture labelled {label!r}")
        return self._collection.image(self._first_views[label])
