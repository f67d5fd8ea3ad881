"""OpenCV's two XML formats: that of ``opencv_traincascade``, and the older one of ``opencv_haartraining``.

Both list stages of trees. The current one keeps its features apart, and refers to them by number.
"""

import re
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.cascade.model import Cascade, HaarTests, LbpTests
from whatwhere.errors import ModelError
from whatwhere.storage.models import expect

_MIN_DEVIATION = 10.0  # grey levels. OpenCV skips flatter windows.
_SLACK = np.float32(1e-5)  # OpenCV takes this off each stage's threshold.
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)


class _Nodes(NamedTuple):
    """The nodes of all trees, a row each."""

    features: NDArray
    splits: NDArray  # a threshold, or a subset
    children: NDArray  # counted within the tree, and 0 for a leaf
    votes: NDArray
    sizes: NDArray  # how many each tree has


def read_xml(path: Path) -> Cascade:
    """The cascade in a file of either format. The parser fetches nothing."""
    try:
        # OpenCV allows comments that XML does not, with rules of dashes and any bytes.
        text = _COMMENT.sub(lambda comment: b"\n" * comment[0].count(b"\n"), path.read_bytes())
        root = ElementTree.fromstring(text.lstrip())
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ModelError(f"{path}: this is not valid XML: {error}") from error
    top = root.find("*[stages]")
    if root.tag != "opencv_storage" or top is None:
        raise ModelError(f"{path}: this is not an OpenCV cascade")
    kind = top.findtext("featureType", "HAAR").strip()
    if kind not in ("HAAR", "LBP"):
        raise ModelError(f"{path}: only HAAR and LBP cascades can be run, and this one is of {kind!r}")
    try:
        return _cascade(top, kind == "HAAR")
    except ValueError as error:
        raise ModelError(f"{path}: the cascade is damaged: {error}") from error


def _cascade(top: Element, is_haar: bool) -> Cascade:
    is_old, stages = top.find("size") is not None, list(_child(top, "stages"))
    groups = [_child(stage, "trees" if is_old else "weakClassifiers") for stage in stages]
    trees = list(chain(*groups))
    expect(trees, "there are trees")
    if is_old:
        nodes, window = _old_nodes(trees), _table([top], "size", 2)
    else:
        nodes = _nodes(trees, list(_child(top, "features")), is_haar)
        window = np.hstack([_table([top], "width"), _table([top], "height")])
    thresholds = _single(_table(stages, "stage_threshold" if is_old else "stageThreshold")[:, 0]) - _SLACK
    ends = np.append(0, nodes.sizes.cumsum())[np.cumsum([*map(len, groups)])]
    (width, height), tests = _whole(window[0]).tolist(), _tests(nodes, is_haar or is_old)
    return Cascade((width, height), tests, _single(nodes.votes), _following(nodes), _whole(ends), thresholds)


def _nodes(trees: list[Element], features: list[Element], is_haar: bool) -> _Nodes:
    """A node is two branches, a feature's number and the split. A branch of ``-k`` is leaf ``k``."""
    length = 4 if is_haar else 11
    numbers, counts = _numbers([_child(tree, "internalNodes") for tree in trees])
    expect(not (counts % length).any(), f"each node has {length} numbers")
    rows, sizes = numbers.reshape(-1, length), counts // length
    branches, votes = rows[:, :2], np.zeros((len(rows), 2))
    is_leaf = branches <= 0
    tree_of = np.arange(len(trees)).repeat(sizes)[is_leaf.nonzero()[0]]
    leaves, counts = _numbers([_child(tree, "leafValues") for tree in trees])
    within = _indices(-branches[is_leaf], counts[tree_of], "leaf")
    votes[is_leaf] = leaves[(counts.cumsum() - counts)[tree_of] + within]
    table = _haar_features(features) if is_haar else _table(features, "rect", 4)
    used = table[_indices(rows[:, 2], len(table), "feature")]
    return _Nodes(used, rows[:, 3:], np.maximum(branches, 0), votes, sizes)


