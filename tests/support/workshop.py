"""A folder with a small catalog, set or model for each command, made once."""

import json
from functools import cache

import numpy as np
from awkward import grey, write_files
from boxed import scattered, scene
from cascade_files import current_xml, random_stages
from classes import by_angle
from pictures import encoded, textured
from skies import random_stars
from solid_scenes import lumpy_volume, prism

import whatwhere as ww

PHOTO = grey(scene(9, [("face", 20, 30, 40)], (200, 150)))
COUNT = 24


def _named(count):
    return [f"{number:02}" for number in range(count)]


@cache
def sets():
    """For each set, its grey pictures by their names without a suffix."""
    stripes, labels = by_angle(COUNT // 4)
    left = np.tile(np.arange(48) < 20, (32, 1))
    noise = np.random.default_rng(0).integers(0, 100, (COUNT, 32, 48), np.uint8)
    return {
        "classes": {f"{labels[int(at)]}/{at}": grey(stripes[int(at)]) for at in _named(COUNT)},
        "masked": {f"images/{at}": grey(noise[int(at)] + left * np.uint8(120)) for at in _named(COUNT)}
        | {f"masks/{at}": left * np.uint8(255) for at in _named(COUNT)},
        "boxed": {at: grey(scene(int(at), scattered(int(at), ["face"]), (88, 120))) for at in _named(6)},
        "slices": {
            f"{at:02}": (255 * values.clip(0, 1)).astype(np.uint8)
            for at, values in enumerate(lumpy_volume(0, 16))
        },
    }


def annotations(names):
    """COCO's JSON for files of the boxed set. Any other has a box at its corner."""
    objects = [scattered(int(name[:2]), ["face"])[0] if name[2] in ". " else ("", 0, 0, 30) for name in names]
    boxes = [
        {"image_id": at, "category_id": 1, "bbox": [*each[1:], each[3]]} for at, each in enumerate(objects)
    ]
    images = [{"id": at, "file_name": name} for at, name in enumerate(names)]
    return json.dumps(
        {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "face"}]}
    ).encode()


def furnish(folder):
    """With each of the `sets` as PNG files, and what is named below."""
    for name, pictures in sets().items():
        write_files(folder / name, {f"{stem}.png": encoded(pixels) for stem, pixels in pictures.items()})
    (folder / "boxed/boxes.json").write_bytes(annotations([f"{stem}.png" for stem in sets()["boxed"]]))
    objects = {"part.png": encoded(PHOTO[10:140, 15:185]), "other.png": encoded(textured(3, 120, 90))}
    ww.Catalog(folder / "shop.ww").add(write_files(folder / "objects", objects))
    ww.Classifier.train(folder / "classes", features="hog").save(folder / "classifier")
    ww.PixelClassifier.train(folder / "masked", cues=["colour"]).save(folder / "pixels")
    ww.BlockClassifier.train(folder / "classes", block=32, features="lbp").save(folder / "blocks")
    ww.Detector.train(folder / "boxed", "hog").save(folder / "detector")
    ww.Mesh(*prism("wedge")).save(folder / "wedge.stl")
    (folder / "cascade.xml").write_text(current_xml(random_stages(0, stages=7)))
    np.savetxt(folder / "stars.csv", random_stars(2000), delimiter=",", header="RA,Dec,Mag", comments="")
    return folder
