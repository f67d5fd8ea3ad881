"""The limits of docs/limits.md, tried in a child process that may take little memory and time.

A refusal that came after allocating would be a MemoryError there. The caps stop a runaway and time nothing:
they leave room for compiling. The service's limits are tried in tests/server.
"""

import os
import struct
import subprocess
import sys
import tempfile
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from cascade_files import current_xml, random_stages
from pictures import corners_of, encoded, textured
from PIL import Image
from silhouettes import blob, drawn, posed
from solid_scenes import prism
from stored_models import FIXTURES, content_of

import whatwhere as ww
from whatwhere import features, words
from whatwhere.image import load
from whatwhere.image.drawing import contact_sheet
from whatwhere.metrics.distances import distances

MOST_BYTES, MOST_SECONDS = 1500 * 2**20, 600
PANORAMA, CORNER = (21_000, 10_500), (15_000, 5_000)
PHOTO, SHAPE = textured(0), drawn(posed(blob(1)))
LATTICE = np.indices((40, 40)).reshape(2, -1).T
ROWS = np.random.default_rng(0).integers(0, 32, (50, 128), np.uint8)


def blank(*shape):
    """It takes no memory."""
    return np.broadcast_to(np.uint8(0), shape)


def png_that_claims(width, height):
    file = encoded(PHOTO[:9, :9])
    header = b"IHDR" + struct.pack(">II", width, height) + file[24:29]
    return file[:12] + header + struct.pack(">I", zlib.crc32(header)) + file[33:]


def opened(content, read=ww.load, name="model"):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(content)
        return read(Path(folder, name))


def cascade_of_width(width):
    text = current_xml(random_stages(0))
    before, after = text.partition("<width>")[0], text.partition("</width>")[2]
    return opened(f"{before}<width>{width}</width>{after}".encode())


@cache
def catalog():
    catalog = ww.Catalog()
    catalog.add(PHOTO, label="photo")
    return catalog


#: What the error must say, and input just past that limit.
REFUSED = [
    ("1,000,000,000 pixels", lambda: load(png_that_claims(40_000, 25_001))),
    ("1,000,000,000 pixels", lambda: features.hog(blank(40_000, 25_001))),
    ("1,000,000 pixels a side", lambda: load(png_that_claims(1, 1_000_001))),
    ("too few for 30,000 x 30,000", lambda: load(png_that_claims(30_000, 30_000))),
    ("1,000,000,000 pixels", lambda: contact_sheet([PHOTO] * 4, side=15_000)),
    ("100,000,000,000 pairs", lambda: ww.match(blank(316_228, 128), blank(316_228, 128))),
    ("8 GB", lambda: distances(blank(46_341, 2))),
    ("1 to 1048576", lambda: words.kmeans(ROWS, 2**20 + 1)),
    ("whole", lambda: features.sift(PHOTO, 2.5)),
    ("0 to 500000", lambda: ww.geometry.PatternIndex({"dust": blank(500_001, 2)})),
    ("0 to 20000", lambda: ww.geometry.PatternIndex({"few": ROWS[:, :2]}).find(blank(20_001, 2))),
    ("too regular", lambda: ww.geometry.PatternIndex({"lattice": LATTICE}).find(LATTICE)),
    ("detail", lambda: ww.Catalog().add(blank(99, 99), label="blank")),
    ("1 to 500", lambda: ww.cluster([PHOTO] * 501, groups=501)),
    ("50,000,000 keypoints", lambda: features.dense_grid(blank(1000, 1000), 1, np.ones(51))),
    ("8,388,608 patches", lambda: features.dense_sift(blank(2048, 4097), 1)),
    ("up to 512", lambda: features.dense_sift(PHOTO, size=516)),
    ("262,144 cells", lambda: features.colour_histogram(PHOTO, "rgb", (64, 64, 65))),
    ("536,870,912 pairs", lambda: features.histogram_intersection(blank(2**15, 1, 8), blank(2**14 + 1, 8))),
    ("1 to 256", lambda: features.FilterBank(np.ones((257, 3, 3)))),
    ("at most 301", lambda: features.FilterBank(np.ones((1, 303, 303)))),
    ("8 GB", lambda: features.FilterBank(np.ones((256, 3, 3))).responses(blank(2048, 4097))),
    ("4,194,304 values", lambda: features.lbp(PHOTO, [1] * 103, grid=64)),
    ("1 to 256", lambda: features.lbp(PHOTO, [1] * 257)),
    ("256 matrices", lambda: features.haralick(PHOTO, range(1, 66))),
    ("1 to 128", lambda: features.hog(PHOTO, 129)),
    ("2 GB", lambda: features.hog(blank(3864, 3864), 1)),
    ("134,217,728 pixels", lambda: features.draw_hog(np.ones((64, 33, 9)), glyph=256, block=1)),
    ("134,217,728 pixels", lambda: features.draw_hog(np.ones((1, 12, 180)), glyph=256, block=1)),
    ("8 to 500", lambda: features.shape_context(SHAPE, 501)),
    ("8 to 500", lambda: features.match_shapes(SHAPE, SHAPE, points=7)),
    ("1,000,000", lambda: features.on_grid(PHOTO, rows=1000, columns=1001)),
    ("1,000,000", lambda: features.on_windows(blank(1000, 1001), size=1)),
    ("2 GB", lambda: features.on_grid(PHOTO, lambda cell: blank(2**25 + 1))),
    ("16,384 pixels", lambda: features.match_template(PHOTO, blank(2, 16_385))),
    ("10,000 poses", lambda: features.match_template(PHOTO, PHOTO, scales=[1] * 100, angles=[0] * 101)),
    ("67,108,864 pixels", lambda: features.Background().update(blank(8192, 8193))),
    ("67,108,864 pixels", lambda: features.Background().update(blank(30_000, 30_000))),
    ("1 to 10000", lambda: words.BagCodebook.train(ROWS, 10_001)),
    ("1 to 10000", lambda: words.VladCodebook.train(ROWS, 10_001)),
    ("1 to 1024", lambda: words.FisherCodebook.train(ROWS, 1025)),
    ("1 to 4096", lambda: words.SparseCodebook.train(ROWS, 4097)),
    ("0 to 4", lambda: words.BagCodebook.train(ROWS, levels=5)),
    ("16,777,216", lambda: words.VladCodebook.train(ROWS, 385, levels=4)),
    ("360", lambda: opened(content_of("hog-detector")).detect(PHOTO, angles=np.linspace(0, 6, 361))),
    ("65536", lambda: cascade_of_width(30_000)),
    ("needs 6 points", lambda: ww.geometry.PatternIndex({"five": ROWS[:5, :2]})),
    ("at most 16", lambda: ww.stitch([PHOTO, PHOTO], scale=16.1)),
    ("10 points", lambda: ww.Mesh(*prism("wedge")).register(ROWS[:9, :3])),
    ("three or more", lambda: ww.procrustes(ROWS[:2, :3], ROWS[:2, :3])),
    ("damaged", lambda: opened(b"v 0 0 0\nv 0 1 0\nv 1.1e15 0 0\nf 1 2 3\n", ww.Mesh.load, "far.obj")),
    ("1,000,000,000 values", lambda: ww.Mesh.from_slices(blank(1001, 1000, 1000))),
]


