"""`Detector`: trained from boxes or crops, and asked where its classes appear."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL.Image import Image

from whatwhere.detectors.class_model import ClassModel
from whatwhere.detectors.inference import DEFAULT_MIN_SCORE, DetectOptions, detect_in
from whatwhere.detectors.methods import METHODS
from whatwhere.detectors.parts.finder import PartFinder
from whatwhere.detectors.protocols import Finder
from whatwhere.detectors.training.cross_validation import Validation
from whatwhere.detectors.training.dataset import WORKING_OBJECT_SIZE
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.image import ImageLike, Picture, load, load_mask, name_of
from whatwhere.image.answers import Batch
from whatwhere.image.batch import answer_each
from whatwhere.image.draw.notebook import Detections
from whatwhere.image.io.decoding import stored_size
from whatwhere.progress import ProgressTracker
from whatwhere.results import Detection, Progress
from whatwhere.storage.models import Saveable, expect, expect_array, is_tuple_of, storable
from whatwhere.validation import check_seed

if TYPE_CHECKING:
    from whatwhere.datasets import BoxSet

_MAX_PIXELS = 2**25  # A larger picture is reduced as it is decoded.


@storable("detector")
@dataclass(frozen=True, eq=False)
class Detector(Saveable):
    """Finds the instances of some classes. `train` makes one, and `whatwhere.load` opens a saved one.

    Attributes
    ----------
    validation : Validation
        The method, and how it did on pictures that were held out.
    """

    finder: Finder = field(repr=False)
    kinds: tuple[ClassModel, ...] = field(repr=False)
    colour: bool = field(repr=False)
    validation: Validation
    fingerprints: NDArray[np.uint64] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        expect(self.kinds and is_tuple_of(self.kinds, ClassModel), "a detector has classes")
        expect(self.validation.method in METHODS, "its method is known")
        expect(isinstance(self.colour, bool), "it is for colour, or for grey")
        if self.fingerprints is not None:
            expect_array(self.fingerprints, np.uint64, None)
        model = METHODS[self.validation.method].model
        expect(self.finder.is_compatible(model, len(self.kinds), self.colour), "its parts belong together")

    @classmethod
    def train(
        cls,
        dataset: "str | os.PathLike | BoxSet",
        method: str = "auto",
        *,
        neural: bool | None = None,
        progress: Progress | None = None,
        seed: int = 0,
    ) -> Self:
        """Learn every class of a labelled set.

        Parameters
        ----------
        dataset : path or BoxSet
            COCO, Pascal VOC, YOLO, LabelMe, CVAT, dlib's imglab, CSV, or ``positives/`` and ``negatives/``.
        method : str
            One of those in ``docs/training/detectors.md``, or "auto" to choose by validation.
        neural : bool, optional
            Whether "auto" tries the pretrained networks. By default it does, if they can be had.
        progress : callable, optional
            Is told ``(done, total)``. What it raises stops the training.

        Raises
        ------
        DatasetError
            If there is nothing to learn from. Single unreadable pictures are skipped with a warning.
        """
        from whatwhere.datasets import BoxSet, read_boxes  # Detecting needs none of these.
        from whatwhere.datasets.fingerprints import fingerprints_of
        from whatwhere.detectors.training.loading import load_dataset
        from whatwhere.detectors.training.train import train

        if method != "auto" and method not in METHODS:
            raise ArgumentError(f"method must be one of {', '.join(['auto', *METHODS])}, got {method!r}")
        check_seed(seed)
        box_set = dataset if isinstance(dataset, BoxSet) else read_boxes(dataset)
        names = _methods_to_try(method, neural, box_set)
        tracker = ProgressTracker(progress)
        reading, training = tracker.split(1, 19)
        reading.update(0)
        loaded = load_dataset(box_set, METHODS[names[0]].is_paired, seed, reading)
        if method == "auto":
            names = [name for name in names if METHODS[name].suits(loaded)]
        finder, class_models, validation = train(loaded, names, training)
        tracker.finish()
        paths = [each.path for each in box_set.pictures]
        return cls(finder, tuple(class_models), loaded.colour, validation, fingerprints_of(paths))

    @property
    def labels(self) -> list[str]:
        """The classes that it finds."""
        return [each.label for each in self.kinds]

    @property
    def is_paired(self) -> bool:
        """Whether it compares each frame with the previous one."""
        return METHODS[self.validation.method].is_paired

    def detect(
        self,
        image: ImageLike,
        min_score: float = DEFAULT_MIN_SCORE,
        *,
        mask: ImageLike | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        angles: ArrayLike = (0.0,),
        previous: ImageLike | None = None,
    ) -> list[Detection]:
        """The objects in a picture, best first.

        Parameters
        ----------
        image : path, bytes, Pillow image or array
        min_score : float
            A score is the chance of being right. 0.01 lists all doubtful ones too.
        mask : picture of the same size, optional
            An object's centre must lie where this is not zero.
        min_size, max_size : float, optional
            Limits on the square root of a box's area, in pixels, in place of those learned.
        angles : array_like
            The rotations to look for, clockwise in radians. Each covers about 0.2 to either side.
        previous : picture of the same size, optional
            The frame before, for a detector that `is_paired`. Without it, nothing seems to move.
        """
        options = DetectOptions.checked(min_score, min_size, max_size, angles)
        pictures = [self._load(image, options)]
        if self.is_paired:
            pictures.append(pictures[0] if previous is None else self._load(previous, options))
            if pictures[0].size != pictures[1].size:
                raise ImageError(f"{name_of(image)}: the previous frame has another size")
        allowed = pictures[0].mask if mask is None else load_mask(mask, pictures[0])
        found = detect_in(self.finder, self.kinds, pictures, allowed, options)
        return Detections(found).shown_with(image)

    def detect_many(
        self, images: Iterable[ImageLike], executor: Executor | None = None, **options: Any
    ) -> Batch[list[Detection]]:
        """For each picture in order, what `detect` gives with these `options`, or why it cannot be read.

        A detector that `is_paired` takes the pictures for consecutive frames, and works in this process.
        """
        if self.is_paired:
            frames = list(images)
            return Batch(frames, self._in_sequence(frames, options))
        return answer_each(partial(self.detect, **options), list(images), executor)

    @property
    def can_segment(self) -> bool:
        """Whether `segment` works, which takes an Implicit Shape Model."""
        return self.validation.method == "ism"

    def segment(self, image: ImageLike, detections: Sequence[Detection]) -> NDArray[np.int32]:
        """Tell figure from ground, by the words that voted for each of a picture's `detections`.

        Returns
        -------
        (height, width) ndarray
            0 on the ground, and i + 1 on the figure of ``detections[i]``. Where two meet, the first wins.
        """
        from whatwhere.detectors.parts.backprojection import segment

        if not (self.can_segment and isinstance(self.finder, PartFinder)):
            raise ArgumentError("only a detector of the method 'ism' tells figure from ground")
        return segment(self.finder, self.labels, image, detections)

    def draw(self) -> Image:
        """A picture of what was learned, for each class and shape of window."""
        from whatwhere.image.drawing import contact_sheet

        numbers, pictures = zip(*self.finder.draw(), strict=True)
        return contact_sheet(pictures, [self.labels[number] for number in numbers], side=320)

    def _in_sequence(
        self, images: Iterable[ImageLike], options: dict
    ) -> Iterator[list[Detection] | ImageError]:
        before = None
        for image in images:
            try:
                frame = load(image, colour=self.colour)
                previous = before if before is not None and before.size == frame.size else None
                before = frame
                yield self.detect(frame, previous=previous, **options)
            except ImageError as error:
                before = None
                yield error

    def _load(self, image: ImageLike, options: DetectOptions) -> Picture:
        """Decode the picture with no more detail than the smallest objects need."""
        size = stored_size(image)
        smallest = options.sizes(self.kinds, size)[:, 0].min()
        side = math.ceil(
            max(size) * min(1, WORKING_OBJECT_SIZE / smallest, math.sqrt(_MAX_PIXELS / math.prod(size)))
        )
        return load(image, colour=self.colour, max_side=side * 4 // 3, min_side=side, share=True)


def _methods_to_try(method: str, neural: bool | None, box_set: "BoxSet") -> list[str]:
    """Those that need the networks' weights are listed only once the weights are there."""
    from whatwhere.neural.choice import check_choice, choose_networks

    neural, fallback = check_choice(neural), "the methods that need no network"
    if method == "auto":
        has_networks = not box_set.crops and choose_networks(neural, fallback)
        usable = (name for name, each in METHODS.items() if has_networks or not each.needs_networks)
        return [name for name in usable if METHODS[name].is_candidate]
    if METHODS[method].needs_networks and not choose_networks(neural is not False, fallback):
        raise ArgumentError(f"the method {method!r} needs the networks, which were turned off")
    return [method]
