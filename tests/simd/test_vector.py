"""Each vector operation against NumPy."""

import numpy as np
import pytest

from whatwhere.simd import kernel
from whatwhere.simd import vector as v
from whatwhere.simd.vector import LANES, SHORT_LANES

COUNT = 256


@pytest.fixture
def random():
    return np.random.default_rng(0)


@kernel
def arithmetic(a, b, out) -> None:
    for at in range(0, len(a), LANES):
        x, y = v.load(a, at), v.load(b, at)
        v.store(out[0], at, 2 * x + y * 3 - 1)
        v.store(out[1], at, v.where((x < y) & ~(x == 0), -x, abs(y)))
        v.store(out[2], at, v.maximum(v.minimum(x, y), -7))
        v.store(out[3], at, v.convert((x >= y) | (x != 3), np.int32) + v.lane_numbers() * 2)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_arithmetic(random, dtype):
    a, b = random.integers(-20, 20, (2, COUNT)).astype(dtype)
    out = np.empty((4, COUNT), dtype)
    arithmetic(a, b, out)
    expected = [
        2 * a + b * 3 - 1,
        np.where((a < b) & (a != 0), -a, abs(b)),
        np.minimum(a, b).clip(-7),
        ((a >= b) | (a != 3)) + np.arange(COUNT) % LANES * 2,
    ]
    np.testing.assert_array_equal(out, expected)


@kernel
def clamped_roots(values, out) -> None:
    for at in range(0, len(values), LANES):
        v.store(out, at, v.sqrt(v.minimum(v.maximum(v.load(values, at), 0), 100)) / 2)


def test_clamping_disposes_of_nan_and_infinity():
    values = np.resize(np.float32([np.nan, np.inf, -np.inf, 16]), COUNT)
    out = np.empty_like(values)
    clamped_roots(values, out)
    np.testing.assert_array_equal(out, np.resize([0, 5, 0, 2], COUNT))


@kernel
def fractions(values, weights, out) -> None:
    for at in range(0, len(values), SHORT_LANES):
        v.store(out, at, v.times_fraction(v.load(values, at), v.load(weights, at)))


def test_times_fraction_rounds_half_up(random):
    values = random.integers(-(2**15), 2**15, COUNT).astype(np.int16)
    weights = random.integers(0, 2**15, COUNT).astype(np.int16)
    values[:4], weights[:4] = [-(2**15), 2**15 - 1, 1, -1], [2**15 - 1, 2**15 - 1, 2**14, 2**14]
    out = np.empty_like(values)
    fractions(values, weights, out)
    np.testing.assert_array_equal(out, np.floor(values * (weights / 2**15) + 0.5))


@kernel
def dot_twice(a, b, out) -> None:
    for at in range(0, len(a), LANES):
        x, y = v.load(a, at), v.load(b, at)
        v.store(out, at, v.dot_total(v.dot_add(v.dot_add(v.splat(np.int32(0)), x, y), x, x)))


def test_byte_dot_products(random):
    a, b = random.integers(0, 128, (2, COUNT, 4), dtype=np.uint8)
    a[0] = b[0] = 127
    out = np.empty(COUNT, np.int32)
    dot_twice(a.view(np.int32).ravel(), b.view(np.int32).ravel(), out)
    np.testing.assert_array_equal(out, (a * (a + b.astype(int))).sum(axis=1))


@kernel
def pick(shorts, indices, out) -> None:
    for at in range(0, len(indices), LANES):
        chosen = v.load(indices, at)
        v.store(out[0], at, v.gather(shorts, chosen))
        v.store(out[1], at, v.gather(shorts, chosen, np.int32) >> 16)
        v.store(out[2], at, v.load(shorts, at, np.float32) * 0.5)
        v.store(out[3], at, v.count_bits(v.reinterpret(v.convert(chosen, np.float32), np.int32)))


