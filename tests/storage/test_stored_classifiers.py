import json
from dataclasses import replace

import numpy as np
import pytest
from altered_models import accepted
from stored_models import ANSWERS, answers_of, content_of

import whatwhere as ww

STORED = json.loads(ANSWERS.read_text())
ROUNDS = 40


@pytest.fixture(params=STORED)
def name(request):
    if request.param == "network":
        request.getfixturevalue("weights")
    return request.param


def test_a_stored_model_gives_its_stored_answers(name, tmp_path):
    (tmp_path / "model").write_bytes(content_of(name))
    rtol = 0.1 if name == "network" else 0.002  # A network's features differ slightly between kinds of CPU.
    np.testing.assert_allclose(answers_of(ww.load(tmp_path / "model")), STORED[name], atol=0.02, rtol=rtol)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_altered_model_is_refused_or_gives_numbers(name, tmp_path):
    models = dict(accepted(content_of(name), range(ROUNDS), tmp_path / "model"))
    assert 0 < len(models) < ROUNDS
    for seed, model in models.items():
        assert np.isfinite(answers_of(model)).all(), seed


def test_a_mixture_whose_likelihoods_would_overflow_is_refused(tmp_path):
    (tmp_path / "model").write_bytes(content_of("descriptors"))
    encoded = ww.load(tmp_path / "model").members[0].look.learned
    mixture = replace(encoded.codebook.mixture, variances=np.full((2, 5), 1e-38, np.float32))
    with pytest.raises(ValueError, match="overflows"):
        replace(encoded, codebook=replace(encoded.codebook, mixture=mixture))
