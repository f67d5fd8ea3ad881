"""Every form of a picture, as a reference, a training picture or a mask, in each command that takes sets."""

import json
import shutil
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
from awkward import FEW_LOSSLESS, FEW_LOSSY, LOSSLESS, LOSSY, barren, broken, stored, write_files
from pictures import encoded, textured
from PIL import Image
from workshop import PHOTO, annotations, sets

import whatwhere as ww

TRAINERS = {
    "classifier": ("classifier --features hog", "classes", "across/"),
    "pixels": ("pixels --cues colour", "masked", "images/"),
    "blocks": ("blocks --block 32 --features lbp", "classes", "across/"),
    "detector": ("detector --method hog", "boxed", ""),
}
BROKEN = broken(PHOTO)


def write_set(name, forms, extras=None, below=""):
    """Each picture of a set in the next of the `forms`, and `extras` among them."""
    files = {}
    for (stem, pixels), form in zip(sets()[name].items(), cycle(forms), strict=False):
        suffix = Path(form).suffix if name == "masked" else f" {form}"  # Masks go by their pictures' names.
        files[stem + suffix] = forms[form](Image.fromarray(pixels))
    for extra, content in (extras or {}).items():
        files[below + extra] = content
        if name == "masked":
            size = PHOTO.shape if extra in BROKEN else ww.image.load(content).pixels.shape
            files[f"masks/{extra}"] = encoded(np.zeros(size, bool))
    if name == "boxed":
        files["boxes.json"] = annotations(list(files))
    return str(write_files(Path("Sätze 书"), files))


def assert_only_the_broken_are_named(result):
    told = result.errors + [record["error"] for record in result.records if "error" in record]
    assert result.status == 1
    assert [sum(name in line for line in told) for name in BROKEN] == [1] * len(BROKEN), told
    json.dumps(result.records, allow_nan=False)


@pytest.mark.parametrize("name", TRAINERS)
def test_the_model_and_its_score_do_not_depend_on_the_form(command, workshop, name):
    line, source, _ = TRAINERS[name]
    folder = write_set(source, FEW_LOSSLESS if source == "boxed" else LOSSLESS)
    assert command(f"train {line} -o model", folder).status == 0
    if name in ("classifier", "detector"):
        odd, plain = (command("evaluate model --json", each) for each in (folder, str(workshop / source)))
        assert odd.status == 0 and odd.records[0]["classes"] == plain.records[0]["classes"]
    assert Path("model").read_bytes() == (workshop / name).read_bytes()


@pytest.mark.parametrize("name", TRAINERS)
def test_training_and_scoring_go_on_past_bad_pictures(command, name):
    line, source, below = TRAINERS[name]
    folder = write_set(source, FEW_LOSSY, BROKEN | barren(PHOTO), below)
    assert_only_the_broken_are_named(command(f"train {line} -o model --json", folder))
    ww.load("model")  # which refuses NaN
    if name in ("classifier", "detector"):
        result = command("evaluate model --json", folder)
        assert_only_the_broken_are_named(result)
        # The bad pictures are annotated but show nothing, so only the good ones can be scored.
        shutil.rmtree(folder)
        result = command("evaluate model --json", write_set(source, FEW_LOSSY))
        assert result.status == 0 and result.records[0]["mean_average_precision"] > 0.7


@pytest.fixture
def references():
    forms = stored(PHOTO, FEW_LOSSLESS | FEW_LOSSY)
    write_files(Path("set/images"), forms | BROKEN | {"other.png": encoded(textured(3, 120, 90))})
    Path("photo.png").write_bytes(encoded(np.pad(PHOTO, 20)))
    return sorted(Path(name).stem for name in forms)


def test_references(command, references):
    write_files(Path("barren"), barren(PHOTO))
    result = command("add shop.ww set/images barren --json")
    assert_only_the_broken_are_named(result)
    refused = {Path(record["image"]).name for record in result.records if "error" in record}
    assert refused - {"32x32.png"} == {*BROKEN, *barren(PHOTO)} - {"32x32.png"}
    catalog = ww.Catalog("shop.ww")
    assert {record["label"] for record in command("list shop.ww --json").records} > set(references)
    for label in references:
        kept = ww.image.load(catalog.picture(label).jpeg).pixels
        assert abs(kept - PHOTO.astype(int)).mean() < 6, label
    (found,) = command("find shop.ww photo.png --json").records[0]["detections"]
    np.testing.assert_allclose(found["corners"][::2], [[19.5, 19.5], [219.5, 169.5]], atol=1)


@pytest.mark.parametrize(
    "line",
    [
        "duplicates set/images",
        "search set/images photo.png --top 10",
        "search set/images photo.png --top 10 --by gist",
    ],
)
def test_all_forms_of_a_picture_belong_together(command, references, line):
    result = command(f"{line} --json")
    assert_only_the_broken_are_named(result)
    first = result.records[0]
    assert sorted(first.get("labels") or (hit["label"] for hit in first["hits"])) == references


def test_a_retrieval_set(command, references):
    rows = [f"{label},x" for label in references]
    Path("set/truth.csv").write_text("\n".join(["image,group", *rows]), "utf-8")
    result = command("evaluate set --json")
    assert_only_the_broken_are_named(result)
    assert result.records[0]["mean_average_precision"] == 1


def test_groups_go_by_the_picture_and_not_by_its_form(command):
    files = stored(PHOTO, LOSSLESS) | stored(PHOTO[::-1], LOSSY)
    result = command("cluster --by gist --groups 2 --json", str(write_files(Path("all"), files | BROKEN)))
    assert_only_the_broken_are_named(result)
    assert [{Path(each).name for each in record["images"]} for record in result.records] == [
        {*LOSSLESS},
        {*LOSSY},
    ]


def test_barren_pictures_are_grouped_and_drawn(command):
    write_files(Path("barren"), barren(PHOTO))
    result = command("cluster barren --by gist --draw out --json")
    assert (result.status, sum(len(record["labels"]) for record in result.records)) == (0, len(barren(PHOTO)))


@pytest.mark.parametrize("form", ["turned-6.png", "big-endian.tif", "float-1.tif", "palette.png", "ink.tif"])
def test_slices(command, workshop, form):
    folder = write_set("slices", {form: LOSSLESS[form]})
    for source, output in (folder, "odd.ply"), (str(workshop / "slices"), "plain.ply"):
        assert command(f"mesh build -o {output}", source).status == 0
    odd, plain = (ww.Mesh.load(name).vertices for name in ("odd.ply", "plain.ply"))
    np.testing.assert_allclose([odd.min(0), odd.max(0)], [plain.min(0), plain.max(0)], atol=0.05)
    Path(folder, "99.jpg").write_bytes(BROKEN["cut.jpg"])
    result = command("mesh build -o odd.ply", folder)
    assert result.status == 1 and "99.jpg" in result.errors[0]
