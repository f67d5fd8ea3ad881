import json
import os
from dataclasses import replace

import numpy as np
import pytest
from altered_models import accepted
from stored_detectors import ANSWERS, answers_of, detections_of
from stored_models import content_of

import whatwhere as ww
from whatwhere.detectors.methods import METHODS

STORED = json.loads(ANSWERS.read_text())
CLASSICAL = [name for name in STORED if name != "neural"]  # The neural method has its own tests of damage.
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 60))


@pytest.fixture
def stored(tmp_path, request):
    def load(name):
        if name == "neural":
            request.getfixturevalue("weights")
        (tmp_path / "model").write_bytes(content_of(f"{name}-detector"))
        return ww.load(tmp_path / "model")

    return load


@pytest.mark.parametrize("name", dict.fromkeys([*METHODS, *STORED]))
def test_a_stored_detector_gives_its_stored_answers(name, stored):
    assert STORED[name]
    found, expected = np.array(answers_of(stored(name))), np.array(STORED[name])
    leeway = 5 if name == "neural" else 1  # A network's features differ slightly between kinds of CPU.
    np.testing.assert_allclose(found[:, :-1], expected[:, :-1], atol=0.3 * leeway)
    np.testing.assert_allclose(found[:, -1], expected[:, -1], atol=0.1 * leeway)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", CLASSICAL)
def test_an_altered_detector_is_refused_or_gives_numbers(name, tmp_path):
    models = dict(accepted(content_of(f"{name}-detector"), range(ROUNDS), tmp_path / "model"))
    assert 0 < len(models) < ROUNDS
    for seed, detector in models.items():
        frame, detections = detections_of(detector, 0.1)
        json.dumps([each.to_json() for each in [*detections, detector.validation]], allow_nan=False)
        assert all(0 <= each.score <= 1 for each in detections), seed
        if detector.can_segment:
            detector.segment(frame, detections[:1])
        detector.draw()


@pytest.mark.parametrize("name", CLASSICAL)
def test_parts_of_different_detectors_are_refused(name, stored):
    detector = stored(name)
    first, *_ = detector.finder.templates
    changes = [{"finder": replace(detector.finder, templates=(replace(first, number=len(detector.kinds)),))}]
    changes += [
        {"validation": replace(detector.validation, method=other)}
        for other in METHODS.keys() - {detector.validation.method}
    ]
    if detector.validation.method in ("hog", "channels"):
        changes.append({"colour": not detector.colour})
    for change in changes:
        with pytest.raises(ValueError, match="belong together"):
            replace(detector, **change)
