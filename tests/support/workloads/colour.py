import numpy as np

from whatwhere import features
from whatwhere.categories.segmentation.pixel_features import CELLS, CUES
from whatwhere.categories.segmentation.pixels import PixelClassifier


def histograms(draw):
    picture = draw.picture(70, colour=True)
    mask, found = draw.mask(picture), {}
    for space in "rgb", "hsv":
        for joint in True, False:
            bins = draw.whole(1, 17 if joint else 256)
            shares = features.colour_histogram(picture, space, bins, joint=joint, mask=mask)
            found[space, joint] = 30 * shares
    return found | {"bytes": 1000 * features.colour_histogram(picture, "rgb", draw.choice(2, 4, 8))}


def summaries(draw):
    picture, palette = draw.picture(), np.uint8([[200, 30, 30], [20, 90, 200], [240, 240, 230]])
    mask, flat = draw.mask(picture), draw.laid_out(palette[draw.pixels(draw.size(70), False) // 86])
    return {
        "moments": 100 * features.colour_moments(picture, mask=mask),
        "layout": 1000 * features.colour_layout(picture, mask=mask),
        "dominant": 100 * np.sort(features.dominant_colours(flat, draw.whole(3, 32)).shares),
    }


def backprojection(draw):
    picture, model = draw.picture(colour=True), draw.picture(17, colour=True)
    return {"shares": 100 * features.backproject(picture, model, "rgb", draw.choice(2, 4, 8))}


def pixel_classes(draw):
    picture = draw.picture(70)
    ratios = np.sin(np.arange(2 * CELLS, dtype=np.float32) / 3000).reshape(2, CELLS) * 3
    plain = PixelClassifier(ratios, {"colour": (1.0,)}, 0.1, None)
    full = PixelClassifier(ratios, {cue: (0.2,) * terms for cue, terms in CUES.items()}, 0.1, None)
    return {
        "probability": plain.probability(picture) * 1000,
        "mask": plain.mask(picture) * 1.0,
        "with maps": full.probability(picture) * 20,
    }
