"""Tiny made-up data, under the names by which the docs call the reader's own."""

import shutil
from pathlib import Path

import boxed
import classes
import clips
import numpy as np
import skies
import solid_scenes
import stereo_scenes
import trimesh
from pictures import textured
from PIL import Image

import whatwhere as ww

EXAMPLES = Path(__file__).parents[2] / "examples"


def save(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def photo(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.open(EXAMPLES / "photo.jpg").crop((300, 300, 940, 780)).save(path)  # the cat


def covers(path):
    path.mkdir(parents=True)
    for name in "cat", "coffee":
        shutil.copy(EXAMPLES / f"objects/{name}.jpg", path)


def catalog(path):
    ww.Catalog(path).add([EXAMPLES / "objects/cat.jpg", EXAMPLES / "objects/coffee.jpg"])


def product_list(path):
    if not Path("covers").exists():
        covers(Path("covers"))
    path.write_text(
        "sku,name,image,aisle\n00417,Cat food,covers/cat.jpg,4\n00418,Coffee,covers/coffee.jpg,7\n"
    )


def archive(path):
    covers(path)
    (path / "mail").mkdir()
    Image.open(path / "cat.jpg").resize((225, 150)).save(path / "mail/cat small.jpg")


def shelves(path):
    covers(path / "objects")
    photo(path / "queries/shelf.jpg")
    (path / "truth.csv").write_text("query,object\nshelf.jpg,cat\n")


def scenes(path):
    classes.write_classes(path, *classes.by_period(4))


def scenes_model(path):
    ww.Classifier.train(*classes.by_period(4), features="lbp").save(path)


def skin(path):
    pixels = textured(0, 96, 64)
    save(path / "images/a.jpg", pixels)
    save(path / "masks/a.png", pixels[..., 0] > 128)


def boxes(path):
    boxed.write_set(path, [boxed.scattered(seed, ["face"]) for seed in range(4)], size=(96, 120))


def cells_model(path):
    boxes(folder := path.with_suffix(".set"))
    ww.Detector.train(folder, "hog").save(path)


def boxed_scene(path):
    save(path, boxed.scene(9, [("face", 60, 40, 38)]))


def overlapping(path):
    scene = textured(0, 480, 240)
    save(path / "a.jpg", scene[:, :300])
    save(path / "b.jpg", scene[:, 180:])


def clip(path):
    scene = np.asarray(Image.open(EXAMPLES / "photo.jpg"))
    clips.write_clip(path, [scene[300:780, x : x + 640] for x in (300, 304, 308)], [0, 33, 66])


def star_list(path):
    np.savetxt(path, skies.random_stars(1000), delimiter=",", header="ra,dec,mag", comments="")


def part_photo(path):
    random, part = np.random.default_rng(0), solid_scenes.prism("wedge")
    pose = solid_scenes.random_pose(random, part[0])
    save(path, solid_scenes.photograph(random, *part, *pose, np.zeros((8, 8), np.uint8)))


def points(path):
    measured, _, _ = solid_scenes.measure(np.random.default_rng(0), *solid_scenes.prism("wedge"), 50, 1)
    np.savetxt(path, measured, delimiter=",")


def slices(path):
    for number, values in enumerate(solid_scenes.lumpy_volume(0, 16)):
        save(path / f"{number}.png", values > 0.5)


#: What writes each name.
WRITERS = {
    **dict.fromkeys(["photo.jpg", "shelf.jpg", "page.jpg"], photo),
    **dict.fromkeys(["covers/", "cartons/"], covers),
    **dict.fromkeys(["shop.ww", "archive.ww"], catalog),
    **dict.fromkeys(["cells/", "cars/"], boxes),
    **dict.fromkeys(["slide.jpg", "street.jpg"], boxed_scene),
    **dict.fromkeys(["holiday/", "scans/", "screenshots/"], overlapping),
    "button.png": lambda path: Image.fromarray(textured(0, 60, 24)).save(path),
    "products.csv": product_list,
    "archive/": archive,
    "shelves/": shelves,
    "scenes/": scenes,
    "scenes.model": scenes_model,
    "cells.model": cells_model,
    "staff/": lambda path: classes.write_classes(path, *classes.people(range(3), 4)),
    "skin/": skin,
    "clip.mp4": clip,
    "left.jpg": lambda path: save(path, stereo_scenes.motorcycle()[0]),
    "right.jpg": lambda path: save(path, stereo_scenes.motorcycle()[1]),
    "stars.csv": star_list,
    "night.png": lambda path: save(path, skies.View(90, 20, 0, 60).photo(skies.random_stars(1000))),
    "part.stl": lambda path: trimesh.Trimesh(*solid_scenes.prism("wedge")).export(path),
    "part.jpg": part_photo,
    "points.csv": points,
    "slices/": slices,
}
