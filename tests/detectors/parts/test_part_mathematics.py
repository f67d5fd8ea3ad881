import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from whatwhere.detectors.parts.constellation import Arrangement, Constellation
from whatwhere.detectors.parts.implicit_shape import ImplicitShape
from whatwhere.detectors.parts.votes import HoughVoter, WordGrids, likelihood_ratios

WORDS = 41


def clutter(seed, *shape):
    return np.random.default_rng(seed).integers(1, WORDS, shape, np.int16)


def sample_of(words):
    return WordGrids(words, np.arange(len(words)) % 4, np.full(WORDS, 1 / (WORDS - 1)))


@pytest.mark.parametrize(("size", "shape"), [((1, 1), (1, 1)), ((70, 9), (3, 5)), ((6, 40), (6, 17))])
def test_casting_sums_each_words_vote(size, shape):
    random = np.random.default_rng(0)
    votes, words = random.normal(size=(7, *shape)).astype(np.float32), random.integers(0, 7, size, np.int16)
    votes[0], words[0, 0] = 0, 1
    expected = np.zeros(np.subtract(size, shape) + 1)
    for (y, x), (row, column) in product(np.ndindex(expected.shape), np.ndindex(shape)):
        expected[y, x] += votes[words[y + row, x + column], row, column]
    np.testing.assert_allclose(HoughVoter(votes).cast(words), expected, atol=1e-4)


def test_a_word_speaks_for_its_place_unless_only_the_judged_group_showed_it():
    words = clutter(0, 800, 5, 7)
    words[:, 1, 2], words[::4, 3, 5] = 5, 9
    ratios = likelihood_ratios(sample_of(words), 0.1)
    assert ratios[4, 5, 1, 2] == pytest.approx(math.log(0.7 + 0.3 * 40), rel=1e-4)
    assert ratios[4, 6, 1, 2] == pytest.approx(math.log(0.7), rel=1e-4)
    assert abs(ratios[0, 9, 3, 5]) < 0.3 < 1 < ratios[1, 9, 3, 5]


def test_weights_silence_a_word_that_false_alarms_share():
    words, false_alarms = clutter(0, 200, 5, 7), clutter(1, 300, 5, 7)
    words[:, 1, 1], words[:, 3, 5], false_alarms[:, 3, 5] = 5, 9, 9
    plain, weighted = (ImplicitShape.fit(sample_of(words), each, 0)[0] for each in (words[:0], false_alarms))
    assert plain.votes[9, 3, 5] == pytest.approx(plain.votes[5, 1, 1], rel=0.1)
    assert weighted.votes[9, 3, 5] < 0.4 * weighted.votes[5, 1, 1]


def test_the_ratio_is_the_sum_over_every_assignment_of_parts():
    random = np.random.default_rng(0)
    means, modes = np.array([[0.0, 1], [-1, 0]]), random.uniform(-0.5, 0.5, (2, 2, 2))
    spreads, presences = random.uniform(0.5, 1.5, (2, 2)), np.array([0.6, 0.9])
    appearances = np.exp(random.normal(0, 2, (2, 13, 13))).astype(np.float32)
    steps, expected = list(product(range(-3, 4), repeat=2)), 0
    for (a, prior_a), (b, prior_b) in product(zip([-(3**0.5), 0, 3**0.5], [1, 4, 1], strict=True), repeat=2):
        options = []
        for part in range(2):
            y, x = np.rint(6 + means[part] + a * modes[0, part] + b * modes[1, part]).astype(int)
            density = np.exp(-0.5 * ((steps / spreads[part]) ** 2).sum(axis=1))
            there = [appearances[part, y + dy, x + dx] for dy, dx in steps] * density / density.sum()
            options.append([1 - presences[part], *(presences[part] * there)])
        expected += prior_a * prior_b / 36 * sum(first * second for first, second in product(*options))
    found = Arrangement(means, modes, spreads, presences).log_ratios(appearances)
    np.testing.assert_allclose(found, [[math.log(expected)]], rtol=1e-4)


def test_an_arrangement_learns_who_moves_together_and_who_is_missing():
    random = np.random.default_rng(0)
    mode = np.array([[0, 1], [0, -1], [1, 0], [-1, 0.0]])
    shifts = random.normal(size=(2000, 1, 1)) * mode + random.normal(0, 0.3, (2000, 4, 2))
    shifts += random.normal(size=(2000, 1, 2))  # Moving the whole is no change of shape.
    is_present = random.random((2000, 4)) < [1, 1, 1, 0.7]
    learned = Arrangement.fit(np.where(is_present[..., None], shifts, 99), is_present)
    modes = learned.modes.reshape(2, -1)
    np.testing.assert_allclose(modes.T @ modes, np.outer(mode, mode), atol=0.3)
    assert learned.presences[3] == pytest.approx(0.7, abs=0.05)


def with_parts(seed, left, right):
    """Clutter, and two blocks of particular words that are moved sideways, or missing for None."""
    words = clutter(seed, 8, 20)
    for block, home, shift in zip(clutter(999, 2, 4, 4), (3, 13), (left, right), strict=True):
        if shift is not None:
            words[2:6, home + shift : home + shift + 4] = block
    return words


@pytest.fixture(scope="module")
def constellation():
    words = np.array([with_parts(at, shift, -shift) for at, shift in enumerate([0, 0, 0, 1, -1] * 40)])
    return Constellation.fit(sample_of(words), words[:0], 0)[0]


def test_a_constellation_prefers_its_arrangement_and_bears_a_missing_part(constellation):
    usual, other, half, none = (
        np.mean([constellation.scores(with_parts(500 + at, *shifts)) for at in range(10)])
        for shifts in [(1, -1), (3, 3), (0, None), (None, None)]
    )
    assert usual > other + 3
    assert usual > half + 3 > none + 6


def test_parts_outside_their_window_and_rigid_ones_are_refused(constellation):
    for homes in constellation.homes + 20, np.full_like(constellation.homes, 2**63 - 1):
        with pytest.raises(ValueError, match="lie in their window"):
            replace(constellation, homes=homes)
    with pytest.raises(ValueError, match="may each stray"):
        replace(constellation.arrangement, spreads=0 * constellation.arrangement.spreads)
