"""The graph of verified pairs: its connected components, and spanning trees through it."""

from itertools import compress

from whatwhere.geometry.union_find import components
from whatwhere.stitching.graph.pair_verification import ImagePair


def connected_components(count: int, pairs: list[ImagePair]) -> list[int]:
    """For each photo, the first one that a chain of `pairs` connects it with."""
    return components(count, [pair[:2] for pair in pairs])[0].tolist()


def spanning_tree(count: int, pairs: list[ImagePair]) -> list[ImagePair]:
    """Those `pairs` that connect photos which the pairs before them do not."""
    return list(compress(pairs, components(count, [pair[:2] for pair in pairs])[1]))


def tree_traversal(count: int, pairs: list[ImagePair]) -> list[tuple[int, int, ImagePair]]:
    """Steps ``(placed, next, pair)`` that reach every photo from photo 0 along the strongest pairs."""
    branches: list[list[ImagePair]] = [[] for _ in range(count)]
    for each in spanning_tree(count, sorted(pairs, key=lambda each: -each.strength)):
        branches[each.a].append(each)
        branches[each.b].append(each)
    steps, reached = [], [(0, 0)]
    for before, here in reached:
        for each in branches[here]:
            if (there := each.a + each.b - here) != before:
                steps.append((here, there, each))
                reached.append((here, there))
    return steps
