from pathlib import Path

import numpy as np
import pytest
from pictures import encoded, textured


@pytest.fixture(autouse=True)
def screen(folder):
    pixels = textured(4, 200, 120)
    for name, part in (
        ("screen", pixels),
        ("icon", pixels[30:62, 100:140]),
        ("flat", np.zeros((9, 9), np.uint8)),
    ):
        Path(f"{name}.png").write_bytes(encoded(part))


def test_matches_are_listed_and_drawn(command):
    result = command("template icon.png screen.png flat.png absent.png --json --draw out")
    found, empty, failed = result.records
    (match,) = found["detections"]
    assert (result.status, match["label"], empty["detections"], "error" in failed) == (1, "icon", [], True)
    assert match["box"] == pytest.approx([99.5, 29.5, 139.5, 61.5], abs=0.2)
    assert Path(found["drawing"]).is_file()


@pytest.mark.parametrize(
    ("line", "status"), [("flat.png screen.png icon.png", 1), ("icon.png screen.png --scales big", 2)]
)
def test_failures_are_one_line(command, line, status):
    result = command(f"template {line}")
    assert (result.status, len(result.errors)) == (status, 1)
