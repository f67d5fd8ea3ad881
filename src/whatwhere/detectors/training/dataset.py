"""A training set in memory: images at their working size, and statistics of each class."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.size_prior import SizeRange
from whatwhere.detectors.training.images import TrainingImage, instances
from whatwhere.detectors.training.symmetry import is_mirror_symmetric
from whatwhere.geometry.boxes import sizes_of
from whatwhere.lazy import cached_property

WORKING_OBJECT_SIZE = 80  # pixels. Pictures are reduced until their smallest objects have this size.


@dataclass(frozen=True, eq=False)
class DetectionDataset:
    """The classes and images to train on. The frames are RGB if `colour`, and otherwise grey."""

    labels: tuple[str, ...]
    images: list[TrainingImage] = field(repr=False)
    colour: bool
    seed: int = 0

    @cached_property
    def from_crops(self) -> list[bool]:
        """For each class, whether it has crops."""
        on_mosaics = {number for image in self.images if image.is_mosaic for number in image.classes.tolist()}
        return [number in on_mosaics for number in range(len(self.labels))]

    @cached_property
    def mirrored(self) -> list[bool]:
        """For each class, whether the mirror image of an instance is an instance too."""
        return [bool(is_mirror_symmetric(self.images, number, 1)) for number in range(len(self.labels))]

    @cached_property
    def upright(self) -> list[bool]:
        """For each class, whether an instance that is upside down can serve as a negative."""
        return [is_mirror_symmetric(self.images, number, 0) is False for number in range(len(self.labels))]

    @cached_property
    def small_sizes(self) -> list[float]:
        """For each class, the size of its smaller instances in the images' pixels."""
        by_class = ([box for _, box in instances(self.images, number)] for number in range(len(self.labels)))
        return [float(np.quantile(sizes_of(np.array(boxes)), 0.1)) for boxes in by_class]

    @cached_property
    def size_ranges(self) -> list[SizeRange]:
        return [SizeRange.of(self.images, number, crops) for number, crops in enumerate(self.from_crops)]

    def no_negatives_error(self, number: int) -> Exception:
        """The error for a class that has no negatives."""
        from whatwhere.datasets import DatasetError

        label = self.labels[number]
        return DatasetError(f"nothing shows what is not {label!r}: add pictures without it, in negatives/")

    def sizes_in(self, image: TrainingImage) -> NDArray[np.float64]:
        """The sizes to search for in an image, as `Finder.find` takes them."""
        return np.array([extent.range_in(image.size) for extent in self.size_ranges]) * image.scale
