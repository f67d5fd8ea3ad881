"""A concept, such as sky, water or grass, for each block of a grid.

J. Vogel and B. Schiele, "Semantic modeling of natural scenes for content-based image retrieval", IJCV 2007.
As there, each block is classified by itself, from its colour and texture, and how often each concept occurs
describes the scene.
"""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.categories.classifier import Classifier
from whatwhere.categories.features.lookup import Feature
from whatwhere.categories.segmentation.drawing import draw_blocks
from whatwhere.datasets import read_classes
from whatwhere.datasets.masks import has_masks, pair_masks, read_mask
from whatwhere.errors import ImageError
from whatwhere.image import ImageLike, Picture, load
from whatwhere.image.batch import attempt_each, usable
from whatwhere.image.draw.notebook import Shown
from whatwhere.image.io.decoding import upright_size
from whatwhere.progress import ProgressTracker, advancing, no_progress
from whatwhere.results import Progress
from whatwhere.simd.threads import on_one_thread
from whatwhere.storage.models import Saveable, expect, storable
from whatwhere.validation import check_seed, check_whole

DEFAULT_FEATURES = ("colour_histogram", "colour_moments", "lbp", "haralick", "blemishes")

#: Each picture's concepts, with the mask of each, or None if it fills the picture.
_ConceptMasks: TypeAlias = Mapping[Path, Mapping[str, Path | None]]

_MAX_SIDE = 640  # pixels, to which a picture is reduced
_MIN_BLOCK = 8  # pixels, as are the next three
_MIN_DEFAULT_BLOCK = 16
_MAX_DEFAULT_BLOCK = 64
_MIN_THREADED_BLOCK = 128
_DEFAULT_GRID = 10  # blocks along a picture's long side, as in the paper
_BLOCKS_PER_CONCEPT = 160
_MAX_PICTURES_PER_CONCEPT = 400
_MIN_COVERAGE = 0.75  # the share of a block that a mask must cover for it to be an example


