import subprocess
import sys
from typing import get_args

import numpy as np
import pytest
from pictures import textured

import whatwhere as ww
from whatwhere.categories.looks import Look
from whatwhere.descriptions.tables import Describer
from whatwhere.feature_registry import FEATURES, FeatureName, FeatureSpec

PHOTO = textured(0, 96, 80)


def test_listing_the_features_imports_no_numpy():
    code = "import sys, whatwhere.feature_registry; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_align_takes_the_descriptors_of_keypoints():
    assert set(get_args(FeatureName)) == {"sift", "orb", "brisk", "freak", "brief", "surf", "gloh", "patches"}


def test_one_entry_makes_a_function_a_feature(monkeypatch):
    def brightness(image):
        return np.array([ww.image.load(image).pixels.mean()])

    monkeypatch.setattr(ww.features, "brightness", brightness, raising=False)
    monkeypatch.setitem(FEATURES, "brightness", FeatureSpec("colour", "The mean grey", "l2"))
    assert Look.fit("brightness", [])(PHOTO) == pytest.approx(brightness(PHOTO))
    assert Describer("brightness")(PHOTO)["values"][0] == pytest.approx(brightness(PHOTO))


def test_a_caller_may_register_a_name_that_gives_no_vector(monkeypatch):
    monkeypatch.setitem(FEATURES, "orb", FEATURES["orb"])  # so that it is restored afterwards
    ww.register_look("orb", lambda rgb: [rgb.max()])
    assert Look.fit("orb", [])(PHOTO) == PHOTO.max()
    assert "descriptors" in Describer("orb")(PHOTO)
