import numpy as np
from draws import costly
from pictures import corners_of, place, project, textured

import whatwhere as ww
from whatwhere.recognition.template_correlation import _best_peaks, _sum_best_shifts
from whatwhere.words import InvertedFile, Segment, Vocabulary


@costly(draws=3)
def catalog(draw):
    random, seed = draw.random, 10 * draw.number
    objects = [textured(seed + at, draw.whole(127, 170), draw.whole(127, 211)) for at in range(6)]
    scene = textured(seed + 9, draw.whole(383, 417), draw.whole(255, 305))
    for picture, offset in zip(objects, [(20, 20), (205, 30)], strict=False):
        place(scene, picture, corners_of(picture) * 0.95 + offset + random.uniform(-8, 8, (4, 2)))
    catalog = ww.Catalog()
    for number, picture in enumerate(objects):
        catalog.add(draw.laid_out(picture), label=str(number))
    catalog.remove("5")
    catalog.compact()

    found = sorted(catalog.find(draw.laid_out(scene), thorough=draw.number == 0), key=lambda each: each.label)
    tracker = ww.Tracker(catalog)
    tracks = [tracker.update(draw.laid_out(np.roll(scene, step, axis=1))) for step in range(3)][-1]
    assert len(found) == len(tracks) == 2
    assert catalog.find(draw.picture(70)) == []
    return {
        "found": [each.corners for each in found],
        "tracked": [track.corners for track in sorted(tracks, key=lambda track: track.label)],
        "ranked": sorted(int(hit.label) for hit in catalog.search(scene, top=2)),
        "aligned": ww.align(draw.laid_out(objects[0]), draw.laid_out(scene)).outline,
    }


def fitting(draw):
    source = draw.floats(draw.count(130), 2, high=200, dtype=float)
    target = project([[0.9, 0.1, 5], [-0.1, 1.1, 9], [1e-4, 2e-4, 1]], source)
    fitted = ww.geometry.fit("projective", source, draw.laid_out(target))
    target[6::3] = draw.random.uniform(300, 900, target[6::3].shape)
    robust = ww.geometry.fit_robustly("projective", source, draw.laid_out(target))
    return {
        "fitted": [] if fitted is None else ww.geometry.outline(fitted, (200, 200)),
        "inliers": [] if robust is None else robust.inliers * 1,
    }


@costly(draws=6)
def index(draw):
    def features(count):
        frames = draw.floats(count, 2, high=600), draw.floats(count, low=1, high=9), draw.floats(count)
        return ww.Features(*frames, draw.bytes(count, 128, below=32))

    pictures = [features(draw.whole(1, 260)) for _ in range(draw.count(9, 1))]
    vocabulary = Vocabulary.train(np.concatenate([each.descriptors for each in pictures]))
    index = InvertedFile(vocabulary, [Segment.build(vocabulary, enumerate(pictures))])
    query = draw.laid_out(pictures[-1].descriptors)
    return {
        "cosine": [each.score for each in index.rank(query, 1, plain=True)],
        "ranked": [each.document for each in index.rank(query, 1)],
        "of few": len(index.rank(query[: draw.count(3)], 1)),
    }


def template_shifts(draw):
    (rows, columns), (down, across) = (
        (draw.whole(1, 6), draw.whole(1, 6)),
        (draw.count(9, 1), draw.count(70, 1)),
    )
    width = across + columns + 1
    products = draw.bytes(rows * columns, (down + rows + 1) * width).astype(np.float32, order="C")
    weights = np.array(draw.floats(rows, columns), order="C")
    scores, peaks = np.zeros((down, across), np.float32), np.empty((draw.whole(2, 25), 6))
    _sum_best_shifts(products, weights, width, scores)
    _best_peaks(scores, 1.0, 0, rows, columns, np.eye(3), peaks)
    return {"scores": scores, "highest peak": peaks[0, 0]}
