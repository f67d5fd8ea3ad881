"""Fit the weights of `whatwhere.geometry.scores`:  python benchmarks/calibrate.py

It searches made-up photos whose truth is known, and fits a logistic model to every pose that was tested.
Run it after changing how poses are proposed or compared, and copy the weights that it prints.
"""

import numpy as np
from scenes import BACKGROUND_PHOTOS, camera_view, design, exposed, paste, trademark, worn

import whatwhere as ww
from whatwhere.catalog.recognition import Search
from whatwhere.geometry import transform_points
from whatwhere.keypoints.glances import Photo

SIZES = (640, 480), (450, 640), (400, 400), (150, 300), (240, 200)
PHOTO_SIZE = 720, 540


def make_objects(random, count):
    """Pairs of a design to catalogue and a sibling to leave out. Half of the pairs share a trademark."""
    for _ in range(count):
        size = SIZES[random.integers(len(SIZES))]
        pair = [design(random, size), design(random, size)]
        if random.random() < 0.5:
            layer = trademark(random, size)
            for canvas in pair:
                canvas.paste(layer, mask=layer)
        yield pair


def photograph(random, canvas):
    """A photo with `canvas` in it, and the true homography. One in four is as good as a photo gets."""
    scene, is_good = np.array(design(random, PHOTO_SIZE, BACKGROUND_PHOTOS)), random.random() < 0.25
    centre, side = (
        random.uniform(0.25, 0.75, 2) * PHOTO_SIZE,
        np.exp(random.uniform(np.log(100), np.log(750))),
    )
    matrix = camera_view(
        random, canvas.size, centre, side, random.uniform(0, np.radians(20 if is_good else 65))
    )
    paste(scene, np.array(canvas) if is_good else worn(random, canvas), matrix)
    return scene if is_good else exposed(random, scene), matrix


def tested_poses(seed, objects=150, photos=450):
    """Yield ``(photo number, trial, is right)``. The right object at a wrong place is left out."""
    random = np.random.default_rng(seed)
    pairs, catalog = list(make_objects(random, objects)), ww.Catalog()
    for number, (canvas, _) in enumerate(pairs):
        try:
            catalog.add(canvas, label=str(number))
        except ww.ImageError:
            continue
    for photo in range(photos):
        number, is_sibling = random.integers(objects), int(random.random() < 0.4)
        pixels, truth = photograph(random, pairs[number][is_sibling])
        search = Search(catalog.snapshot(), Photo(pixels))
        search.run()
        for trial in search.trials:
            errors = np.hypot(*(transform_points(truth, trial.reference_points) - trial.photo_points).T)
            if is_sibling or trial.label != str(number):
                yield photo, trial, False
            elif np.median(errors) < 0.08 * trial.area**0.5:
                yield photo, trial, True
