"""Seeded pictures of a few kinds, which differ in colour alone or in texture alone."""

import numpy as np
from PIL import Image

COLOURS = {"red": (190, 60, 60), "green": (60, 170, 70), "blue": (70, 90, 200)}


def swatch(seed, colour="red", striped=False, width=64, height=64):
    random = np.random.default_rng([seed, *COLOURS[colour]])
    stripes = 30 * np.sin(np.arange(width) * 0.7 + random.uniform(0, 6))
    grain = random.normal(0, 21, (height, width))
    tones = stripes + grain / 8 if striped else grain
    return (tones[..., None] + COLOURS[colour]).clip(0, 255).astype(np.uint8)


def write(folder, pictures):
    """Each as a PNG under its name."""
    for name, pixels in pictures.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{name}.png")
    return folder
