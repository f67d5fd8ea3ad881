"""Small pictures in classes, for training classifiers."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter


def stripes(rng, angle=0.0, period=8.0, noise=30, side=64):
    y, x = np.indices((side, side))
    wave = np.sin(2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / period + rng.uniform(0, 7))
    return (128 + 50 * wave + rng.normal(0, noise, wave.shape)).clip(0, 255).astype(np.uint8)


def by_angle(count, seed=0):
    """Pictures and labels that only the direction of their stripes tells apart."""
    rng = np.random.default_rng(seed)
    angles = {"across": np.pi / 2, "falling": -np.pi / 4, "rising": np.pi / 4, "upright": 0}
    labels = [name for name in angles for _ in range(count)]
    return [stripes(rng, angles[name]) for name in labels], labels


def by_period(count, angle=0.0, seed=0):
    rng = np.random.default_rng(seed)
    labels = [str(period) for period in (5, 9, 16) for _ in range(count)]
    return [stripes(rng, angle, int(period), noise=10) for period in labels], labels


def people(who, count, seed=0):
    """Each is a smooth pattern of their own, under changing light."""
    rng, pictures = np.random.default_rng(seed), []
    for person in who:
        face = 300 * gaussian_filter(np.random.default_rng(1000 + person).normal(size=(72, 60)), 4)
        for _ in range(count):
            light = np.linspace(-1, 1, 60) * rng.normal(0, 6) + rng.normal(0, 8, face.shape)
            pictures.append((128 + face + light).clip(0, 255).astype(np.uint8))
    return pictures, [f"person {person}" for person in who for _ in range(count)]


def write_classes(folder, pictures, labels):
    for number, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / label / f"{number:03}.png")
    return folder


def accuracy(model, pictures, labels):
    return np.mean([answer.label for answer in model.classify_many(pictures)] == np.array(labels))
