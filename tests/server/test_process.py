"""``whatwhere serve`` as a real process on loopback."""

import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import Mock

import httpx2
import pytest
from catalogs import cover, write_covers
from services import photo, served

import whatwhere as ww
from whatwhere.cli.app import run

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_sigterm_finishes_a_request_in_flight_and_the_token_is_in_no_log(catalog):
    with served(catalog.path, WHATWHERE_TOKEN="secret") as process:
        assert httpx2.get(f"{process.url}/objects?token=secret").status_code == 401
        request = httpx2.Request("POST", process.url, files={"image": ("photo.jpg", photo(1))})
        address = "127.0.0.1", request.url.port
        headers = {**request.headers, "Authorization": "Bearer secret", "Expect": "100-continue"}
        lines = ["POST /find HTTP/1.1", *map(": ".join, headers.items()), "", ""]
        with socket.create_connection(address, 60) as connection, connection.makefile("rb") as answer:
            connection.sendall("\r\n".join(lines).encode())
            assert b"100 Continue" in answer.readline()
            process.terminate()
            with suppress(httpx2.TransportError):
                while httpx2.get(f"{process.url}/health"):  # This fails once the port is closed.
                    pass
            connection.sendall(request.read())
            assert b'"label": "01"' in answer.read()
        assert "secret" not in "".join(process.communicate(timeout=60))
        assert process.returncode == 0


HALF_UPLOAD = (
    b"POST /find HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\nExpect: 100-continue\r\n"
    b"Content-Type: multipart/form-data; boundary=x\r\n\r\n"
    b'--x\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\nhalf'
)


def sent(stack, process, content):
    """Send these bytes on a new connection, and return the file from which to read the answer."""
    connection = stack.enter_context(
        socket.create_connection(("127.0.0.1", httpx2.URL(process.url).port), 60)
    )
    connection.sendall(content)
    return stack.enter_context(connection.makefile("rb"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_neither_a_disconnection_nor_sigterm_amid_uploads_logs_a_traceback(catalog):
    prelude = "from whatwhere.server import running; running.MAX_SHUTDOWN_SECONDS = 0.1"
    with served(catalog.path, prelude=prelude) as process, ExitStack() as stack:
        for request in (
            HALF_UPLOAD,
            HALF_UPLOAD[: HALF_UPLOAD.index(b"--x")].replace(b"POST /find", b"GET /health"),
        ):
            with ExitStack() as leaving:
                assert b"100 Continue" in sent(leaving, process, request).readline()
        answers = [sent(stack, process, HALF_UPLOAD) for _ in range(10)]
        assert all(b"100 Continue" in answer.readline() for answer in answers)
        process.terminate()
        assert all(b"503 Service Unavailable" in answer.read() for answer in answers)
        _, log = process.communicate(timeout=60)
        assert process.returncode == 0 and len(log.splitlines()) <= 2 and "Traceback" not in log, log


def test_a_connection_is_closed_wherever_it_stalls(catalog):
    prelude = "from whatwhere.server import uploads; uploads.MAX_STALL_SECONDS = 1"
    with served(catalog.path, prelude=prelude) as process, ExitStack() as stack:
        silent, in_headers, in_body = (sent(stack, process, HALF_UPLOAD[:end]) for end in (0, 30, None))
        assert b"408 Request Timeout" in in_body.read()
        assert silent.read() == in_headers.read() == b""


def test_the_first_add_creates_the_catalog_and_survives_a_kill(tmp_path):
    with served(tmp_path / "new.ww") as process:
        httpx2.post(f"{process.url}/objects", files={"image": cover(1)}, data={"label": "a"}, timeout=60)
    assert ww.Catalog(tmp_path / "new.ww").labels == ["a"]


def test_a_folder_of_pictures_is_served_read_only(tmp_path):
    with served(write_covers(tmp_path, [1]), "--max-megabytes=1.5", "--max-memory=9") as process:
        assert "limit of 9 MB" in httpx2.post(f"{process.url}/find", files={"image": photo(1)}).text
        health = httpx2.get(f"{process.url}/health").json()
        assert (health["read_only"], health["max_bytes"]) == (True, 1_500_000)
        assert httpx2.get(f"{process.url}/objects").json()["total"] == 1


@pytest.mark.parametrize(
    ("option", "status", "message"),
    [
        ("--host=192.0.2.1", 2, "WHATWHERE_TOKEN"),
        ("--read-only", 1, "there is no catalog here"),
        ("--port=1", 1, "cannot listen: Address already in use"),
    ],
)
def test_a_start_that_fails_says_why(tmp_path, monkeypatch, capsys, option, status, message):
    monkeypatch.setattr(socket, "create_server", Mock(side_effect=OSError(98, "Address already in use")))
    monkeypatch.setattr("signal.signal", Mock())
    monkeypatch.setattr("gc.set_threshold", Mock())
    assert run(["serve", str(tmp_path / "new.ww"), option]) == status
    assert message in capsys.readouterr().err


def test_a_missing_extra_is_named(tmp_path):
    script = "import sys; sys.modules['uvicorn'] = None; from whatwhere.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", script, "serve", tmp_path], capture_output=True, text=True)
    assert result.returncode == 1 and "pip install 'whatwhere[server]'" in result.stderr


@pytest.mark.parametrize("option", ["1", "0"])
def test_a_new_catalog_is_served_with_the_networks_by_default(weights, tmp_path, option):
    with served(tmp_path / "new.ww", WHATWHERE_NEURAL=option) as process:
        added = httpx2.post(
            f"{process.url}/objects", data={"label": "01"}, files={"image": cover(1)}, timeout=60
        )
        assert added.is_success, added.text
        assert '"01"' in httpx2.post(f"{process.url}/find", files={"image": photo(1)}, timeout=60).text
    assert ww.Catalog(tmp_path / "new.ww").is_neural == (option == "1")


@pytest.mark.parametrize("neural", [False, True])
def test_no_kernel_is_loaded_after_warming_up(request, neural):
    if neural:
        request.getfixturevalue("networks_by_default")
    script = """
import sys, whatwhere as ww
from pathlib import Path
from whatwhere.simd import kernel

ww.warm_up()
is_loaded = "onnxruntime" in sys.modules
kernel._link = lambda self, _: sys.exit(f"{self.__name__} was cold")
catalog, pictures = ww.Catalog(), sorted(Path("objects").iterdir())
for number, picture in enumerate(pictures * 2):
    catalog.add(picture, label=str(number), grade=True)
    if number in (1, 9):
        catalog.find("photo.jpg", mirrored=True, thorough=True)
        catalog.search("photo.jpg", region=(0, 0, 700, 500))
catalog.remove("0")
assert is_loaded == catalog.is_neural
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=EXAMPLES, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
