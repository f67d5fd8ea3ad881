"""Gradient histograms straight from their definitions. Shares no code with whatwhere."""

import numpy as np


def gradients(pixels):
    """Slopes and angles, of the strongest channel."""
    wide = np.pad(np.atleast_3d(pixels).astype(float), ((1, 1), (1, 1), (0, 0)), mode="edge")
    dx, dy = wide[1:-1, 2:] - wide[1:-1, :-2], wide[2:, 1:-1] - wide[:-2, 1:-1]
    best = np.minimum(dx**2 + dy**2, 2**16 - 1).argmax(axis=2)[..., None]
    dx, dy = (np.take_along_axis(each, best, 2)[..., 0] for each in (dx, dy))
    return np.hypot(dx, dy) / 2, np.arctan2(dy, dx)


def pooled(pixels, cell, count, signed=False, shared=True, offset=0.0, centres=None):
    """(count, rows, columns) mean slopes around the centres ``(ys, xs)``."""
    slopes, angles = gradients(pixels)
    positions = angles / (np.pi * (1 + signed)) * count - offset - 1e-9
    distances = abs((positions - np.arange(count)[:, None, None] + count / 2) % count - count / 2)
    planes = slopes * (np.maximum(1 - distances, 0) if shared else distances < 0.5)
    centres = centres or [(np.arange(side // cell) + 0.5) * cell - 0.5 for side in slopes.shape]
    down, across = (
        np.maximum(1 - abs(np.arange(side) - along[:, None]) / cell, 0) / cell
        for side, along in zip(slopes.shape, centres, strict=True)
    )
    return down @ planes @ across.T
