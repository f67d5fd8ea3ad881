"""The methods, by name. Importing them here also lets a saved detector find its parts."""

from collections.abc import Callable
from typing import Any, NamedTuple

from whatwhere.detectors.boosted.acf import ChannelModel
from whatwhere.detectors.boosted.viola_jones import HaarModel, SpaceTimeModel
from whatwhere.detectors.parts.constellation import Constellation
from whatwhere.detectors.parts.implicit_shape import ImplicitShape
from whatwhere.detectors.parts.learning import PartLearner
from whatwhere.detectors.protocols import Learner
from whatwhere.detectors.sliding_window.hog import HogModel
from whatwhere.detectors.sliding_window.wavelets import WaveletModel
from whatwhere.detectors.training.dataset import Lesson
from whatwhere.detectors.training.window_trainer import WindowLearner
from whatwhere.progress import ProgressTracker


class Method(NamedTuple):
    """A way to train.

    Attributes
    ----------
    learner, model
        The first is made from the second, a lesson, and a tracker for the work of getting ready.
    is_candidate : bool
        Whether ``method="auto"`` tries it. Of candidates that do about as well, the first is taken.
    is_paired : bool
        Whether it needs the previous frame.
    most_folds : int
        Into how many folds, up to four, validation may go where one has few objects. Each is a training.
    """

    learner: Callable[[Any, Lesson, ProgressTracker], Learner]
    model: type
    is_candidate: bool = False
    is_paired: bool = False
    most_folds: int = 4


METHODS = {
    "hog": Method(WindowLearner, HogModel, is_candidate=True),
    "channels": Method(WindowLearner, ChannelModel, is_candidate=True),
    "viola-jones": Method(WindowLearner, HaarModel, most_folds=2),
    "space-time": Method(WindowLearner, SpaceTimeModel, is_paired=True, most_folds=2),
    "wavelets": Method(WindowLearner, WaveletModel),
    "ism": Method(PartLearner, ImplicitShape),
    "constellation": Method(PartLearner, Constellation),
}
