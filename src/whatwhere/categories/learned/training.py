"""From the user's pictures to a trained network, in bounded time and memory."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.categories.features.inputs import FitData
from whatwhere.categories.learned.encoder import SIDE, Encoder, square
from whatwhere.errors import ArgumentError, needs_extra
from whatwhere.image import ImageLike
from whatwhere.progress import no_progress
from whatwhere.results import Progress
from whatwhere.simd import stream_in_parallel
from whatwhere.validation import check_seed, check_whole

STEPS = {"autoencoder": 200, "gan": 200, "cnn": 250}
_MAX_STEPS = 1_000_000
_MAX_PICTURES = 2000  # held in memory


def train(
    method: str,
    images: Sequence[ImageLike],
    labels: ArrayLike | None,
    steps: int,
    seed: int,
    progress: Progress | None = None,
) -> Encoder:
    """`method` is one of `STEPS`. Only ``"cnn"`` reads the `labels`."""
    check_whole("steps", steps, 0, _MAX_STEPS)
    check_seed(seed)
    if not images:
        raise ArgumentError(f"{method} needs pictures to learn from")
    classes = np.zeros(len(images), np.intp)
    if method == "cnn":
        classes = np.unique(np.asarray(labels), return_inverse=True)[1]
        if np.ndim(np.asarray(labels)) != 1 or len(classes) != len(images) or not classes.any():
            raise ArgumentError("cnn needs a label for each picture, and two classes or more")
    with needs_extra("learned", f"the feature {method}"):
        from whatwhere.categories.learned import methods
        from whatwhere.categories.learned.trainer import NetworkTrainer

    random = np.random.default_rng(seed)
    kept = _balanced_sample(classes, random)
    squares = stream_in_parallel(square, [images[index] for index in kept])
    pictures: NDArray = np.fromiter(squares, np.dtype((np.uint8, (SIDE, SIDE, 3))), len(kept))
    trainer = NetworkTrainer(pictures, classes[kept], steps, random, progress or no_progress)
    return trainer.run(getattr(methods, method))


def fit_encoder(method: str, data: FitData) -> Encoder:
    """The `argument` of the data is the number of steps, as in ``"gan:2000"``."""
    if data.argument and not data.argument.isdecimal():
        raise ArgumentError(f"{method}: takes a number of steps, as in {method}:1000, got {data.argument!r}")
    steps = training_steps(f"{method}:{data.argument}")
    return train(method, data.images, data.labels, steps, data.seed, lambda *_: data.advance())


def training_steps(feature: object) -> int:
    """The training steps of a feature, which are 0 unless it is one of the networks that are trained here."""
    method, _, argument = feature.partition(":") if isinstance(feature, str) else ("", "", "")
    return int(argument) if method in STEPS and argument.isdecimal() else STEPS.get(method, 0)


def _balanced_sample(classes: NDArray[np.intp], random: np.random.Generator) -> NDArray[np.intp]:
    """Indices of as many pictures as are kept in memory. The classes take turns, so a rare one stays."""
    members = [random.permutation(np.flatnonzero(classes == each)) for each in range(classes.max() + 1)]
    turns = np.concatenate([np.arange(len(each)) for each in members])
    return np.concatenate(members)[np.argsort(turns, kind="stable")[:_MAX_PICTURES]]
