import pytest
from catalogs import catalog_of
from fastapi.testclient import TestClient
from stored_models import content_of

import whatwhere as ww
from whatwhere.server import Settings, create_app


@pytest.fixture
def catalog(tmp_path):
    """It holds the covers 01 and 02."""
    return catalog_of([1, 2], tmp_path / "shop.ww")


@pytest.fixture(scope="session")
def model_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name in "plain-looks", "hog-detector", "pixels", "blocks":
        (folder / f"{name}.model").write_bytes(content_of(name))
    return {file.stem: file for file in folder.iterdir()}


@pytest.fixture
def full(catalog, model_files):
    """Makes a client of a service that also has a classifier and a detector."""
    served = {"shop": catalog} | {
        name: ww.load(model_files[name]) for name in ("plain-looks", "hog-detector")
    }
    return lambda **settings: TestClient(create_app(served, Settings(**settings)), "http://localhost")


@pytest.fixture
def connect(catalog):
    """Makes a client of a service with these settings, in this process and without a socket."""
    return lambda **settings: TestClient(create_app(catalog, Settings(**settings)), "http://localhost")


@pytest.fixture
def client(connect):
    return connect()
