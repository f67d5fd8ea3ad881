"""Objects without texture: plain shapes painted into real photos, a fifth of each hidden.

The painted shapes and the photos are the halves that ``calibrate_shapes.py`` never sees.
"""

from collections.abc import Iterator
from time import process_time

import numpy as np
from harness.rows import Note, Row, Setup, Share
from harness.timing import on_threads
from PIL import Image

import whatwhere as ww
from recognition.shape_scenes import Scene, backgrounds, scenes, shows, signs, silhouettes


def rows(setup: Setup) -> Iterator[Row | Note]:
    photos, shapes, symbols = backgrounds(setup, 1), silhouettes(setup, 1), signs(1)
    count = 8 if setup.quick else 200
    catalog = _catalog_of(silhouettes(setup, 0) | shapes)
    yield from _figures(
        "`mpeg7_shapes`", catalog, list(scenes(shapes, photos, count, 301)), "90%", "1 in 100"
    )
    yield from _figures(
        "`mpeg7_shapes` behind squares",
        catalog,
        list(scenes(shapes, photos[::2], count // 4, 304, squares=True)),
    )
    yield from _figures(
        "Letters and logos", _catalog_of(symbols), list(scenes(symbols, photos[::-1], count // 2, 302))
    )
    strangers = list(scenes(symbols, photos, count // 4, 303))
    answers = [found for scene in strangers for found in catalog.find(scene.jpeg)]
    painted = sum(len(scene.truth) for scene in strangers)
    yield Row("Letters and logos taken for one of `mpeg7_shapes`", Share(len(answers), painted))


def _catalog_of(pictures: dict[str, Image.Image]) -> ww.Catalog:
    catalog = ww.Catalog()
    for label, picture in pictures.items():
        catalog.add(picture, label=label)
    return catalog


def _figures(
    name: str, catalog: ww.Catalog, photos: list[Scene], found_target: str = "", false_target: str = ""
) -> Iterator[Row | Note]:
    find = on_threads(1, catalog.find)
    find(photos[0].jpeg)
    times, missed, false = [], [], []
    for scene in photos:
        start = process_time()
        answers = find(scene.jpeg)
        times.append(process_time() - start)
        for placed in scene.truth:
            right = [each for each in answers if shows(placed, each.label, each.transform)][:1]
            answers = [each for each in answers if each not in right]
            missed += [] if right else [placed.label]
        false += [f"{each.label} ({each.score:.2f})" for each in answers]
    painted = sum(len(scene.truth) for scene in photos)
    yield Row(f"{name}: found", Share(painted - len(missed), painted), target=found_target)
    yield Row(f"{name}: false detections, of photos", Share(len(false), len(photos)), target=false_target)
    yield Row(f"{name}: time a photo, {len(catalog)} shapes", 1000 * float(np.mean(times)), unit="ms")
    yield Note(f"{name}: missed {', '.join(sorted(missed)) or 'none'}. False: {', '.join(false) or 'none'}.")
