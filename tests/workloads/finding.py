import numpy as np
from pictures import place, textured

import whatwhere as ww
from whatwhere.words import InvertedFile, Segment, Vocabulary


def results():
    objects, scene = [textured(seed, 161, 203) for seed in range(6)], textured(9, 403, 301)
    place(scene, objects[0], [[30, 40], [190, 30], [200, 250], [20, 230]])
    place(scene, objects[1], [[250, 90], [370, 100], [370, 260], [250, 240]])
    catalog = ww.Catalog()
    for number, picture in enumerate(objects):
        catalog.add(picture, label=str(number))
    catalog.remove("5")
    catalog.compact()

    found = sorted(catalog.find(scene, thorough=True), key=lambda each: each.label)
    tracker = ww.Tracker(catalog)
    tracks = [tracker.update(np.roll(scene, step, axis=1)) for step in range(3)][-1]
    alignment = ww.align(objects[0], scene)
    fitted = ww.geometry.fit("projective", alignment.points_a, alignment.points_b)
    features = [ww.features.sift(picture) for picture in objects]
    vocabulary = Vocabulary.train(np.concatenate([each.descriptors for each in features]))
    index = InvertedFile(vocabulary, [Segment.build(vocabulary, enumerate(features))])
    return {
        "cosine": index.rank(features[2].descriptors, plain=True)[0].score,
        "found": [each.corners for each in found],
        "tracked": [track.corners for track in sorted(tracks, key=lambda track: track.label)],
        "ranked": sorted(int(hit.label) for hit in catalog.search(scene, top=2)),
        "aligned": alignment.outline,
        "fitted": ww.geometry.outline(fitted, (161, 203)),
    }
