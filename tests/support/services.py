"""A served catalog in a process of its own, and a photo whose true geometry is known."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cache

import numpy as np
from catalogs import cover
from pictures import encoded, place, textured
from PIL import ExifTags, Image

CORNERS = np.array([[130, 60], [370, 90], [350, 270], [110, 230]])
PHOTO_SIZE = 520, 340

IMAGE, IMAGES = ("image", ("a.png", cover(3))), ("images", ("a.png", cover(3)))
_ONE, _METADATA = ("label", "01"), ("metadata", (None, "{}"))
#: One valid request for each route, to a catalog of the covers 01 and 02: its query and its form.
VALID = {
    ("POST", "/find"): ([("matches", "true"), ("catalog", "shop")], [IMAGE]),
    ("POST", "/find/batch"): ([("counts", "true")], [IMAGES]),
    ("POST", "/find/drawing"): ([("min_score", "0.9")], [IMAGE]),
    ("POST", "/search"): ([("top", "1")], [IMAGE]),
    ("POST", "/preview"): ([("size", "10")], [IMAGE]),
    ("POST", "/classify"): ([("top", "2")], [IMAGE]),
    ("POST", "/detect"): ([("min_score", "0.01")], [IMAGE]),
    ("POST", "/objects"): ([], [IMAGE, ("label", (None, "new")), _METADATA]),
    ("POST", "/objects/batch"): ([], [IMAGES, _METADATA]),
    ("POST", "/object/rename"): ([_ONE], [("to", (None, "new"))]),
    ("POST", "/object/merge"): ([_ONE], [("into", (None, "02"))]),
    ("PUT", "/object/picture"): ([_ONE, ("view", "0")], [IMAGE]),
    ("PUT", "/object/metadata"): ([_ONE], [_METADATA]),
    ("PATCH", "/object/metadata"): ([_ONE], [_METADATA]),
    ("DELETE", "/object"): ([_ONE], []),
    ("POST", "/undo"): ([("removal", "to be filled in")], []),
    ("GET", "/objects"): ([("limit", "1")], []),
    ("GET", "/objects.csv"): ([("query", "1")], []),
    ("GET", "/object"): ([_ONE], []),
    ("GET", "/thumbnail"): ([_ONE, ("view", "0")], []),
} | {
    ("GET", path): ([], [])
    for path in ("/catalogs", "/models", "/metadata-keys", "/export", "/duplicates", "/health", "/metrics")
}


@cache
def photo(seed, is_turned=False):
    """A JPEG that shows ``catalogs.cover(seed)`` at `CORNERS`. If turned, only its EXIF sets it upright."""
    scene = np.full((*PHOTO_SIZE[::-1], 3), 128, np.uint8)
    place(scene, textured(seed, 200, 150), CORNERS)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6 if is_turned else 1
    return encoded(np.rot90(scene) if is_turned else scene, "JPEG", quality=92, exif=exif)


@contextmanager
def served(path, *options, prelude="", command="serve", **environment):
    """Yield a ready ``whatwhere serve`` process, with its `url`. It first runs the code in `prelude`."""
    script = f"{prelude}\nfrom whatwhere.cli import main\nmain()"
    line = [sys.executable, "-c", script, command, path, "--port=0", "--json", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(line, env=os.environ | environment, text=True, **pipes) as process:
        try:
            first = process.stdout.readline()
            assert first, process.stderr.read()
            process.url = json.loads(first)["url"]
            yield process
        finally:
            process.kill()
