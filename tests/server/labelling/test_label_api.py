"""The proposals, and the routes' refusals."""

import json
import threading
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from whatwhere.metrics.iou import box_iou
from whatwhere.server import Settings
from whatwhere.server.labelling.app import create_box_app
from whatwhere.server.labelling.boxes import BoxLabels
from whatwhere.server.labelling.proposals import Proposer


@pytest.fixture
def labels(scenes):
    return BoxLabels(scenes[0], scenes[0] / "l.json")


def client_of(labels, **settings):
    return TestClient(create_box_app(labels, str, Settings(**settings)), "http://localhost")


def test_one_box_is_found_elsewhere_until_it_is_removed(scenes, labels):
    boxes, proposer = scenes[1], Proposer(labels)
    assert proposer.propose("1.jpg") == []
    for label in "print", "renamed":
        labels.set("0.jpg", [(label, boxes["0.jpg"])], False)
        (found,) = proposer.propose("1.jpg")
        assert found.label == label and found.box == pytest.approx(boxes["1.jpg"], abs=2)
    assert proposer.propose("0.jpg") == []
    labels.set("0.jpg", [], False)
    assert proposer.propose("1.jpg") == []


def test_a_detector_proposes_once_five_photos_are_done(scenes, labels, monkeypatch):
    boxes, proposer = scenes[1], Proposer(labels)
    monkeypatch.setattr("whatwhere.server.labelling.proposals._MAX_VIEWS", 0)
    for name in "0.jpg", "1.jpg", "2.jpg", "4.jpg", "5.jpg":
        assert not proposer.is_training_due()
        labels.set(name, [("print", boxes[name])], True)
    assert proposer.is_training_due() and proposer.propose("3.jpg") == []
    proposer.train()
    assert box_iou([proposer.propose("3.jpg")[0].box], [boxes["3.jpg"]]).item() > 0.7
    assert not proposer.is_training_due()


def test_begun_photos_come_first_and_then_the_least_certain(labels, monkeypatch):
    scores = {"0": [0.99], "1": [0.99, 0.55], "2": [], "3": [0.9], "4": [1.0]}
    detector = SimpleNamespace(detect=lambda path, _: [SimpleNamespace(score=s) for s in scores[path.stem]])
    monkeypatch.setattr("whatwhere.Detector.train", lambda *_, **__: detector)
    labels.set("5.jpg", [], True)
    labels.set("4.jpg", [], False)
    (proposer := Proposer(labels)).train()
    assert proposer.queue() == ["4.jpg", "1.jpg", "2.jpg", "3.jpg", "0.jpg"]


def test_the_fifth_photo_starts_a_training_that_holds_up_no_edit(scenes, labels, monkeypatch):
    started, released = threading.Event(), threading.Event()
    monkeypatch.setattr(Proposer, "train", lambda *_: (started.set(), released.wait(60)))
    client, states = client_of(labels), []
    for name, box in scenes[1].items():
        edit = {"boxes": json.dumps([["print", box]]), "done": True}
        states.append(client.put("/boxes", params={"photo": name}, data=edit).json()["learning"]["state"])
    released.set()
    assert states == ["idle"] * 4 + ["running"] * 2 and started.wait(60)


@pytest.mark.parametrize(
    "boxes",
    [
        "{",
        '[["a", [1, 2, 3]]]',
        '[["a", [0, 0, NaN, 9]]]',
        '[["a", [9, 9, 2, 2]]]',
        '[["a", [400, 0, 500, 9]]]',
    ],
)
def test_bad_boxes_are_refused(labels, boxes):
    answer = client_of(labels).put("/boxes?photo=0.jpg", data={"boxes": boxes, "done": True})
    assert answer.status_code == 422 and answer.json()["error"]
    assert not labels.file.path.exists()


def test_only_the_folders_photos_are_served_and_a_damaged_one_says_so(scenes, labels, tmp_path):
    (tmp_path / "outside.jpg").write_bytes((scenes[0] / "0.jpg").read_bytes())
    (scenes[0] / "2.jpg").write_bytes(b"no picture")
    client = client_of(labels)
    names = "0.jpg", "../outside.jpg", "l.json", "2.jpg"
    answers = [client.get("/photo", params={"photo": name, "size": 50}) for name in names]
    assert [each.status_code for each in answers] == [200, 404, 404, 422]
    assert "2.jpg" in answers[-1].json()["error"]


def test_the_guard_and_limits_of_the_service_hold(labels):
    client, edit = client_of(labels, max_bytes=100), {"boxes": "[]", "done": True}
    assert "default-src 'none'" in client.get("/").headers["Content-Security-Policy"]
    assert client.get("/state", headers={"Host": "other.test"}).status_code == 403
    assert (
        client.put("/boxes?photo=0.jpg", data=edit, headers={"Origin": "http://other.test"}).status_code
        == 403
    )
    assert client.put("/boxes?photo=0.jpg", data=edit | {"boxes": json.dumps([1] * 99)}).status_code == 413
    assert client.put("/boxes?photo=0.jpg&don=1", data=edit).status_code == 422
    assert client_of(labels, token="secret").get("/state").status_code == 401
    assert not labels.file.path.exists()
