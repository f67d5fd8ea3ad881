from whatwhere import features


def hog(draw):
    picture, cell = draw.picture(), draw.whole(2, 17)
    options = draw.whole(2, 18), draw.whole(1, 3)
    return {
        "hog": 1000 * features.hog(picture, cell, *options, signed=draw.flag()),
        "felzenszwalb": 1000 * features.felzenszwalb_hog(picture, cell),
    }


def edges(draw):
    picture = draw.picture()
    mask = draw.mask(picture)
    return {
        "directions": 100 * features.edge_directions(picture, mask=mask, bins=draw.whole(2, 72)),
        "kinds": 1000 * features.edge_histogram(picture, mask=mask, blocks=draw.whole(16, 2000)),
    }