@dataclass(frozen=True, eq=False)
class BlockMap(Shown):
    """The concepts in a grid of equal cells that covers a picture.

    Attributes
    ----------
    concepts : tuple of str
    probabilities : (rows, columns, concepts) ndarray
    size : (width, height)
        Of the picture.
    """

    concepts: tuple[str, ...]
    probabilities: NDArray[np.float64] = field(repr=False)
    size: tuple[int, int]

    @property
    def labels(self) -> NDArray[np.str_]:
        """The likeliest concept of each cell, as (rows, columns)."""
        return np.array(self.concepts)[self.probabilities.argmax(axis=2)]

    @property
    def scores(self) -> NDArray[np.float64]:
        """The probability of each of the `labels`."""
        return self.probabilities.max(axis=2)

    @property
    def shares(self) -> dict[str, float]:
        """How much of the picture each concept covers, the largest first."""
        labels = self.labels
        shares = {concept: float(np.mean(labels == concept)) for concept in self.concepts}
        return dict(sorted(shares.items(), key=lambda entry: -entry[1]))

    def draw(self, image: ImageLike) -> Image.Image:
        """The picture with each cell tinted in its concept's colour, above a legend."""
        return draw_blocks(image, self.probabilities.argmax(axis=2), self.concepts)

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints. Its `label` is the commonest concept, and `score` its share."""
        shares = {concept: round(share, 4) for concept, share in self.shares.items()}
        label, score = next(iter(shares.items()))
        grids = {"labels": self.labels.tolist(), "scores": self.scores.round(4).tolist()}
        return {"label": label, "score": score, "shares": shares} | grids

    _picture = draw


@storable("block classifier")
@dataclass(frozen=True, eq=False)
class BlockClassifier(Saveable):
    """Labels the blocks of a picture. Make one with `train`, or with `whatwhere.load`.

    Attributes
    ----------
    classifier : Classifier
        Of single blocks. Its `labels` are the concepts.
    block : int
        A block's side in pixels, once a picture is reduced to 640 at most.
    """

    classifier: Classifier
    block: int

    def __post_init__(self) -> None:
        expect(isinstance(self.classifier, Classifier), "there is a classifier")
        check_whole("block", self.block, _MIN_BLOCK, _MAX_SIDE)

    @classmethod
    def train(
        cls,
        folder: str | os.PathLike,
        *,
        block: int | None = None,
        features: Feature | Sequence[Feature] | None = None,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> Self:
        """Learn the concepts. A picture or mask that cannot be used is left out, with a warning.

        Parameters
        ----------
        folder : path
            With a subfolder of patches or whole pictures for each concept. Or with ``images/``, and in
            ``masks/CONCEPT/`` a mask of the same name for each picture that shows the concept.
        block : int, optional
            By default a patch's side, or a tenth of a masked picture's, within 16 to 64 pixels.
        features : name, function, or list of them, optional
            As for a `Classifier`. The default fuses features of colour, texture and blemishes.
        """
        check_seed(seed)
        marked = read_concepts(folder)
        block = _default_block(marked) if block is None else block
        check_whole("block", block, _MIN_BLOCK, _MAX_SIDE)
        tracker = ProgressTracker(progress, steps=999)
        cut, learned = (half.update for half in tracker.split(1, 1))
        blocks, concepts, sources = training_blocks(
            marked, block, seed, ProgressTracker(cut, len(marked)).advance
        )
        fused = DEFAULT_FEATURES if features is None else features
        with _threads_for(block):
            classifier = Classifier.train(
                blocks, concepts, features=fused, groups=sources, seed=seed, progress=learned
            )
        tracker.finish()
        return cls(classifier, block)

    def label(self, image: ImageLike) -> BlockMap:
        """The concept of each block, and how likely it is."""
        picture, concepts = _working_picture(image), self.classifier.labels
        grid = _grid_of(picture.pixels.shape, self.block)
        with _threads_for(self.block):
            probabilities = self.classifier.probabilities(_cut(picture.pixels, self.block, grid))
        return BlockMap(concepts, probabilities.reshape(*grid, len(concepts)), picture.size).shown_with(image)


def read_concepts(folder: str | os.PathLike) -> _ConceptMasks:
    """From ``images/`` and ``masks/CONCEPT/``, or else from a folder of pictures a concept."""
    if has_masks(folder):
        return pair_masks(folder, by_class=True)
    return {path: {concept: None} for concept, paths in read_classes(folder).items() for path in paths}


def training_blocks(
    marked: _ConceptMasks, block: int, seed: int, advance: Callable[[], object] = no_progress
) -> tuple[list[NDArray[np.uint8]], list[str], list[Path]]:
    """A bounded number of each concept's blocks, from as many pictures as possible, with the concept and the
    picture of each.
    """
    pictures = Counter(concept for concepts in marked.values() for concept in concepts)
    seen, read = Counter[str](), []
    for path, concepts in marked.items():
        seen.update(list(concepts))
        if any((seen[each] - 1) % -(-pictures[each] // _MAX_PICTURES_PER_CONCEPT) == 0 for each in concepts):
            read.append(path)

    def blocks_of(path: Path) -> list[tuple[NDArray[np.uint8], str]]:
        picture = _working_picture(path)
        shares = {each: -(-_BLOCKS_PER_CONCEPT // pictures[each]) for each in marked[path]}
        return [
            (pixels.copy(), concept)
            for concept, mask in marked[path].items()
            for pixels in _covered(picture, mask, block, seed)[: shares[concept]]
        ]

    answers = advancing(attempt_each(blocks_of, read), advance)
    found = [(*each, path) for path, own in usable(read, answers) for each in own]
    if missing := sorted(set(pictures) - {concept for _, concept, _ in found}):
        raise ImageError(
            f"{missing[0]}: no picture gives a block of {block} pixels of it: try a smaller block"
        )
    return [each[0] for each in found], [each[1] for each in found], [each[2] for each in found]


def _threads_for(block: int) -> AbstractContextManager[None]:
    """Small blocks are described on one thread, since their time goes on Python code that holds the GIL."""
    return on_one_thread() if block < _MIN_THREADED_BLOCK else nullcontext()


def _working_picture(image: ImageLike) -> Picture:
    """The picture at the size at which blocks are cut."""
    return load(image, colour=True, max_side=_MAX_SIDE, share=True)


def _grid_of(shape: tuple[int, ...], block: int) -> tuple[int, int]:
    """The rows and columns of cells of about a block's size."""
    return max(round(shape[0] / block), 1), max(round(shape[1] / block), 1)


def _cut(pixels: NDArray, block: int, grid: tuple[int, int]) -> list[NDArray]:
    """A view of the block about the middle of each cell, in reading order. Nothing is resampled."""
    tops, lefts = (
        ((np.arange(cells) + 0.5) * extent / cells - block / 2).round().clip(0, max(extent - block, 0))
        for extent, cells in zip(pixels.shape, grid, strict=False)
    )
    return [pixels[y : y + block, x : x + block] for y in map(int, tops) for x in map(int, lefts)]


def _default_block(marked: _ConceptMasks) -> int:
    """A tenth of a masked picture's long side, as in the paper, or else a patch's short side."""
    sides = []
    for path in list(marked)[:: -(-len(marked) // 100)]:
        with suppress(ImageError):  # Cutting names it.
            short, long = sorted(upright_size(path))
            sides.append(long // _DEFAULT_GRID if any(marked[path].values()) else short)
    return int(np.clip(median(sides or [0]), _MIN_DEFAULT_BLOCK, _MAX_DEFAULT_BLOCK))


def _covered(picture: Picture, mask: Path | None, block: int, seed: int) -> list[NDArray[np.uint8]]:
    """The blocks that mostly show the concept, shuffled. Under a mask they overlap, to find small areas."""
    inside = picture.mask if mask is None else read_mask(mask, picture)
    grid = _grid_of(picture.pixels.shape, block if inside is None else block // 2)
    blocks = _cut(picture.pixels, block, grid)
    if inside is not None:
        covers = zip(blocks, _cut(inside, block, grid), strict=True)
        blocks = [pixels for pixels, cover in covers if cover.mean() >= _MIN_COVERAGE]
    return [blocks[at] for at in np.random.default_rng(seed).permutation(len(blocks))]
