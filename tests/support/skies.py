"""Seeded star lists, and photos of them whose truth is known. Shares no code with whatwhere."""

from typing import NamedTuple

import numpy as np
from pictures import textured


def random_stars(count, seed=0):
    """Rows of RA, Dec and magnitude, with three times as many stars in each magnitude as in the last."""
    random = np.random.default_rng(seed)
    dec = np.degrees(np.arcsin(random.uniform(-1, 1, count)))
    return np.column_stack([random.uniform(0, 360, count), dec, 2 * np.log10(np.arange(count) + 1) - 1.4])


def separation(a, b):
    """Degrees between two (RA, Dec), by the haversine formula."""
    (ra_a, dec_a), (ra_b, dec_b) = np.radians(a), np.radians(b)
    half = np.sin((dec_a - dec_b) / 2) ** 2 + np.cos(dec_a) * np.cos(dec_b) * np.sin((ra_a - ra_b) / 2) ** 2
    return np.degrees(2 * np.arcsin(np.sqrt(half)))


class View(NamedTuple):
    ra: float
    dec: float
    up: float
    fov: float
    size: tuple = (800, 600)
    barrel: float = 0.0  # the share by which the corners are drawn in

    def stars(self, stars):
        """The pixels and magnitudes of those in view, brightest first, by the standard coordinates."""
        east, dec = np.radians(stars[:, 0] - self.ra), np.radians(stars[:, 1])
        middle, up = np.radians([self.dec, self.up])
        depth = np.sin(middle) * np.sin(dec) + np.cos(middle) * np.cos(dec) * np.cos(east)
        xi = np.cos(dec) * np.sin(east) / depth
        eta = (np.cos(middle) * np.sin(dec) - np.sin(middle) * np.cos(dec) * np.cos(east)) / depth
        points = -np.column_stack([xi * np.cos(up) - eta * np.sin(up), xi * np.sin(up) + eta * np.cos(up)])
        points *= self.size[0] / 2 / np.tan(np.radians(self.fov / 2))
        squares = np.square(points).sum(axis=1) / np.square(self.size).sum() * 4
        points *= 1 - self.barrel * squares[:, None]
        shown = np.flatnonzero((depth > 0) & (squares < 1.5) & (abs(points) < np.divide(self.size, 2)).all(1))
        shown = shown[np.argsort(stars[shown, 2])]
        return points[shown] + np.subtract(self.size, 1) / 2, stars[shown, 2]

    def photo(self, stars, seed=0, blur=1.0, noise=20.0, hot=30, foreground=0.0):
        """16 bits, with a gradient, stars that the list lacks, and a lit landscape below."""
        random, (width, height) = np.random.default_rng(seed), self.size
        points, magnitudes = (column[:300] for column in self.stars(stars))
        magnitudes = magnitudes - magnitudes[:60].max(initial=-9) + random.normal(0, 0.3, len(points))
        points = np.vstack([points, random.uniform(0, self.size, (60, 2))])
        heights = 12 * noise * 10 ** (-0.4 * np.append(magnitudes, random.uniform(0, 1.5, 60)))
        sky = noise * (random.standard_normal((height, width), np.float32) + np.linspace(30, 70, width))
        reach = int(5 * blur) + 1
        for (x, y), peak in zip(points, heights, strict=True):
            columns = np.arange(max(int(x) - reach, 0), min(int(x) + reach + 1, width))
            rows = np.arange(max(int(y) - reach, 0), min(int(y) + reach + 1, height))[:, None]
            sky[rows, columns] += peak * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * blur**2))
        if tall := int(foreground * height):
            sky[-tall:] = textured(seed, width, tall)[..., 1] * noise
        sky[random.integers(0, height, hot), random.integers(0, width, hot)] = 3000 * noise
        return sky.clip(0, 65535).round().astype(np.uint16)

    def miss(self, pointing):
        """Degrees from the true middle to a pointing's."""
        return np.inf if pointing is None else separation(self[:2], (pointing.ra_deg, pointing.dec_deg))


def random_view(random, fov, **more):
    dec = np.degrees(np.arcsin(random.uniform(-1, 1)))
    return View(random.uniform(0, 360), dec, random.uniform(0, 360), fov, **more)
