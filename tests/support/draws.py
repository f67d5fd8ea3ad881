"""Seeded draws of the sizes, counts and memory layouts on which vector code goes wrong."""

from functools import cache
from typing import NamedTuple

import numpy as np
from pictures import textured

_AROUND_VECTORS = [lanes + step for lanes in (2, 4, 8, 16, 32, 48, 64, 128, 256) for step in (-1, 0, 1)]
_AWKWARD = np.array([0, *_AROUND_VECTORS, 11, 13, 23, 37, 53, 71, 101, 151, 211])


def _within(array, before, step):
    """A view into a larger array of other values, with these gaps along the axes."""
    larger = np.full(
        [gap + side * step for gap, side in zip(before, array.shape, strict=True)], 77, array.dtype
    )
    view = larger[tuple(slice(gap, None, step) for gap in before)]
    view[...] = array
    return view


LAYOUTS = {
    "strided": lambda array: _within(array, [0] * array.ndim, 2),
    "cropped": lambda array: _within(array, [3] * array.ndim, 1),
    "some channels": lambda array: _within(array, [0] * (array.ndim - 1) + [1], 1),
    "off a vector's boundary": lambda array: _within(array.ravel(), [1], 1).reshape(array.shape),
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "reversed channels": lambda array: array[..., ::-1].copy()[..., ::-1],
    "Fortran order": np.asfortranarray,
    "read-only": lambda array: np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape),
}


class Mostly(NamedTuple):
    """Rows in any order, of which a few may differ between paths, as a near tie can go either way."""

    rows: np.ndarray


def costly(draws):
    """Give a workload fewer draws than the others."""

    def mark(workload):
        workload.draws = draws
        return workload

    return mark


@cache
def _texture():
    return textured(0, 400, 400)


class Draw:
    """The input of a workload. Draw 0 is the smallest, 1 is low and wide, and 2 is tall and narrow.

    The values are the same whether or not it `is_contiguous`.
    """

    def __init__(self, name, number, is_contiguous):
        self.number, self.random = number, np.random.default_rng([number, *name.encode()])
        self._is_contiguous, self._given = is_contiguous, []

    def choice(self, *options):
        return options[self.random.integers(len(options))]

    def flag(self):
        return self.choice(False, True)

    def whole(self, least, most):
        """Mostly next to a multiple of some path's lanes, or a prime."""
        awkward = _AWKWARD[(least <= _AWKWARD) & (most >= _AWKWARD)].tolist()
        is_any = self.random.random() < 0.3
        return int(self.random.integers(least, most + 1)) if is_any else self.choice(least, most, *awkward)

    def count(self, most, least=0):
        return min(least + self.number, most) if self.number < 2 else self.whole(least, most)

    def size(self, usual=130, least=1):
        """A width and a height. One in sixteen is larger than `usual`, to be cut into bands and tiles."""
        turn = self.number % 16
        if self.number == 0:
            return least, least
        if turn in (1, 2):
            thin = self.choice(1, 8) * usual + self.whole(0, 65), self.whole(least, least + 2)
            return thin if turn == 1 else thin[::-1]
        start = 3 * usual if turn == 15 else 0
        return tuple(start + self.whole(self.choice(least, usual // 3 + least), usual) for _ in range(2))

    def pixels(self, size, colour=True):
        """Contiguous. Mostly like a photo, and else noise, which fills every list of features."""
        (width, height), (x, y) = size, self.random.integers(400, size=2)
        kind = self.choice("photo", "photo", "photo", "photo", "noise", "black and white")
        pixels = _texture()[np.ix_(np.arange(y, y + height) % 400, np.arange(x, x + width) % 400)]
        if kind != "photo":
            pixels = self.random.integers(0, 256, pixels.shape, np.uint8)
        if kind == "black and white":
            pixels = pixels // 128 * 255
        return (pixels if colour else pixels[..., 1]).copy()

    def picture(self, usual=130, least=1, colour=None):
        return self.laid_out(self.pixels(self.size(usual, least), self.flag() if colour is None else colour))

    def mask(self, picture):
        """None, or most of `picture`."""
        mask = np.ones(picture.shape[:2], bool)
        top, left = self.random.integers(mask.shape)
        mask[top : top + len(mask) // 2, left : left + mask.shape[1] // 2] = False
        return self.choice(None, self.laid_out(mask))

    def bytes(self, *shape, below=256):
        return self.laid_out(self.random.integers(0, below, shape, np.uint8))

    def floats(self, *shape, low=0, high=1, dtype=np.float32):
        return self.laid_out(self.random.uniform(low, high, shape).astype(dtype))

    def boxes(self, count):
        corners = self.random.integers(0, 60, (count, 2))
        return self.laid_out(np.hstack([corners, corners + self.random.uniform(9, 40, (count, 2))]))

    def laid_out(self, array):
        """The same values, in each of the `LAYOUTS` in turn."""
        layout = list(LAYOUTS.values())[(self.number + len(self._given)) % len(LAYOUTS)]
        given = array.copy() if self._is_contiguous else layout(array)
        self._given.append((given, array.copy()))
        return given

    def assert_unchanged(self):
        """A kernel could write even to a read-only array."""
        assert all(np.array_equal(given, before) for given, before in self._given), "an argument was changed"
