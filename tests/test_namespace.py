"""The modules that the manual names are attributes of the package, with no import of their own."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "path",
    [
        "words.Vocabulary",
        "image.load",
        "image.drawing.draw_matches",
        "image.colour_spaces.colour_planes",
        "metrics.distances.distances",
        "metrics.detection.detection_curve",
    ],
)
def test_a_module_resolves_in_a_new_process(path):
    subprocess.run([sys.executable, "-c", f"import whatwhere as ww; assert callable(ww.{path})"], check=True)
