import numpy as np
import pytest
from scipy.spatial.distance import cdist

from whatwhere.errors import ArgumentError
from whatwhere.words import kmeans


@pytest.mark.parametrize(("size", "count"), [(1, 1), (3, 16), (101, 7), (1000, 2), (500, 40)])
def test_owners_are_the_nearest_centres(world, size, count):
    descriptors = world.descriptors(size)
    centres, owners = kmeans(descriptors, count)
    assert centres.shape == (count, 128)
    np.testing.assert_array_equal(owners, cdist(descriptors, centres, "sqeuclidean").argmin(axis=1))


@pytest.mark.parametrize("shrinkage", [0, 3])
def test_a_round_moves_centres_to_their_means(any_world, shrinkage):
    descriptors = any_world.descriptors(203)
    before = kmeans(descriptors, 9, rounds=2, shrinkage=shrinkage)
    after = kmeans(descriptors, 9, rounds=3, shrinkage=shrinkage)
    for index, centre in enumerate(after.centres):
        members = [*descriptors[before.owners == index], *[descriptors.mean(axis=0)] * shrinkage]
        np.testing.assert_allclose(centre, np.mean(members, axis=0), atol=0.5 + 1 / len(members))


def test_the_seed_decides(world):
    descriptors = world.descriptors(300)
    first, again, other = (kmeans(descriptors, 8, seed=seed).centres for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize(("size", "count"), [(0, 4), (10, 0)])
def test_nothing_to_do_is_refused(world, size, count):
    with pytest.raises(ArgumentError, match="cannot find"):
        kmeans(world.descriptors(size), count)