def _old_nodes(trees: list[Element]) -> _Nodes:
    nodes = list(chain(*trees))
    children, votes = np.zeros((2, len(nodes), 2))
    for side, name in enumerate(("left", "right")):
        is_fork = np.array([node.find(f"{name}_node") is not None for node in nodes], bool)
        children[is_fork, side] = _table(list(compress(nodes, is_fork)), f"{name}_node")[:, 0]
        votes[~is_fork, side] = _table(list(compress(nodes, ~is_fork)), f"{name}_val")[:, 0]
        expect((children[is_fork, side] > 0).all(), "a child comes after its parent")
    features = _haar_features([_child(node, "feature") for node in nodes])
    return _Nodes(features, _table(nodes, "threshold"), children, votes, np.array([*map(len, trees)]))


def _haar_features(features: list[Element]) -> NDArray:
    """For each, three times ``x, y, width, height, weight``, and whether it is tilted."""
    groups = [_child(feature, "rects") for feature in features]
    sizes, (numbers, counts) = np.array([*map(len, groups)], int), _numbers(list(chain(*groups)))
    is_sound = (counts == 5).all() and ((sizes > 0) & (sizes <= 3)).all()
    expect(is_sound, "a feature has up to 3 rectangles of 5 numbers")
    table = np.zeros((len(features), 16))
    table[np.arange(16) < 5 * sizes[:, None]] = numbers
    table[:, 15] = [float(feature.findtext("tilted", "0")) for feature in features]
    return table


def _following(nodes: _Nodes) -> NDArray[np.int32]:
    sizes, children = nodes.sizes, _whole(nodes.children)
    expect(sizes.all(), "of the trees, each has a node")
    size, end = sizes.repeat(sizes)[:, None], sizes.cumsum().repeat(sizes)[:, None]
    expect((children < size).all(), "a child is a node of its tree")
    return _whole(np.where(children > 0, end - size + children, end))


def _tests(nodes: _Nodes, is_haar: bool) -> HaarTests | LbpTests:
    if not is_haar:
        return LbpTests(_whole(nodes.features), _whole(nodes.splits))
    boxes, tilted = nodes.features[:, :15].reshape(-1, 3, 5), _whole(nodes.features[:, 15]) != 0
    weights, thresholds = _single(boxes[..., 4]), _single(nodes.splits[:, 0])
    layers = np.zeros(weights.shape, np.int32)
    return HaarTests(_whole(boxes[..., :4]), weights, tilted, thresholds, _MIN_DEVIATION, layers)


def _child(element: Element, name: str) -> Element:
    if (child := element.find(name)) is None:
        raise ValueError(f"<{name}> is missing")
    return child


def _numbers(elements: list[Element]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """All that they hold, and how many each."""
    texts = [element.text or "" for element in elements]
    counts = np.fromiter(map(len, map(str.split, texts)), np.intp, len(texts))
    return np.array(" ".join(texts).split(), np.float64), counts


def _table(parents: list[Element], name: str, width: int = 1) -> NDArray[np.float64]:
    """A row for the child `name` of each."""
    numbers, counts = _numbers([_child(parent, name) for parent in parents])
    if len(wrong := counts[counts != width]):
        raise ValueError(f"<{name}> holds {wrong[0]} numbers, not {width}")
    return numbers.reshape(-1, width)


def _indices(numbers: NDArray, ends: NDArray | int, name: str) -> NDArray[np.intp]:
    if len(wrong := numbers[~((numbers >= 0) & (numbers < ends) & (numbers == np.floor(numbers)))]):
        raise ValueError(f"there is no {name} {wrong[0]:g}")
    return numbers.astype(np.intp)


def _whole(numbers: Any) -> NDArray[np.int32]:
    array = np.asarray(numbers)
    fits = (array >= -(2**31)) & (array < 2**31) & (array == np.floor(array))
    expect(fits.all(), "sizes, places, indices and subsets are whole numbers of 32 bits")
    return np.ascontiguousarray(array, np.int32)


def _single(numbers: Any) -> NDArray[np.float32]:
    expect((np.abs(numbers) <= np.finfo(np.float32).max).all(), "weights, thresholds and votes are finite")
    return np.ascontiguousarray(numbers, np.float32)
