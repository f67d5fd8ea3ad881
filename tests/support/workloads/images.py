import numpy as np
from PIL import Image

from whatwhere.detectors.opencv_cascades.resize_exact import resize_bilinear
from whatwhere.image import load
from whatwhere.image.colour_spaces import RANGES, colour_levels, colour_planes
from whatwhere.image.filters.edges import Edgels
from whatwhere.image.filters.gaussian import blurred, doubled, to_pixels, to_plane
from whatwhere.image.filters.integral import integral
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.image.resample.resize import cut, resize, rotated
from whatwhere.outlines.edge_linking import chains_of


def loading(draw):
    picture, side = draw.picture(260), draw.whole(1, 70)
    return {
        "grey": load(picture).pixels,
        "reduced": load(picture, colour=draw.flag(), max_side=side, min_side=side).pixels,
    }


def colour_spaces(draw):
    picture, space = draw.picture(70, colour=True), draw.choice(*RANGES)
    planes = {space: colour_planes(picture, space) * 10 for space in RANGES}
    return planes | {"levels": colour_levels(picture, space) / 4}


def resizing(draw):
    picture, size = draw.picture(), (draw.whole(1, 130), draw.whole(1, 130))
    corner, sides = draw.random.uniform(-20, picture.shape[1::-1]), draw.random.uniform(1, 200, 2)
    return {
        "resized": resize(picture, size),
        "cut": cut(picture, np.append(corner, corner + sides), size) / 4,
        "bilinear": resize_bilinear(draw.picture(colour=False), size),
        "turned": rotated(load(picture), draw.random.uniform(-3, 3)).pixels / 4,
    }


def planes(draw):
    picture = draw.picture(colour=False, least=2)
    plane = to_plane(np.ascontiguousarray(picture))
    return {
        "blurred": to_pixels(blurred(plane, draw.random.uniform(0.5, 3.7))),
        "doubled": to_pixels(doubled(plane)),
        "integral": integral(picture, squared=draw.flag()),
    }


def views(draw):
    picture = load(draw.picture(200))
    matrix = np.diag([*draw.random.uniform(0.3, 5, 2), 1]) + draw.random.normal(size=(3, 3)) * [0.2, 0.2, 9]
    matrix[2] = *draw.random.uniform(0, 0.002, 2), 1
    size = draw.whole(1, 70), draw.whole(1, 70)
    return {"view": to_pixels(Mipmap(picture.pixels, picture.to_original).view(matrix, size)[0]) / 4}


def edges(draw):
    edgels = Edgels(Image.fromarray(draw.picture(least=3, colour=True)), 4.0)
    return {"chained": np.sqrt(len(chains_of(edgels, draw.whole(2, 9)).members)) / 4}
