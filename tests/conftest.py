from pathlib import Path

import pytest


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
        neural.ensure_weights()
    except WeightsError as error:
        pytest.skip(f"needs the networks' weights: {error}")
