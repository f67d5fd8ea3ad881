import numpy as np
import pytest
from scipy.sparse import coo_array, csgraph

import whatwhere as ww
from whatwhere.geometry.union_find import components


@pytest.mark.parametrize(("count", "edge_count"), [(1, 0), (5, 0), (40, 25), (40, 200)])
def test_components_are_those_of_scipy_and_the_joining_edges_span_them(count, edge_count):
    edges = np.random.default_rng(0).integers(0, count, (edge_count, 2))
    number, labels = csgraph.connected_components(
        coo_array((np.ones(edge_count), edges.T), (count, count)), False
    )
    lowest, joins = components(count, edges)
    np.testing.assert_array_equal(lowest, np.unique(labels, return_index=True)[1][labels])
    assert joins.sum() == count - number
    np.testing.assert_array_equal(components(count, edges[joins])[0], lowest)


@pytest.mark.parametrize("node", [-1, 3])
def test_an_edge_to_no_node_is_refused(node):
    with pytest.raises(ww.ArgumentError, match="nodes below 3"):
        components(3, [(0, node)])
