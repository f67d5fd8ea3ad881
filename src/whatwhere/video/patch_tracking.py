"""Tracking an object that was found by its appearance, on the pixels of an earlier frame.

Such an object has no plane that its reference could be laid on. So a small patch of the frame is sought in
later ones, by normalised cross-correlation at a few scales. The patch is renewed only once it has changed,
which limits the drift.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.verification.colour import view_colours

_SIDE = 24  # pixels of the patch, whatever the box's shape
_REACH = 10  # pixels of the patch, on each side of the prediction
_SCALES = 1 / 1.04, 1.04
_STEPS = 0.5, 0.25, 0.125  # pixels of the patch, in which the place is refined
_MIN_CORRELATION = 0.6  # With less, the object is lost.
_FRESH_CORRELATION = 0.85  # With less, the patch is renewed.
_NOISE = 1.0  # grey levels. A patch without more contrast correlates with nothing.
# Weights that fall towards the box's edge, where the background is.
_WEIGHTS = np.outer(*[np.sin(np.pi * (np.arange(_SIDE) + 0.5) / _SIDE)] * 2).ravel().astype(np.float32)
_WEIGHTS /= _WEIGHTS.sum()


class PatchTracker:
    """Follows what lies within four `corners` of a frame."""

    def __init__(self, greys: Mipmap, corners: NDArray[np.float64]) -> None:
        self._patch = _normalised(_window(greys, _to_frame(corners), 0).ravel())

    def follow(
        self, greys: Mipmap, corners: NDArray[np.float64], shift: NDArray[np.float64]
    ) -> NDArray[np.float64] | None:
        """The motion, as a matrix, of what was last within `corners` and is expected to move by `shift`."""
        last = _to_frame(corners)
        for start in _moved(*shift) @ last, last:
            windows = sliding_window_view(_window(greys, start, _REACH), (_SIDE, _SIDE))
            correlations = self._correlations(windows.reshape(*windows.shape[:2], -1))
            y, x = divmod(int(correlations.argmax()), correlations.shape[1])
            best, correlation = self._refined(greys, start @ _moved(x - _REACH, y - _REACH))
            if correlation >= _MIN_CORRELATION:
                if correlation < _FRESH_CORRELATION:
                    self._patch = _normalised(_window(greys, best, 0).ravel())
                return best @ np.linalg.inv(last)
        return None

    def _refined(self, greys: Mipmap, best: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
        """Hill climbing in place and scale, with the correlation that it reaches."""
        shifts = [[_moved(*step * each) for each in (*np.eye(2), *-np.eye(2))] for step in _STEPS]
        for changes in shifts[0], [np.diag([scale, scale, 1]) for scale in _SCALES], *shifts[1:]:
            trials = [best, *(best @ change for change in changes)]
            correlations = self._correlations(np.array([_window(greys, each, 0).ravel() for each in trials]))
            best = trials[correlations.argmax()]
        return best, float(correlations.max())

    def _correlations(self, windows: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.einsum("...p,p->...", _normalised(windows), self._patch * _WEIGHTS)


def _to_frame(corners: NDArray[np.float64]) -> NDArray[np.float64]:
    """From pixels of the patch, counted from its middle."""
    across, down = (corners[1] - corners[0]) / _SIDE, (corners[3] - corners[0]) / _SIDE
    return np.vstack([np.column_stack([across, down, corners.mean(axis=0)]), [0, 0, 1]])


def _moved(x: float, y: float) -> NDArray[np.float64]:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def _window(greys: Mipmap, to_frame: NDArray[np.float64], margin: int) -> NDArray[np.float32]:
    side = _SIDE + 2 * margin
    return view_colours([greys], to_frame @ _moved((1 - side) / 2, (1 - side) / 2), (side, side))[0]


def _normalised(windows: NDArray[np.float32]) -> NDArray[np.float32]:
    centred = windows - np.einsum("...p,p->...", windows, _WEIGHTS)[..., None]
    return centred / np.sqrt(np.einsum("...p,p->...", centred * centred, _WEIGHTS) + _NOISE**2)[..., None]
