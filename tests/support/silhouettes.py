"""Seeded silhouettes for tests, whose true outlines are known. Shares no code with whatwhere."""

import numpy as np
from PIL import Image, ImageDraw


def blob(seed):
    """The corners ``x + iy`` of a lobed polygon without symmetry, within 1 of the origin."""
    random, angles = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, 200, endpoint=False)
    waves = [random.uniform(0.3, 1) * np.cos(k * angles + random.uniform(0, 7)) for k in range(2, 7)]
    radii = 4.5 + sum(waves)
    return radii / radii.max() * np.exp(1j * angles)


def drawn(corners, size=201):
    """A polygon whose corners are in pixels, white on black."""
    canvas = Image.new("L", (size, size))
    ImageDraw.Draw(canvas).polygon([(round(each.real), round(each.imag)) for each in corners], fill=255)
    return np.array(canvas)


def posed(corners, angle=0.0, scale=90, mirror=False):
    """Corners around the origin, moved to the middle of a picture of the default size."""
    return (np.conj(corners) if mirror else corners) * scale * np.exp(1j * angle) + 100 + 100j
