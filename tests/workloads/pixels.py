import numpy as np
from pictures import textured

from whatwhere.categories.pixel_cues import CELLS, CUES
from whatwhere.categories.pixels import PixelClassifier


def results():
    picture = textured(0, 37, 23)
    ratios = np.sin(np.arange(2 * CELLS, dtype=np.float32) / 3000).reshape(2, CELLS) * 3
    plain = PixelClassifier(ratios, {"colour": (1.0,)}, 0.1, None)
    full = PixelClassifier(ratios, {cue: (0.2,) * terms for cue, terms in CUES.items()}, 0.1, None)
    return {
        "probability": plain.probability(picture) * 1000,
        "mask": plain.mask(picture) * 1.0,
        "with maps": full.probability(picture) * 20,
    }
