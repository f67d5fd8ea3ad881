from draws import costly

from whatwhere import features


def patterns(draw):
    picture, radius = draw.picture(), draw.choice(1, 1.5, 2, 3, 7.3)
    options = {name: draw.flag() for name in ("uniform", "rotation_invariant", "completed")}
    points, mask = draw.whole(4, 24 if options["uniform"] else 9), draw.mask(picture)
    return {
        "usual": 100 * features.lbp(picture, grid=draw.whole(1, 4)),
        "other": 100 * features.lbp(picture, radius, points, mask=mask, **options),
    }


def statistics(draw):
    picture = draw.picture()
    mask, distances = draw.mask(picture), (1, draw.whole(2, 33))
    return {
        "haralick": features.haralick(picture, distances, draw.whole(2, 256), mask=mask),
        "fractal": 1000 * features.fractal_dimension(picture, mask=mask),
        "haar": 10 * features.haar_wavelets(picture, draw.whole(1, 6), mask=mask),
    }


@costly(draws=8)
def filters(draw):
    picture, side = draw.picture(), 2 * draw.whole(0, 16) + 1
    mask, bank = draw.mask(picture), features.FilterBank(draw.floats(draw.count(5, 1), side, side) / side**2)
    return {
        "responses": bank.responses(picture),
        "gabor": 10 * features.gabor(picture, mask=mask),
        "leung_malik": 10 * features.leung_malik(picture, mask=mask),
        "textons": 10 * features.textons(picture, mask=mask),
        "gist": 1000 * features.gist(picture, 112, draw.choice(1, 2, 4)),
    }
