import numpy as np
import pytest
from classes import accuracy, stripes, write_classes

import whatwhere as ww
from whatwhere.appearance.texture.defects import blemishes

LIGHT_LINE, DARK_LINE = 3, 4


def surface(rng, flaw, depth=1.0):
    """A weave of any period, contrast and lighting, with a flaw of 35 grey levels anywhere."""
    weave = (stripes(rng, 0, rng.uniform(3, 5), side=96) - 128.0) * rng.uniform(0.1, 0.2)
    y, x = np.indices(weave.shape) - rng.uniform(20, 76, (2, 1, 1))
    angle = rng.uniform(0, np.pi)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    flaws = {
        "clean": 0,
        "scratch": np.exp(-(across**2) / 1.5) * (abs(along) < 20),
        "spot": -np.exp(-(x**2 + y**2) / 20),
    }
    light = rng.uniform(90, 160) + x * rng.uniform(-0.4, 0.4) + y * rng.uniform(-0.4, 0.4)
    return (light + weave + 35 * depth * flaws[flaw]).astype(np.uint8)


@pytest.mark.parametrize(("depth", "place"), [(1, LIGHT_LINE), (-1, DARK_LINE)])
def test_a_scratch_at_any_angle_stands_out_as_a_line_of_its_shade(depth, place):
    rng = np.random.default_rng(0)
    clean, scratched = (
        [blemishes(surface(rng, flaw, depth))[place] for _ in range(20)] for flaw in ("clean", "scratch")
    )
    assert min(scratched) > max(clean)


def test_the_contrast_of_a_picture_matters_little():
    picture = np.random.default_rng(0).integers(0, 128, (96, 96), np.uint8)
    np.testing.assert_allclose(blemishes(picture), blemishes(2 * picture), atol=0.15)


def test_the_default_learns_rare_and_faint_defects():
    rng = np.random.default_rng(0)
    labels, unseen = ["clean"] * 30 + ["scratch", "spot"] * 5, ["clean", "scratch", "spot"] * 10
    model = ww.Classifier.train([surface(rng, flaw) for flaw in labels], labels)
    assert next(iter(model.report.features)) == "blemishes"
    assert accuracy(model, [surface(rng, flaw) for flaw in unseen], unseen) >= 0.9


def test_the_default_for_blocks_maps_a_scratch(tmp_path):
    rng, labels = np.random.default_rng(0), ["clean"] * 20 + ["scratch"] * 6
    folder = write_classes(tmp_path, [surface(rng, flaw) for flaw in labels], labels)
    layout = ["clean", "scratch", "clean", "clean", "scratch", "scratch"]
    found = ww.BlockClassifier.train(folder, block=96).label(
        np.hstack([surface(rng, flaw) for flaw in layout])
    )
    assert found.labels.tolist() == [layout]
