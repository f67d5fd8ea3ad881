"""The detection methods, by name. Importing them here also registers their storable classes."""

from collections.abc import Callable
from typing import Any, NamedTuple

from whatwhere.detectors.boosted.acf import ChannelModel
from whatwhere.detectors.boosted.viola_jones import HaarModel, SpaceTimeModel
from whatwhere.detectors.centres.head import Head
from whatwhere.detectors.centres.trainer import CentreTrainer, is_suitable
from whatwhere.detectors.parts.constellation import Constellation
from whatwhere.detectors.parts.implicit_shape import ImplicitShape
from whatwhere.detectors.parts.trainer import PartTrainer
from whatwhere.detectors.protocols import MethodTrainer
from whatwhere.detectors.sliding_window.hog import HogModel
from whatwhere.detectors.sliding_window.wavelets import WaveletModel
from whatwhere.detectors.training.dataset import DetectionDataset
from whatwhere.detectors.training.window_trainer import WindowTrainer
from whatwhere.progress import ProgressTracker


class Method(NamedTuple):
    """A detection method.

    Attributes
    ----------
    trainer, model
        The trainer is made from the model's class, the data set, and a tracker for its preparations.
    is_candidate : bool
        Whether ``method="auto"`` tries it. Of candidates that do about as well, the first is taken.
    is_paired : bool
        Whether it needs the previous frame.
    max_folds : int
        The most folds of cross-validation, up to four. Each costs a training.
    needs_networks : bool
        Whether it needs the pretrained weights.
    suits : callable
        Whether "auto" should try it on a data set.
    """

    trainer: Callable[[Any, DetectionDataset, ProgressTracker], MethodTrainer]
    model: type
    is_candidate: bool = False
    is_paired: bool = False
    max_folds: int = 4
    needs_networks: bool = False
    suits: Callable[[DetectionDataset], bool] = lambda _: True


METHODS = {
    "hog": Method(WindowTrainer, HogModel, is_candidate=True),
    "channels": Method(WindowTrainer, ChannelModel, is_candidate=True),
    "neural": Method(CentreTrainer, Head, is_candidate=True, needs_networks=True, suits=is_suitable),
    "viola-jones": Method(WindowTrainer, HaarModel, max_folds=2),
    "space-time": Method(WindowTrainer, SpaceTimeModel, is_paired=True, max_folds=2),
    "wavelets": Method(WindowTrainer, WaveletModel),
    "ism": Method(PartTrainer, ImplicitShape),
    "constellation": Method(PartTrainer, Constellation),
}
