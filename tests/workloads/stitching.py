import numpy as np
from pictures import textured

from whatwhere.mosaic.stitching.cameras import Cameras
from whatwhere.mosaic.stitching.canvas import Limits, lay_out
from whatwhere.mosaic.stitching.cropping import full_box
from whatwhere.mosaic.stitching.photos import read
from whatwhere.mosaic.stitching.placing import Placement
from whatwhere.mosaic.stitching.rendering import render
from whatwhere.mosaic.stitching.seams import Seams
from whatwhere.mosaic.stitching.warping import View


def results():
    """The cameras are given, as keypoints differ a little between paths."""
    scene = textured(0, 151, 67)
    holed = np.dstack([scene[:, 58:], np.full((67, 93), 255, np.uint8)])
    holed[20:31, 60:71, 3] = 0
    photos = [read(image, True) for image in (scene[:, :93], holed, scene[:1, :5])]
    to_scene = np.array(
        [
            [[each.radius, 0, x], [0, each.radius, 33.2], [0, 0, 1]]
            for each, x in zip(photos, (46.2, 104.2, 160.2), strict=True)
        ]
    )
    placement = Placement("flat", Cameras(to_scene, np.zeros(3)), [], 0)
    canvas, _, boxes = lay_out(photos, placement, "plane", Limits(1, None, 1e6))
    views = [View(matrix, 0, np.full((3, 7), 0.02), 0.5) for matrix in to_scene]
    pixels = render(photos, views, canvas, Seams(photos, views, canvas, boxes), 1e8, lambda *_: None)
    return {
        "column means": pixels.mean(axis=0),
        "row means": pixels.mean(axis=1),
        "box": full_box(pixels, False),
    }
