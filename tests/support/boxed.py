"""Small labelled sets for detectors: drawn figures on clutter. Shares no code with whatwhere."""

import json

import numpy as np
from pictures import textured
from PIL import Image, ImageDraw

#: Strokes in a unit square. A face is its own mirror image, and the letter is not.
FIGURES = {
    "face": [(0.3, 0.25, 0.3, 0.45), (0.7, 0.25, 0.7, 0.45), (0.25, 0.75, 0.75, 0.75)],
    "letter": [(0.25, 0.15, 0.25, 0.85), (0.25, 0.2, 0.85, 0.2), (0.25, 0.5, 0.7, 0.5)],
}
FIGURES["reversed"] = [(1 - x0, y0, 1 - x1, y1) for x0, y0, x1, y1 in FIGURES["letter"]]


def figure(name, width, height=None):
    picture = Image.new("RGB", (96, 96), (235, 225, 200))
    draw = ImageDraw.Draw(picture)
    draw.rectangle((0, 0, 95, 95), outline=(20, 20, 60), width=5)
    for stroke in FIGURES[name]:
        draw.line([96 * value for value in stroke], (20, 20, 60), 11)
    return np.asarray(picture.resize((width, height or width), Image.Resampling.BICUBIC))


def scene(seed, objects, size=(160, 120)):
    """Clutter with `objects`, each ``(name, left, top, width[, height])``. They may overhang."""
    picture = Image.fromarray(textured(seed, *size))
    for name, left, top, *sides in objects:
        picture.paste(Image.fromarray(figure(name, *sides)), (left, top))
    return np.asarray(picture)


def box_of(_, left, top, width, height=None):
    return np.array([left, top, left + width, top + (height or width)]) - 0.5


def scattered(seed, names=("face", "letter"), sizes=(32, 44)):
    """One object of each name, side by side."""
    random = np.random.default_rng(seed)
    return [
        (name, *random.integers([80 * at + 4, 4, sizes[0]], [80 * at + 30, 70, sizes[1]]).tolist())
        for at, name in enumerate(names)
    ]


def write_set(folder, objects_by_scene, size=(160, 120), flags=lambda scene, number: {}):
    """As COCO. `flags` gives an annotation's further fields, or None to leave its object unlabelled."""
    folder.mkdir(parents=True)
    images, annotations = [], []
    for at, objects in enumerate(objects_by_scene):
        Image.fromarray(scene(at, objects, size)).save(folder / f"{at:02}.png", compress_level=1)
        images.append({"id": at, "file_name": f"{at:02}.png"})
        for number, (name, left, top, *sides) in enumerate(objects):
            if (more := flags(at, number)) is not None:
                box = [left, top, sides[0], sides[-1]]
                annotations.append({"image_id": at, "category_id": name, "bbox": box} | more)
    categories = [{"id": name, "name": name} for name in FIGURES]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "annotations.json").write_text(json.dumps(content))
    return folder


def write_crops(folder, name="face", count=12, backgrounds=4):
    (folder / "positives").mkdir(parents=True)
    for at in range(count):
        crop = scene(at, [(name, at % 3, at % 2, 38)], (40, 40))
        Image.fromarray(crop).save(folder / f"positives/{at}.png")
    for at in range(backgrounds):
        (folder / "negatives").mkdir(exist_ok=True)
        Image.fromarray(textured(50 + at, 200, 150)).save(folder / f"negatives/{at}.png")
    return folder


def overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)
