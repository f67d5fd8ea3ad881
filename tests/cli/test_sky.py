from pathlib import Path

import numpy as np
import pytest
from pictures import encoded
from skies import View, random_stars


def test_each_photo_gets_a_pointing_no_match_or_an_error(command):
    stars = random_stars(2000)
    np.savetxt("stars.csv", stars, delimiter=",", header="RA,Dec,Mag", comments="")
    Path("night.png").write_bytes(encoded(View(120, 30, 45, 30, (400, 300)).photo(stars)))
    Path("blank.png").write_bytes(encoded(np.zeros((50, 50), np.uint8)))
    result = command("sky stars.csv night.png blank.png absent.png --json --draw out")
    night, blank, absent = result.records
    assert list(night["pointing"].values())[:4] == pytest.approx([120, 30, 45, 30], abs=0.05)
    assert (result.status, blank["pointing"], "error" in absent) == (1, None, True)
    assert Path(night["drawing"]).exists()
    assert "(no match)" in command("sky stars.csv night.png blank.png").out


def test_a_missing_star_list_is_one_line(command):
    result = command("sky absent.csv photos")
    assert (result.status, result.errors) == (1, ["absent.csv: No such file or directory"])
