"""The graph that links make: its connected groups, and trees through it (Kruskal's algorithm)."""

from collections.abc import Iterable

import numpy as np

from whatwhere.stitching.graph.pair_verification import Link


def groups_of(count: int, links: Iterable[Link]) -> list[int]:
    """For each photo, the first one that a chain of `links` connects it with."""
    return _join(count, links)[0].tolist()


def spanning_tree(count: int, links: Iterable[Link]) -> list[Link]:
    """Those `links` that connect photos which the ones before them do not."""
    return _join(count, links)[1]


def outward(count: int, links: list[Link]) -> list[tuple[int, int, Link]]:
    """Steps ``(placed, next, link)`` that reach every photo from photo 0 along the strongest links."""
    branches: list[list[Link]] = [[] for _ in range(count)]
    for each in spanning_tree(count, sorted(links, key=lambda each: -each.strength)):
        branches[each.a].append(each)
        branches[each.b].append(each)
    steps, reached = [], [(0, 0)]
    for before, here in reached:
        for each in branches[here]:
            if (there := each.a + each.b - here) != before:
                steps.append((here, there, each))
                reached.append((here, there))
    return steps


def _join(count: int, links: Iterable[Link]) -> tuple[np.ndarray, list[Link]]:
    groups, tree = np.arange(count), []
    for each in links:
        low, high = sorted((groups[each.a], groups[each.b]))
        if low != high:
            groups[groups == high] = low
            tree.append(each)
    return groups, tree
