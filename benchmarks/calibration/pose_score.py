"""The weights of `whatwhere.verification.score`:  python -m calibration.pose_score fit|check

It searches made-up photos whose truth is known. ``fit`` fits the logistic models to every pose that was
tested, and prints their weights: run it after changing how poses are proposed or compared. ``check``
tells how reliable the present scores are, at three catalog sizes.
"""

import sys
from contextlib import suppress
from itertools import pairwise

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

import whatwhere as ww
from calibration.scenes import BACKGROUND_PHOTOS, camera_view, design, exposed, paste, trademark, worn
from whatwhere.geometry import transform_points
from whatwhere.keypoints.view_synthesis import QueryImage
from whatwhere.recognition.options import Options, VerificationOptions
from whatwhere.recognition.pipeline import run_stages
from whatwhere.recognition.protocols import Query
from whatwhere.recognition.verifiers.planar import with_colours
from whatwhere.simd import stream_in_parallel
from whatwhere.verification.score import MIN_LOGIT_FOR_COLOUR

SIZES = (640, 480), (450, 640), (400, 400), (150, 300), (240, 200)
PHOTO_SIZE = 720, 540
POSES_ONLY = Options(verification=VerificationOptions(checks_contradictions=False))


def make_objects(random, count):
    """Pairs of a design to catalogue and a sibling to leave out. Half of the pairs share a trademark."""
    for _ in range(count):
        size = SIZES[random.integers(len(SIZES))]
        pair = [design(random, size), design(random, size)]
        if random.random() < 0.5:
            layer = trademark(random, size)
            for canvas in pair:
                canvas.paste(layer, mask=layer)
        yield pair


def photograph(random, canvas):
    """A photo with `canvas` in it, and the true homography. One in four is as good as a photo gets."""
    scene, is_good = np.array(design(random, PHOTO_SIZE, BACKGROUND_PHOTOS)), random.random() < 0.25
    centre, side = (
        random.uniform(0.25, 0.75, 2) * PHOTO_SIZE,
        np.exp(random.uniform(np.log(100), np.log(750))),
    )
    matrix = camera_view(
        random, canvas.size, centre, side, random.uniform(0, np.radians(20 if is_good else 65))
    )
    paste(scene, np.array(canvas) if is_good else worn(random, canvas), matrix)
    return scene if is_good else exposed(random, scene), matrix


def tested_poses(seed, objects, photos):
    """The evidence of each tested pose from edges and with colours, and whether the pose is right."""
    random = np.random.default_rng(seed)
    pairs, catalog = list(make_objects(random, objects)), ww.Catalog(neural=False)
    for number, (canvas, _) in enumerate(pairs):
        with suppress(ww.ImageError):  # too plain
            catalog.add(canvas, label=str(number))

    def poses_in(photo):
        random = np.random.default_rng([seed, photo])
        number, is_sibling = random.integers(objects), int(random.random() < 0.4)
        pixels, truth = photograph(random, pairs[number][is_sibling])
        query, poses = run_stages(Query(catalog.snapshot(), QueryImage(pixels), POSES_ONLY)), []
        for hypothesis in query.hypotheses:
            is_right = not is_sibling and hypothesis.label == str(number)
            errors = np.hypot(
                *(transform_points(truth, hypothesis.reference_points) - hypothesis.photo_points).T
            )
            # The right object at a wrong place is neither, since its right place would replace it.
            is_astray = np.median(errors) > 0.08 * hypothesis.area**0.5 or not hypothesis.comparison.detail
            if not hypothesis.rejection and not (is_right and is_astray):
                full = with_colours(
                    hypothesis.evidence, hypothesis.comparison, hypothesis.reference, query.photo
                )
                poses.append((hypothesis.evidence.score, full, is_right))
        return poses

    return [pose for poses in stream_in_parallel(poses_in, range(photos)) for pose in poses]


def fit():
    """Colours are weighed only where edges leave hope, so the second model is fitted to those poses."""
    _, evidence, right = zip(*tested_poses(1, 100, 800), *tested_poses(2, 100, 700), strict=True)
    evidence, right = np.array(evidence), np.array(right)
    edges = LogisticRegression(C=10, max_iter=5000).fit(evidence[:, :-2], right)
    hopeful = edges.decision_function(evidence[:, :-2]) > MIN_LOGIT_FOR_COLOUR
    colours = LogisticRegression(C=10, max_iter=5000).fit(evidence[hopeful], right[hopeful])
    for name, model in ("FROM_EDGES", edges), ("WITH_COLOURS", colours):
        print(f"{name} = {model.intercept_[0]:.2f}, PoseEvidence{tuple(model.coef_[0].round(2).tolist())}")


def check():
    """On other objects and photos: how many of the poses with each score are right."""
    edges = 0, 0.01, 0.1, 0.5, 0.9, 0.99, 1
    print("| Objects |", " | ".join(f"{low} to {high}" for low, high in pairwise(edges)), "|")
    for objects, seeds in (4, range(10, 30)), (50, range(30, 32)), (500, [32]):
        poses = [pose for seed in seeds for pose in tested_poses(seed, objects, 300 // len(seeds))]
        scores, right = np.array([(score, is_right) for score, _, is_right in poses]).T
        counts = np.histogram(scores, edges, weights=right)[0], np.histogram(scores, edges)[0]
        print(
            f"| {objects} |",
            " | ".join(f"{hits:.0f} of {total}" for hits, total in zip(*counts, strict=True)),
            "|",
        )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    {"fit": fit, "check": check}[sys.argv[1]]()
