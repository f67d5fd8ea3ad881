import os
from pathlib import Path

import pytest

# The networks would slow every test of a catalog. Tests of them ask for them, and subprocesses inherit this.
os.environ["WHATWHERE_NEURAL"] = "0"


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="the folder of public data sets, for the accuracy tests")
    parser.addoption("--every-path", action="store_true", help="try every kernel on every vector path")


@pytest.fixture(scope="session")
def data(request):
    folder = request.config.getoption("--data")
    if folder is None or not folder.is_dir():
        pytest.skip("needs the public data sets: pass --data=FOLDER")
    return folder


@pytest.fixture(scope="session")
def weights():
    """Skips the test unless the networks' weights are on this machine or can be downloaded."""
    from whatwhere import WeightsError, neural

    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("WHATWHERE_NEURAL")
            neural.ensure_weights()
    except WeightsError as error:
        pytest.skip(f"needs the networks' weights: {error}")


@pytest.fixture
def networks_by_default(weights, monkeypatch):
    """The default that users have."""
    monkeypatch.delenv("WHATWHERE_NEURAL")


@pytest.fixture
def lose_weights(monkeypatch, tmp_path_factory):
    """A function after which the weights are missing, with the users' default and no download."""

    def lose():
        monkeypatch.delenv("WHATWHERE_NEURAL", raising=False)
        monkeypatch.setenv("WHATWHERE_WEIGHTS", str(tmp_path_factory.mktemp("empty")))

    return lose
