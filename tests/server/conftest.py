import pytest
from catalogs import catalog_of
from fastapi.testclient import TestClient

from whatwhere.server.app import create_app
from whatwhere.server.settings import Settings


@pytest.fixture
def catalog(tmp_path):
    """It holds the covers 01 and 02."""
    return catalog_of([1, 2], tmp_path / "shop.ww")


@pytest.fixture
def connect(catalog):
    """Makes a client of a service with these settings, in this process and without a socket."""
    return lambda **settings: TestClient(create_app(catalog, Settings(**settings)), "http://localhost")


@pytest.fixture
def client(connect):
    return connect()
