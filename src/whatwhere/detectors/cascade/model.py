"""A cascade of boosted decision trees over a window of grey pixels, as data. `scan` runs it.

Each stage adds up its trees' votes, and rejects the window if they stay below its threshold (Viola and
Jones 2001). The nodes of all trees form one list, through which a window only ever moves forward. A node
tests a Haar feature, upright or tilted (Lienhart and Maydt 2002), or a multi-block local binary pattern
(Liao and others 2007). It reads the corners of boxes in an integral image.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from whatwhere.storage.models import expect, expect_array, is_number, storable

CORNERS = 16  # that a node may read
_MAX_WINDOW_AREA = 2**16  # of a window, so that the sum of its squared pixels fits 32 bits


@storable("haar tests")
@dataclass(frozen=True, eq=False)
class HaarTests:
    """A test holds if ``sum(weights * sums over boxes) < threshold * area * deviation``.

    The area and the standard deviation are those of the window without its outermost pixels.

    Attributes
    ----------
    boxes : (N, 3, 4) int32 ndarray
        ``x, y, width, height`` within the window. Those that are not used are all zero.
    weights : (N, 3) float32 ndarray
    tilted : (N,) bool ndarray
        Whether the boxes are turned clockwise by 45 degrees about ``x, y``, and so have twice the pixels.
    thresholds : (N,) float32 ndarray
    min_deviation : float
        In grey levels. A window with no more than this is rejected untested.
    layers : (N, 3) int32 ndarray
        Which of a stack of pictures each box reads. The deviation is the first one's, and only it is tilted.
    """

    boxes: NDArray[np.int32]
    weights: NDArray[np.float32]
    tilted: NDArray[np.bool_]
    thresholds: NDArray[np.float32]
    min_deviation: float
    layers: NDArray[np.int32]

    def __post_init__(self) -> None:
        expect_array(self.boxes, np.int32, None, 3, 4)
        expect_array(self.weights, np.float32, len(self.boxes), 3)
        expect_array(self.tilted, np.bool_, len(self.boxes))
        expect_array(self.thresholds, np.float32, len(self.boxes))
        expect_array(self.layers, np.int32, len(self.boxes), 3)
        expect(
            (self.layers >= 0).all() and not (self.layers.any() and self.tilted.any()), "layers are upright"
        )
        expect((self.boxes >= 0).all(), "no rectangle has a negative place or size")
        expect(is_number(self.min_deviation, 0, 128), "the least deviation is in 0..128")

    def corners(self) -> NDArray[np.int64]:
        """(3, N, `CORNERS`): the integral (a layer's, or 1 if tilted), x and y. A box has four in a row."""
        x, y, width, height = self.boxes.astype(np.int64).transpose(2, 0, 1)[..., None]
        tilted = self.tilted[:, None, None]
        along, down = width * [0, 1, 0, 1], height * [0, 0, 1, 1]
        planes = tilted + self.layers[..., None]
        corners = np.stack(np.broadcast_arrays(planes, x + along - tilted * down, y + down + tilted * along))
        return np.pad(corners.reshape(3, -1, 12), ((0, 0), (0, 0), (0, CORNERS - 12)))

    @cached_property
    def numbers(self) -> NDArray:
        """What a kernel needs of each node, beside its corners."""
        return np.column_stack([self.weights, self.thresholds])


@storable("lbp tests")
@dataclass(frozen=True, eq=False)
class LbpTests:
    """A test holds if the pattern of 3 x 3 cells is in its subset.

    A pattern has a bit for each outer cell whose sum is at least the middle one's. The highest bit is the
    top-left cell's, and the others follow clockwise.

    Attributes
    ----------
    cells : (N, 4) int32 ndarray
        ``x, y, width, height`` of the top-left cell.
    subsets : (N, 8) int32 ndarray
        Pattern ``p`` is bit ``p % 32`` of word ``p // 32``.
    """

    cells: NDArray[np.int32]
    subsets: NDArray[np.int32]

    def __post_init__(self) -> None:
        expect_array(self.cells, np.int32, None, 4)
        expect_array(self.subsets, np.int32, len(self.cells), 8)
        expect((self.cells >= 0).all(), "no rectangle has a negative place or size")

    def corners(self) -> NDArray[np.int64]:
        """As those of `HaarTests`: the grid of 4 x 4, row by row."""
        x, y, width, height = self.cells.astype(np.int64).T[..., None]
        down, along = np.divmod(np.arange(CORNERS), 4)
        return np.stack(np.broadcast_arrays(0, x + width * along, y + height * down))

    @cached_property
    def numbers(self) -> NDArray:
        """What a kernel needs of each node, beside its corners."""
        return self.subsets


@storable("cascade")
@dataclass(frozen=True, eq=False)
class Cascade:
    """Stages of trees.

    Attributes
    ----------
    window : (width, height)
    tests : HaarTests or LbpTests
        One for each of the N nodes.
    votes : (N, 2) float32 ndarray
        What a node adds to its stage's sum if its test holds, and if it does not.
    following : (N, 2) int32 ndarray
        The node that comes next in either case: a child, or after a leaf the next tree's root. So for
        stumps both are the node's own index plus one.
    stage_ends : (S,) int32 ndarray
        The index after each stage's last node.
    stage_thresholds : (S,) float32 ndarray
        The least sum that passes each stage.
    is_chained : bool
        Whether a stage's sum starts at the margin by which the stage before was passed, and not at zero.
    """

    window: tuple[int, int]
    tests: HaarTests | LbpTests
    votes: NDArray[np.float32]
    following: NDArray[np.int32]
    stage_ends: NDArray[np.int32]
    stage_thresholds: NDArray[np.float32]
    is_chained: bool = False

    def __post_init__(self) -> None:
        width, height = self.window
        expect(
            all(isinstance(side, int) and side >= 3 for side in self.window)
            and width * height <= _MAX_WINDOW_AREA,
            f"the window is at least 3 x 3, with at most {_MAX_WINDOW_AREA} pixels",
        )
        expect(isinstance(self.tests, HaarTests | LbpTests), "the tests are of Haar or LBP features")
        expect(isinstance(self.is_chained, bool), "its stages are chained, or are not")
        count = len(self.tests.numbers)
        expect_array(self.votes, np.float32, count, 2)
        expect_array(self.following, np.int32, count, 2)
        expect_array(self.stage_ends, np.int32, None)
        expect_array(self.stage_thresholds, np.float32, len(self.stage_ends))
        expect(abs(self.votes).sum(dtype=float) < 1e30, "the votes have a finite sum")
        lengths = np.diff([0, *self.stage_ends.tolist()])
        expect(len(lengths) and lengths.min() > 0 and lengths.sum() == count, "each stage has some nodes")
        nodes, ends = np.arange(count)[:, None], self.stage_ends.repeat(lengths)[:, None]
        expect(((nodes < self.following) & (self.following <= ends)).all(), "nodes lead on within a stage")
        _, x, y = corners = self.tests.corners()
        expect(corners.min() >= 0 and x.max() <= width and y.max() <= height, "features lie in the window")

    @cached_property
    def corners(self) -> NDArray[np.int32]:
        """The `corners` of its tests, as the kernels read them."""
        return np.ascontiguousarray(self.tests.corners(), np.int32)

    @cached_property
    def is_tilted(self) -> bool:
        """Whether any feature is tilted."""
        return isinstance(self.tests, HaarTests) and bool(self.tests.tilted.any())

    @cached_property
    def layers(self) -> int:
        """How many pictures it reads."""
        return 1 if self.is_tilted else int(self.corners[0].max()) + 1

    @cached_property
    def has_trees(self) -> bool:
        """Whether any node has a child. Otherwise all are stumps."""
        return bool((self.following != np.arange(1, len(self.following) + 1)[:, None]).any())