def refuse_all():
    for limit, attempt in REFUSED:
        with pytest.raises(ww.WhatwhereError) as refusal:
            attempt()
        assert limit in str(refusal.value) and "\n" not in str(refusal.value), (limit, refusal.value)


def take_large_arguments():
    """Those that mean "all", and those just within a limit."""
    assert len(catalog().search(PHOTO, top=sys.maxsize)) == len(catalog().objects(limit=10**30)) == 1
    for detect in features.sift, features.fast, features.orb, features.harris, features.surf:
        assert len(detect(PHOTO, sys.maxsize)) == len(detect(PHOTO, None))
    assert features.Background(min_area=10**30).update(PHOTO).regions == []
    assert features.colour_histogram(PHOTO, "rgb", 64).size == 262_144
    assert features.lbp(PHOTO, [1] * 102, grid=64).size == 102 * 10 * 64**2
    assert features.cooccurrence(PHOTO, range(1, 65)).size == 256 * 16**2
    assert features.match_shapes(SHAPE, SHAPE, points=500).distance < 0.01
    assert len(features.on_grid(PHOTO, rows=200, columns=300).values) == 60_000
    histograms = np.ones((500, 512))
    assert (features.histogram_intersection(histograms[:, None], histograms) == np.ones((500, 500))).all()
    assert len(ww.match(np.tile(ROWS, (2000, 1)), np.tile(ROWS, (50, 1)), ratio=None)) == 100_000
    panorama = ww.stitch([PHOTO[:, :220], PHOTO[:, 100:]], scale=16, max_side=2000)
    assert max(panorama.rgba.shape) <= 2000


def take_the_panorama(file):
    """Loaded whole, it would not fit under the cap."""
    placed = (corners_of(PHOTO) + 0.5) * 16 + CORNER - 0.5
    (found,) = catalog().find(file)
    np.testing.assert_allclose(found.corners, placed, atol=16)
    np.testing.assert_allclose(ww.align(PHOTO, file).outline, placed, atol=16)
    assert (features.sift(file).points.max(axis=0) > placed.mean(axis=0)).all()
    classifier = opened(content_of("plain-looks"))
    assert classifier.classify(file).label in classifier.labels
    objects = opened(content_of("hog-detector")).detect(file)
    assert objects and all(2_000 < each.box[0] < 12_000 for each in objects)


def under_caps(function, *arguments):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces a cap on memory")
    # Each thread's stack and buffers would count too.
    threads = dict.fromkeys(["WHATWHERE_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], "1")
    command = [sys.executable, __file__, function.__name__, *arguments]
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}  # The child needs tests/support too.
    done = subprocess.run(command, env=os.environ | threads | paths, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_input_just_past_a_limit_is_refused_before_it_takes_memory():
    under_caps(refuse_all)


def test_large_arguments_take_little_memory():
    under_caps(take_large_arguments)


def test_a_panorama_of_220_megapixels_takes_little_memory(tmp_path):
    panorama = Image.new("RGB", PANORAMA, "grey")
    panorama.paste(Image.fromarray(PHOTO).resize((16 * 320, 16 * 240), Image.Resampling.BILINEAR), CORNER)
    with Image.open(FIXTURES / "scene.png") as scene:
        panorama.paste(scene.resize((16 * scene.width, 16 * scene.height)), (3_000, 1_000))
    panorama.save(tmp_path / "panorama.jpg")
    panorama.close()
    under_caps(take_the_panorama, tmp_path / "panorama.jpg")


if __name__ == "__main__":
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    globals()[sys.argv[1]](*sys.argv[2:])
