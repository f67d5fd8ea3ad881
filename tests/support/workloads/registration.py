import numpy as np
from draws import Mostly, costly
from pictures import corners_of, place, textured
from skies import View, random_stars

import whatwhere as ww
from whatwhere.alignment.colour_warp import resampled
from whatwhere.astrometry.star_detection import find_stars
from whatwhere.image import load


@costly(draws=3)
def registering(draw):
    a = textured(draw.number, draw.whole(127, 170), draw.whole(127, 170))
    b = textured(99, a.shape[1] + draw.whole(30, 49), a.shape[0] + draw.whole(30, 49))
    place(b, a, corners_of(a) + draw.random.uniform(9, 25, (4, 2)))
    registration = ww.register(draw.laid_out(a), draw.laid_out(b))
    return {"outline": 5 * registration.outline, "difference": np.mean(registration.difference())}


def resampling(draw):
    pixels = draw.pixels(draw.size())
    picture = load(draw.laid_out(draw.choice(pixels, np.dstack([pixels, pixels[..., 0]]))), colour=True)
    matrix = np.diag([*draw.random.uniform(0.1, 2, 2), 1])
    matrix[:2, 2], matrix[2, :2] = draw.random.uniform(-9, 9, 2), draw.random.uniform(-0.003, 0.003, 2)
    return {"means": np.mean(resampled(picture, matrix, (draw.whole(1, 130), draw.whole(1, 70))), axis=0) / 4}


def stars(draw):
    photo = View(83, -5, 200, 20, draw.size(least=15)).photo(random_stars(2000))
    return {"places": Mostly(10 * find_stars(draw.laid_out(photo))[0])}
