"""Union-find with path halving (Tarjan and van Leeuwen, JACM 31(2), 1984), for kernels and for edge lists.

SciPy's `connected_components` cannot be called from a kernel, and importing it would double the time that a
short command takes.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.simd import inline, kernel


def components(count: int, edges: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The connected components of a graph with `count` nodes and (N, 2) `edges`.

    Returns
    -------
    The lowest node in each node's component, and which edges joined two components. If the edges are sorted
    by cost, those are the minimum spanning forest (Kruskal's algorithm).
    """
    ends = np.ascontiguousarray(edges, np.int64).reshape(-1, 2)
    if ends.size and not 0 <= ends.min() <= ends.max() < count:
        raise ArgumentError(f"edges must join nodes below {count}")
    parents, joins = np.arange(count, dtype=np.int64), np.empty(len(ends), bool)
    _join_all(ends, parents, joins)
    return parents, joins


@inline
def union(parents: NDArray, one: int, other: int) -> bool:
    """Join two nodes' sets under the lower root, and return whether they were apart.

    No node's parent is thus higher than itself, and one ascending pass points each node at its root.
    """
    a, b = _root(parents, one), _root(parents, other)
    parents[max(a, b)] = min(a, b)
    return a != b


@inline
def _root(parents: NDArray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = int(parents[node])
    return node


@kernel
def _join_all(edges: NDArray, parents: NDArray, joins: NDArray) -> None:
    for edge in range(len(edges)):
        joins[edge] = union(parents, edges[edge, 0], edges[edge, 1])
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]
