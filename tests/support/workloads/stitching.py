import numpy as np
from draws import costly
from pictures import textured

from whatwhere.geometry.union_find import components
from whatwhere.stitching.cameras.camera import Cameras
from whatwhere.stitching.cameras.initialisation import CameraEstimate
from whatwhere.stitching.compositing.canvas import CanvasLimits, lay_out
from whatwhere.stitching.compositing.cropping import full_box
from whatwhere.stitching.compositing.render import render
from whatwhere.stitching.compositing.seams import Seams
from whatwhere.stitching.compositing.warping import PhotoWarp
from whatwhere.stitching.inputs import read


@costly(draws=8)
def rendering(draw):
    """The cameras are given, as keypoints differ a little between paths."""
    width, height = draw.size()
    shift = width * 5 // 8
    scene = textured(draw.number, width + shift, height)
    holed = np.dstack([scene[:, shift:], np.full((height, width), 255, np.uint8)])
    holed[height // 3 : height // 2, width * 2 // 3 : width * 3 // 4, 3] = 0
    photos = [read(draw.laid_out(image), True) for image in (scene[:, :width], holed, scene[:1, :5])]
    middles = (width - 1) / 2 + np.array([0.2, shift + 0.2, shift + width / 2 + 9.2])
    to_scene = np.array(
        [
            [[each.radius, 0, x], [0, each.radius, height / 2 - 0.3], [0, 0, 1]]
            for each, x in zip(photos, middles, strict=True)
        ]
    )
    estimate = CameraEstimate("flat", Cameras(to_scene, np.zeros(3)), [], 0)
    canvas, _, boxes = lay_out(photos, estimate, "plane", CanvasLimits(1, None, 1e6))
    warps = [PhotoWarp(matrix, 0, np.full((3, 7), 0.02), 0.5) for matrix in to_scene]
    pixels = render(
        photos, warps, canvas, Seams(photos, warps, canvas, boxes, [None] * 3), 1e8, lambda *_: None
    )
    return {"pixels": pixels / 4, "box": full_box(pixels, False)}


def joining(draw):
    count = draw.whole(1, 90)
    lowest, joins = components(count, draw.laid_out(draw.random.integers(0, count, (draw.whole(1, 90), 2))))
    return {"lowest": lowest, "joins": joins.astype(int)}
