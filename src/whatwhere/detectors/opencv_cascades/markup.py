"""OpenCV's two XML formats: that of ``opencv_traincascade``, and the older one of ``opencv_haartraining``.

Both list stages of trees. The current one keeps its features apart, and refers to them by number.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.cascade import Cascade, HaarTests, LbpTests
from whatwhere.errors import ModelError
from whatwhere.storage.models import expect

_MIN_DEVIATION = 10.0  # OpenCV passes over flatter windows
_SLACK = np.float32(1e-5)  # that it takes off each stage's threshold
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)


class _Node(NamedTuple):
    feature: list[float]
    split: list[float]  # a threshold, or a subset
    children: list[float]  # counted within the tree, and 0 for a leaf
    votes: list[float]


_Stage = tuple[float, list[list[_Node]]]  # its threshold and its trees


def read_markup(path: Path) -> Cascade:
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
        if top.find("size") is not None:
            return _assemble(_numbers(top, "size", 2), list(_old_stages(top)), is_haar=True)
        window = _numbers(top, "width", 1) + _numbers(top, "height", 1)
        return _assemble(window, list(_stages(top, kind == "HAAR")), kind == "HAAR")
    except ValueError as error:
        raise ModelError(f"{path}: the cascade is damaged: {error}") from error


def _stages(top: Element, is_haar: bool) -> Iterator[_Stage]:
    features = [
        _haar_feature(each) if is_haar else _numbers(each, "rect", 4) for each in _child(top, "features")
    ]
    for stage in _child(top, "stages"):
        trees = [_tree(each, features, 4 if is_haar else 11) for each in _child(stage, "weakClassifiers")]
        yield _numbers(stage, "stageThreshold", 1)[0], trees


def _tree(tree: Element, features: list[list[float]], node_length: int) -> list[_Node]:
    """A node is two branches, a feature's number and the split. A branch of ``-k`` is leaf ``k``."""
    numbers, leaves = _numbers(tree, "internalNodes"), _numbers(tree, "leafValues")
    expect(len(numbers) % node_length == 0, f"each node has {node_length} numbers")
    nodes = []
    for at in range(0, len(numbers), node_length):
        left, right, feature, *split = numbers[at : at + node_length]
        votes = [0.0 if branch > 0 else _item(leaves, -branch, "leaf") for branch in (left, right)]
        nodes.append(_Node(_item(features, feature, "feature"), split, [max(left, 0), max(right, 0)], votes))
    return nodes


def _old_stages(top: Element) -> Iterator[_Stage]:
    for stage in _child(top, "stages"):
        trees = [[_old_node(node) for node in tree] for tree in _child(stage, "trees")]
        yield _numbers(stage, "stage_threshold", 1)[0], trees


def _old_node(node: Element) -> _Node:
    children, votes = [0.0, 0.0], [0.0, 0.0]
    for side, name in enumerate(("left", "right")):
        if node.find(f"{name}_node") is None:
            (votes[side],) = _numbers(node, f"{name}_val", 1)
        else:
            (children[side],) = _numbers(node, f"{name}_node", 1)
            expect(children[side] > 0, "a child comes after its parent")
    return _Node(_haar_feature(_child(node, "feature")), _numbers(node, "threshold", 1), children, votes)


def _haar_feature(feature: Element) -> list[float]:
    """Three times ``x, y, width, height, weight``, and whether it is tilted."""
    boxes = [(box.text or "").split() for box in _child(feature, "rects")]
    expect({*map(len, boxes)} == {5} and len(boxes) <= 3, "a feature has up to 3 rectangles of 5 numbers")
    tilted = [0.0] if feature.find("tilted") is None else _numbers(feature, "tilted", 1)
    return [float(word) for box in boxes for word in box] + [0.0] * (15 - 5 * len(boxes)) + tilted


def _assemble(window: list[float], stages: list[_Stage], is_haar: bool) -> Cascade:
    trees = [tree for _, each in stages for tree in each]
    expect(trees and all(trees), "there are trees, and each has a node")
    features, splits, children, votes = map(np.array, zip(*(n for tree in trees for n in tree), strict=True))
    sizes = np.array([len(tree) for tree in trees])
    size, end, children = (
        sizes.repeat(sizes)[:, None],
        sizes.cumsum().repeat(sizes)[:, None],
        _whole(children),
    )
    expect((children < size).all(), "a child is a node of its tree")
    following = np.where(children > 0, end - size + children, end)

    tests: HaarTests | LbpTests
    if is_haar:
        boxes, tilted = features[:, :15].reshape(-1, 3, 5), _whole(features[:, 15]) != 0
        weights = _single(boxes[..., 4])
        layers = np.zeros(weights.shape, np.int32)
        tests = HaarTests(
            _whole(boxes[..., :4]), weights, tilted, _single(splits[:, 0]), _MIN_DEVIATION, layers
        )
    else:
        tests = LbpTests(_whole(features), _whole(splits))
    ends = np.cumsum([sum(map(len, each)) for _, each in stages])
    thresholds = _single([threshold for threshold, _ in stages]) - _SLACK
    width, height = _whole(window).tolist()
    return Cascade((width, height), tests, _single(votes), _whole(following), _whole(ends), thresholds)


def _child(element: Element, name: str) -> Element:
    if (child := element.find(name)) is None:
        raise ValueError(f"<{name}> is missing")
    return child


def _numbers(element: Element, name: str, count: int | None = None) -> list[float]:
    words = (_child(element, name).text or "").split()
    if count not in (None, len(words)):
        raise ValueError(f"<{name}> holds {len(words)} numbers, not {count}")
    return [*map(float, words)]


def _item(items: list, index: float, name: str) -> Any:
    if not (0 <= index < len(items) and index.is_integer()):
        raise ValueError(f"there is no {name} {index:g}")
    return items[int(index)]


def _whole(numbers: Any) -> NDArray[np.int32]:
    array = np.asarray(numbers)
    fits = (array >= -(2**31)) & (array < 2**31) & (array == np.floor(array))
    expect(fits.all(), "sizes, places, indices and subsets are whole numbers of 32 bits")
    return np.ascontiguousarray(array, np.int32)


def _single(numbers: Any) -> NDArray[np.float32]:
    expect((np.abs(numbers) <= np.finfo(np.float32).max).all(), "weights, thresholds and votes are finite")
    return np.ascontiguousarray(numbers, np.float32)
