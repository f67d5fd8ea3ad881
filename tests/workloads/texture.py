from pictures import textured

from whatwhere.appearance.texture.fractal import fractal_dimension
from whatwhere.appearance.texture.gabor import gabor
from whatwhere.appearance.texture.gist import gist
from whatwhere.appearance.texture.haar_wavelets import haar_wavelets
from whatwhere.appearance.texture.haralick import haralick
from whatwhere.appearance.texture.lbp import lbp
from whatwhere.appearance.texture.leung_malik import leung_malik
from whatwhere.appearance.texture.textons import textons


def results():
    picture = textured(0, 75, 43)
    mask = picture[..., 0] > 20
    return {
        "lbp": 100 * lbp(picture, grid=2),
        "completed lbp": 100 * lbp(picture, 1.5, rotation_invariant=False, completed=True, mask=mask),
        "haralick": 10 * haralick(picture, (1, 2), 30, mask=mask),
        "fractal": 1000 * fractal_dimension(picture),
        "haar": 10 * haar_wavelets(picture),
        "gabor": 10 * gabor(picture, mask=mask),
        "leung_malik": 10 * leung_malik(picture),
        "textons": 100 * textons(picture),
        "gist": 1000 * gist(picture, 112),
    }
