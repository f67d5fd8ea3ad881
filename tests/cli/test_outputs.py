"""No command replaces an input or someone's file, and each checks its outputs before it works."""

import errno
import os
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import whatwhere as ww

#: Each command that writes one file: its line up to the file's name, and the suffixes that it takes.
FILES = {
    "align covers/01.png photos/a.png -o": ".png",
    "stitch covers/01.png photos/a.png -o": ".png .jpg .tif .webp",
    "describe photos --feature hu_moments -o": ".csv .json .npz",
    "describe photos --feature harris -o": ".csv",
    "describe photos --feature shape_measures -o": ".csv",
    "train classifier w/classes --features hog -o": ".model",
    "train pixels w/masked --cues colour -o": ".model",
    "train blocks w/classes --block 32 --features lbp -o": ".model",
    "train detector w/boxed --method hog -o": ".model",
    "detect w/detector w/boxed/00.png --coco": ".json",
    "evaluate w/detector w/boxed --coco": ".json",
    "mesh build w/slices -o": ".stl",
}
#: Each that fills a folder, with ``in`` as a folder of inputs.
FOLDERS = [
    "find in photos/a.png --draw",
    "find covers in --draw",
    "search in photos/a.png --draw",
    "cluster in --by gist --groups 1 --draw",
    "describe in --feature harris --draw",
    "align in/01.png photos/a.png --draw",
    "stereo in/01.png photos/a.png --draw",
    "sky w/stars.csv in --draw",
    "mesh pose w/wedge.stl in --camera 300 --draw",
    "classify w/blocks in --draw",
    "classify w/pixels in --masks",
    "detect w/detector in --draw",
    "evaluate w/classifier w/classes --draw",
    "train classifier w/classes --features hog -o model --draw",
    "train detector w/boxed --method hog -o model --draw",
]
#: Files that are no output, though some begin much like one.
OTHERS = (
    "photos/c.png",
    "w/shop.ww/manifest.sqlite",
    "w/cascade.xml",
    "w/boxed/boxes.json",
    "truth.csv",
    "list.json",
)


@pytest.fixture(autouse=True)
def inputs(folder, workshop):
    shutil.copytree(workshop, "w", copy_function=os.link)
    shutil.copytree("covers", "in", ignore=lambda *_: ["02.png"])
    Path("truth.csv").write_text("image,group\na,1\n", "utf-8-sig")
    Path("list.json").write_text('[{"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "area": 81}]')


@pytest.fixture
def no_work(monkeypatch):
    """Decoding any picture fails the test."""
    monkeypatch.setattr(
        "whatwhere.image.io.decoding.Decoder.decode", lambda *_, **__: pytest.fail("it worked")
    )


def assert_refused(result, status, cause=""):
    assert (result.status, result.out, len(result.errors)) == (status, "", 1) and cause in result.errors[0]


@pytest.mark.parametrize("line", FILES)
def test_a_file_replaces_an_empty_or_earlier_one(command, line):
    Path("new").mkdir()
    for suffix in FILES[line].split():
        output = Path(f"new/out{suffix}")
        output.touch()
        for _ in range(1 if line.startswith("train") else 2):  # Trainers get an earlier model below.
            assert command(f"{line} {output}").status == 0 and output.stat().st_size
    assert len([*Path("new").iterdir()]) == len(FILES[line].split())


def test_a_model_may_replace_one_in_its_training_folder(command):
    shutil.copy("w/detector", "w/classes/model")
    assert command("train classifier w/classes --features hog -o w/classes/model").status == 0
    assert isinstance(ww.load("w/classes/model"), ww.Classifier)


@pytest.mark.parametrize("line", [line for line in FILES if not line.startswith("mesh")])
def test_a_file_replaces_nothing_else(command, no_work, line):
    output = Path("mine" + FILES[line].split()[0])
    for other in (*OTHERS, "w/classifier" if "train" not in line else "w/wedge.stl"):
        output.symlink_to(other)
        assert_refused(command(f"{line} {output}"), 2, "choose another name")
        output.unlink()
    output.write_text("mine")
    assert_refused(command(f"{line} {output}"), 2, "choose another name")


