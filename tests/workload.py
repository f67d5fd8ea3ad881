"""A job that reaches every kernel, so that vector paths can be compared. Run as a script by `test_paths`."""

import gc
import importlib
import pickle
import pkgutil
import sys
from pathlib import Path

import numpy as np
from pictures import place, textured

import whatwhere as ww
from whatwhere.geometry import least_squares, ransac
from whatwhere.geometry.models import model_named
from whatwhere.simd import kernel
from whatwhere.words import InvertedFile, Segment, Vocabulary


def results():
    """Arrays by name, which must come out nearly the same on every path."""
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


def kernels():
    """Every kernel of the package by name. Of those made for each model, the projective ones."""
    for module in pkgutil.walk_packages(ww.__path__, "whatwhere."):
        if not module.name.startswith(("whatwhere.__main__", "whatwhere.cli", "whatwhere.server")):
            importlib.import_module(module.name)
    projective = model_named("projective")
    made = [ransac.robust_loop(projective), least_squares._solver(projective)]
    plain = [
        each for each in gc.get_objects() if type(each) is kernel and "<locals>" not in each.__qualname__
    ]
    ours = [each for each in plain + made if each.__module__.startswith("whatwhere.")]
    return {f"{each.__module__}.{each.__name__}": each for each in ours}


if __name__ == "__main__":
    task, file = sys.argv[1], Path(sys.argv[2])
    if task == "run":
        file.write_bytes(pickle.dumps(results()))
    else:
        every, wanted = kernels(), pickle.loads(file.read_bytes())
        code = {name: [every[name].machine_code(types) for types in wanted[name]] for name in wanted}
        file.write_bytes(pickle.dumps(code))
