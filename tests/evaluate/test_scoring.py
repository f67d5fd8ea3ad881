import json

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from whatwhere import ArgumentError, Prediction
from whatwhere.evaluate import score_classification, score_recognition, score_retrieval


@pytest.mark.parametrize(
    ("shown", "answer", "right", "found", "missed", "wrong", "false_accepts"),
    [
        ("ab", "ba", 1, 2, 0, 0, 0),
        ("aab", "ab", 1, 2, 1, 0, 0),
        ("a", "aa", 1, 1, 0, 1, 0),
        ("a", "xa", 0, 1, 0, 1, 0),
        ("a", "", 0, 0, 1, 0, 0),
        ("a", None, 0, 0, 1, 0, 0),
        ("", "", 1, 0, 0, 0, 0),
        ("", "xy", 0, 0, 0, 2, 1),
        ("", None, 0, 0, 0, 0, 0),
    ],
)
def test_one_photo(shown, answer, right, found, missed, wrong, false_accepts):
    report = score_recognition({"photo": list(shown)}, [None if answer is None else list(answer)])
    assert (report.right, report.found, report.missed, report.wrong) == (right, found, missed, wrong)
    assert (report.negatives, report.false_accepts) == (not shown, false_accepts)
    assert bool(report.failures) == bool(missed or wrong or not right)


@pytest.mark.parametrize(
    ("ranking", "average_precision", "right"),
    [
        ("abc", 1, 3),
        ("cbxa", 1, 2),
        ("axbyc", (1 / 2 + 2 / 4) / 2, 2),
        ("abbb", 1 / 2, 2),
        ("xyz", 0, 0),
        ("", 0, 0),
    ],
)
def test_one_ranking(ranking, average_precision, right):
    report = score_retrieval({"photo": list("abc")}, [list(ranking)])
    assert (report.mean_average_precision, report.mean_right) == (pytest.approx(average_precision), right)
    assert bool(report.failures) == (right < 3)


def test_reports_name_their_failures_in_json(tmp_path):
    truth, answers = {tmp_path: ["a", "b"], "other": ["b", "a"]}, [["x", "a"], ["a", "b"]]
    for score in score_recognition, score_retrieval:
        (failure,) = json.loads(json.dumps(score(truth, answers).to_json()))["failures"]
        assert (failure["query"], failure["missed"], failure["wrong"]) == (str(tmp_path), ["b"], ["x"])


@pytest.mark.parametrize("score", [score_recognition, score_retrieval])
@pytest.mark.parametrize("truth", [{}, {"photo": ["a", "b"]}])
def test_every_query_needs_an_answer(score, truth):
    with pytest.raises(ArgumentError, match="an answer for each"):
        score(truth, [])


@pytest.mark.parametrize("levels", [1, 4, 1000])
def test_a_class_is_ranked_as_scikit_learn_does_it_with_ties(levels):
    random = np.random.default_rng(levels)
    truth, scores = random.choice(["a", "b"], 50), random.integers(0, levels, 50) / levels
    figures = score_classification(truth.tolist(), [Prediction("a", score) for score in scores]).classes["a"]
    assert figures.roc_area == pytest.approx(roc_auc_score(truth == "a", scores))
    assert figures.average_precision == pytest.approx(average_precision_score(truth == "a", scores))


def test_a_report_saves_its_drawings_beside_other_files(tmp_path):
    (tmp_path / "roc.png").write_text("mine")
    files = score_classification(["a", "书"], [Prediction("a", 0.9)] * 2).draw(tmp_path)
    assert [file.stem for file in files] == ["confusion", "roc-2", "precision-recall", "mistakes"]
    assert set(tmp_path.iterdir()) == {*files, tmp_path / "roc.png"}


def test_a_notebook_shows_a_report_without_reading_its_pictures(monkeypatch):
    monkeypatch.setattr(
        "whatwhere.evaluate.failure_drawings.load", lambda *_, **__: pytest.fail("it read one")
    )
    assert score_classification(["a", "b"], [Prediction("a", 0.9)] * 2)._repr_png_().startswith(b"\x89PNG")