def test_a_description_spares_data_that_begins_like_one(command):
    np.savez("set.npz", images=np.zeros((2, 8, 8), np.uint8), labels=[0, 1])
    Path("set.csv").write_text("image,centre_x,centre_y\na.png,1,2\n", "utf-8-sig")
    for name in "set.npz", "set.csv":
        assert_refused(command(f"describe photos --feature lbp -o {name}"), 2, "choose another name")


@pytest.mark.parametrize("options", ["hog", "chain_code", "dominant_colours", "outline", "lbp --grid 2x2"])
def test_every_kind_of_table_is_known_again(command, options):
    assert [command(f"describe photos/a.png -o t.csv --feature {options}").status for _ in "ab"] == [0, 0]


def test_an_add_puts_no_trial_in_the_catalog(command, monkeypatch):
    """A second writer would refuse a new catalog that holds one."""
    monkeypatch.setattr(Path, "write_bytes", Mock(side_effect=AssertionError))
    Path("new.ww").mkdir()
    assert command("add new.ww covers/01.png").status == 0


@pytest.mark.parametrize("line", ["align photos/a.png in/made.png", "stitch photos/a.png in"])
def test_an_earlier_output_is_spared_as_an_input_under_any_name(command, line):
    command("stitch covers/01.png -o in/made.png")
    os.link("in/made.png", "hard.png")
    Path("soft.png").symlink_to("in/made.png")
    Path("alias").symlink_to("in")
    for name in (
        "in/made.png",
        "hard.png",
        "soft.png",
        "alias/made.png",
        "w/../in/made.png",
        f"{Path.cwd()}/hard.png",
    ):
        assert_refused(command(f"{line} -o", name), 2, "one of the inputs")


@pytest.mark.parametrize("line", [*FILES, *FOLDERS, "add"])
def test_an_unfit_place_is_refused_before_any_work(command, no_work, monkeypatch, line):
    name, more = "/out" + FILES.get(line, ".d").split()[0], ["covers"] * (line == "add")
    assert_refused(command(line, f"truth.csv/new{name}", *more), 2, "truth.csv: a folder is needed")
    assert_refused(command(line, "x" * 300 + name, *more), 1, "too long")
    for code in errno.EROFS, errno.ENOSPC:
        monkeypatch.setattr(Path, "write_bytes", Mock(side_effect=OSError(code, os.strerror(code))))
        assert_refused(command(line, f"new{name}", *more), 1, os.strerror(code))
    assert not Path("new").exists()


@pytest.mark.parametrize("line", FOLDERS)
def test_drawings_replace_only_drawings(command, line):
    assert command(f"{line} new/out").status == 0
    mine, *drawn = sorted(Path("new/out").iterdir())
    mine.write_text("mine")
    assert command(f"{line} new/out").status == 0
    assert mine.read_text() == "mine"
    assert set(Path("new/out").iterdir()) == {mine, *drawn, mine.with_stem(f"{mine.stem}-2")}


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("line", [FOLDERS[0], FOLDERS[3], "classify w/pixels in --masks"])
def test_a_drawing_is_spared_where_a_folder_of_inputs_links_to_it(command, line, link):
    command(f"{line} out")
    (drawing,) = Path("out").iterdir()
    link(drawing.absolute(), f"in/link{drawing.suffix}")
    before = drawing.stat().st_ino
    command(f"{line} out")
    assert drawing.stat().st_ino == before and drawing.with_stem(f"{drawing.stem}-2").exists()


@pytest.mark.parametrize(
    "line", ["describe absent.png --feature lbp -o", "detect w/detector absent.png --coco"]
)
def test_a_run_without_an_answer_leaves_the_earlier_output(command, line):
    command(line.replace("absent.png", "w/boxed/00.png"), "out.json")
    before = Path("out.json").read_bytes()
    assert command(line, "out.json").status == 1 and Path("out.json").read_bytes() == before


def test_a_drawing_may_have_the_longest_name(command):
    shutil.copy("photos/a.png", "x" * 251 + ".png")
    assert command(f"find covers {'x' * 251}.png --draw out").status == 0
