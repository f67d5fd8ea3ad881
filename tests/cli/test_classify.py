from pathlib import Path

import pytest
from classes import people, write_classes

from whatwhere.server.labelling.classes import ClassLabels


@pytest.fixture(autouse=True)
def faces(folder):
    write_classes(Path("faces"), *people(range(3), 4))
    write_classes(Path("new"), *people([1, 9], 1, seed=1))


def test_train_says_what_it_chose_and_classify_and_evaluate_use_it(command):
    trained = command("train classifier faces -o out/faces.model --features hog,pixels")
    assert (trained.status, trained.errors) == (0, ["Wrote out/faces.model"])
    assert {row[0] for row in trained.table[1:3]} == {"hog", "pixels"}
    assert ["Cross-validated", "accuracy", "100.0%"] in trained.table

    result = command("classify out/faces.model new missing.png --json")
    first, _, missing = result.records
    assert result.status == 1
    assert first == {"image": "new/person 1/000.png", "label": "person 1", "score": pytest.approx(1, abs=0.2)}
    assert set(missing) == {"image", "error"}
    assert len(command("classify out/faces.model new --top 2").table) == 5
    assert command("evaluate out/faces.model faces --json").records[0]["accuracy"] == 1


@pytest.mark.parametrize("given", ["faces", "faces/whatwhere-classes.csv"])
def test_the_table_of_the_labelling_page_is_trained_on_and_scored(command, given):
    labels = ClassLabels(Path("faces"), Path("faces/whatwhere-classes.csv"))
    for person, label in (0, "=Ada"), (2, "Bo"):
        labels.set([name for name in labels.photos if name.startswith(f"person {person}/")], label)
    (gone := min(Path("faces/person 2").iterdir())).unlink()

    trained = command(f"train classifier {given} -o faces.model --features hog --json")
    assert (trained.status, trained.records[0]["labels"], trained.records[0]["pictures"]) == (
        0,
        ["=Ada", "Bo"],
        7,
    )
    assert any(f"'person 2/{gone.name}' is not there" in line for line in trained.errors)
    assert command(f"evaluate faces.model {given} --json").records[0]["accuracy"] == 1


def test_eigenfaces_are_drawn_and_reject_strangers(command):
    options = "--features eigenfaces --classifier nearest --draw drawn --json"
    [record] = command(f"train classifier faces -o model {options}").records
    assert (record["features"], record["classifier"], record["pictures"]) == (
        {"eigenfaces": 1},
        "nearest",
        12,
    )
    assert record["drawings"] == ["drawn/features.png", "drawn/eigenfaces.png"]
    answers = command("classify model new --reject 0.01 --json").records
    assert [each["label"] for each in answers] == ["person 1", "(stranger)"]
    assert command("classify model new --reject 1").status == 2


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("train classifier covers -o model", 1, "no subfolders"),
        ("train classifier nowhere -o model", 1, "nowhere"),
        ("train classifier faces -o faces", 2, "this is a folder"),
        ("train classifier photos -o photos/a.png", 2, "one of the inputs"),
        ("train classifier faces -o model --features fog", 2, "'fog' is not a feature"),
        ("train classifier faces -o model --classifier tree", 2, "'tree' is not a classifier"),
        ("classify photos/a.png new", 1, "not a whatwhere model"),
    ],
)
def test_mistakes_get_one_line(command, line, status, message):
    result = command(line)
    assert (result.status, len(result.errors)) == (status, 1)
    assert message in result.errors[0]


def test_evaluate_says_that_these_are_the_training_pictures(command):
    command("train classifier faces -o model --features pixels")
    result = command("evaluate model faces")
    assert result.status == 0 and "trained on 12 of these 12 pictures" in result.errors[-1]
    assert ["Pictures", "also", "in", "training", "12"] in result.table


def test_the_network_can_be_left_out(command, networks_by_default):
    for option, is_tried in ("", True), ("--no-neural", False):
        [record] = command(f"train classifier faces -o model --method nearest --json {option}").records
        assert ("dinov2-small" in record["candidates"]) == is_tried
