"""The default classifier's memory on 50,000 pictures."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness.memory import megabytes
from harness.processes import alone
from harness.rows import Row, Setup
from PIL import Image

import whatwhere as ww

MANY = 50_000


def rows(setup: Setup) -> Iterator[Row]:
    count = 300 if setup.quick else MANY
    with tempfile.TemporaryDirectory() as folder:
        _write_thumbnails(Path(folder), count)
        peak, seconds = alone(_peak_of_training, folder)
    yield Row(f"{count:,} synthetic thumbnails: peak memory of training", peak, unit="MB")
    yield Row(f"{count:,} synthetic thumbnails: processor time", seconds, unit="s")


def _write_thumbnails(folder: Path, count: int) -> None:
    """Noise about ten tints."""
    rng = np.random.default_rng(0)
    for label, tint in enumerate(rng.integers(40, 150, (10, 3))):
        (folder / str(label)).mkdir()
        for number in range(count // 10):
            pixels = (tint + rng.integers(0, 100, (32, 32, 3))).astype(np.uint8)
            Image.fromarray(pixels).save(folder / f"{label}/{number}.bmp")


def _peak_of_training(folder: str) -> tuple[float, float]:
    ww.Classifier.train(folder, neural=False)
    return megabytes("VmHWM"), time.process_time()