def test_gathering_and_converting(random):
    shorts = random.integers(-(2**15), 2**15, COUNT).astype(np.int16)
    indices = random.integers(0, COUNT - 1, COUNT).astype(np.int32)
    out = np.empty((4, COUNT), np.int32)
    pick(shorts, indices, out)
    bits = np.bitwise_count(indices.astype(np.float32).view(np.int32))
    np.testing.assert_array_equal(out, [shorts[indices], shorts[indices + 1], np.trunc(shorts / 2), bits])


@kernel
def sum_of_positives_by_bits(values) -> int:
    total, copy = 0, v.scratch(LANES, np.int32)
    for at in range(0, len(values), LANES):
        v.prefetch(values, at << 30)  # It changes nothing, even far outside the array.
        v.store(copy, 0, v.load(values, at))
        bits = v.lane_bits(v.load(copy, 0) > 0)
        total += 10**9 * v.count_bits(bits) - v.lane_sum(v.load(copy, 0))
        while bits:
            total += copy[v.lowest_bit(bits)]
            bits &= bits - 1
    return total


def test_from_lanes_to_scalars(random):
    values = random.integers(-99, 99, COUNT).astype(np.int32)
    assert sum_of_positives_by_bits(values) == 10**9 * (values > 0).sum() - values[values < 0].sum()


@kernel
def across_lanes(a, b, moved, sums, extremes) -> None:
    x, y = v.load(a, 0), v.load(b, 0)
    v.store(moved[0], 0, v.even_lanes(x, y))
    v.store(moved[0], SHORT_LANES, v.odd_lanes(x, y))
    v.store(moved[1], 0, v.interleaved(x, y))
    v.store(sums[0], 0, v.pair_dot(x, y))
    v.store(sums[1], 0, v.running_sum(v.convert(v.low_half(x), np.int32)))
    v.store(sums[2], 0, v.floor(v.convert(v.high_half(x), np.float32) / 8))
    extremes[0], extremes[1] = v.lane_max(x), v.last_lane(y)


def test_operations_across_lanes(random):
    a, b = random.integers(-30000, 30000, (2, SHORT_LANES)).astype(np.int16)
    moved, sums = np.empty((2, 2 * SHORT_LANES), np.int16), np.empty((3, LANES), np.int32)
    extremes, both = np.empty(2, np.int16), np.concatenate([a, b])
    across_lanes(a, b, moved, sums, extremes)
    np.testing.assert_array_equal(moved, [[*both[::2], *both[1::2]], np.stack([a, b], axis=1).ravel()])
    products = (a.astype(int) * b).reshape(-1, 2).sum(axis=1)
    np.testing.assert_array_equal(sums, [products, np.cumsum(a[:LANES]), a[LANES:] // 8])
    assert extremes.tolist() == [a.max(), b[-1]]


@kernel
def shuffled_blocks(values, offsets, indices, out) -> None:
    for at in range(0, len(offsets), v.BLOCKS):
        v.store(out[0], 16 * at, v.load_blocks(values, offsets, at))
        v.store(out[1], 16 * at, v.look_up(v.load_blocks(values, offsets, at, 3), v.load(indices, 16 * at)))
        whole = v.load(indices, 16 * at)
        v.store(out[2], 16 * at, v.joined(v.low_half(whole), v.high_half(whole)))


def test_blocks_are_read_from_anywhere_and_shuffled_within(random):
    values = random.integers(1, 256, COUNT, np.uint8)
    offsets = random.integers(0, COUNT - 18, 8, np.int32)
    indices = random.choice(np.uint8([*range(16), 128]), (8, 16))
    out = np.empty((3, 8, 16), np.uint8)
    shuffled_blocks(values, offsets, indices, out)
    np.testing.assert_array_equal(out[0], values[offsets[:, None] + np.arange(16)])
    np.testing.assert_array_equal(out[1], values[offsets[:, None] + 3 + indices % 16] * (indices < 16))
    np.testing.assert_array_equal(out[2], indices)
