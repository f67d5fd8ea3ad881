import hashlib
import json
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub.constants
import numpy as np
import pytest
from safetensors.numpy import save

import whatwhere as ww
from whatwhere import neural
from whatwhere.cli.app import run
from whatwhere.neural import hub as hub_module
from whatwhere.neural import weights as weights_module

CONTENT = save({"kernel": np.arange(1000, dtype=np.float32)})
TINY = weights_module.Checkpoint("maker/tiny", "a" * 40, hashlib.sha256(CONTENT).hexdigest(), len(CONTENT))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mode = self.server.mode
        self.server.requests.append((self.path, self.headers))
        if mode in ("silent", "slow"):
            self.server.released.wait()
        if mode in ("silent", "hang up"):
            return
        body = {"altered": CONTENT[::-1], "cut": CONTENT[:100]}.get(mode, CONTENT)
        self.send_response(404 if mode == "missing" else 200)
        self.send_header("Content-Length", len(CONTENT))
        self.end_headers()
        self.wfile.write(body)

    def do_HEAD(self):
        if self.server.mode == "silent":
            self.server.released.wait()
            return
        self.send_response(404)
        self.end_headers()
        threading.Timer(2 * hub_module._ANSWER_SECONDS, self.server.released.set).start()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A hub on loopback with one tiny checkpoint, and a machine that has no weights yet."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.mode, server.requests, server.released = "whole", [], threading.Event()
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(weights_module, "CHECKPOINTS", (TINY,))
    monkeypatch.setattr(weights_module, "_last_failure", None)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("WHATWHERE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("WHATWHERE_WEIGHTS", raising=False)
    monkeypatch.delenv("WHATWHERE_NEURAL", raising=False)
    yield server
    server.released.set()
    server.shutdown()
    server.server_close()


def test_many_threads_make_one_announced_and_anonymous_download(hub, monkeypatch, caplog, capsys):
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    assert not neural.has_weights()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: neural.ensure_weights(), range(4)))
    assert neural.has_weights()
    [(path, headers)] = hub.requests
    assert path == f"/maker/tiny/resolve/{TINY.revision}/model.safetensors"
    assert "hf_made_up" not in str(headers)
    assert headers["User-Agent"] == "whatwhere"
    [line] = [record.getMessage() for record in caplog.records if record.name == "whatwhere"]
    assert "maker/tiny (0 MB)" in line
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("mode", ["missing", "altered", "cut", "hang up", "silent"])
def test_a_failure_names_the_remedy_leaves_nothing_and_is_not_repeated(hub, mode, monkeypatch, tmp_path):
    hub.mode = mode
    if mode == "silent":
        monkeypatch.setattr(hub_module, "_ANSWER_SECONDS", 0.5)
    for _ in range(3):
        with pytest.raises(ww.WeightsError, match=r"maker/tiny \(.+\).*whatwhere download DIR") as failure:
            neural.ensure_weights()
    assert ("no answer" in str(failure.value)) == (mode == "silent")
    assert len(hub.requests) == 1
    assert not list(tmp_path.rglob("tiny*"))

    hub.mode = "whole"
    monkeypatch.setattr(weights_module, "_RETRY_SECONDS", 0)
    neural.ensure_weights()
    assert neural.has_weights()


def test_a_mirror_that_is_slow_to_begin_is_waited_for(hub, monkeypatch):
    hub.mode = "slow"
    monkeypatch.setattr(hub_module, "_ANSWER_SECONDS", 0.5)
    neural.ensure_weights()
    assert neural.has_weights()


@pytest.mark.parametrize("name", ["WHATWHERE_NEURAL", "WHATWHERE_WEIGHTS"])
def test_these_settings_never_touch_the_network(hub, name, monkeypatch):
    monkeypatch.setenv(name, "0")
    with pytest.raises(ww.WeightsError, match=name):
        neural.ensure_weights()
    assert not hub.requests


def test_the_hubs_offline_mode_is_respected(hub, monkeypatch, caplog):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ww.WeightsError, match="offline"):
        neural.ensure_weights()
    assert not hub.requests and "Downloading" not in caplog.text


def test_the_default_comes_from_the_environment(monkeypatch):
    for setting, expected in ("", True), ("1", True), ("0", False):
        monkeypatch.setenv("WHATWHERE_NEURAL", setting)
        assert neural.is_enabled() is expected
    monkeypatch.setenv("WHATWHERE_NEURAL", "off")
    with pytest.raises(ww.ArgumentError, match="0 or 1"):
        neural.is_enabled()


def test_damaged_weights_in_the_cache_are_downloaded_again(hub, tmp_path):
    neural.ensure_weights()
    (tmp_path / "cache" / TINY.file_name).write_bytes(CONTENT[::-1])
    assert weights_module.load_tensors(TINY)["kernel"][999] == 999
    assert len(hub.requests) == 2


def test_a_cache_that_cannot_be_made_gives_way_to_the_temporary_folder(hub, tmp_path):
    (tmp_path / "cache").touch()
    neural.ensure_weights()
    assert neural.has_weights()


def test_the_command_fills_and_mends_a_folder_that_then_serves(hub, tmp_path, monkeypatch, capsys):
    folder = tmp_path / "new" / "weights"

    def download():
        assert run(["download", str(folder), "--json"]) == 0
        return json.loads(capsys.readouterr().out)["status"]

    assert [download(), download()] == ["downloaded", "unchanged"]
    monkeypatch.setenv("WHATWHERE_WEIGHTS", str(folder))
    (folder / TINY.file_name).write_bytes(CONTENT[::-1])
    with pytest.raises(ww.WeightsError, match=r"damaged.*whatwhere download"):
        weights_module.load_tensors(TINY)
    assert download() == "downloaded"
    assert weights_module.load_tensors(TINY)["kernel"][999] == 999
    assert len(hub.requests) == 2


def test_the_command_fails_with_the_cause(hub, tmp_path, capsys):
    hub.mode = "missing"
    assert run(["download", str(tmp_path)]) == 1
    assert capsys.readouterr().err.splitlines()[-1] == "cannot download maker/tiny (HTTP status 404)"


def test_help_and_asking_for_the_weights_import_no_runtime():
    script = """
import sys
from whatwhere import neural
from whatwhere.cli.app import run
run(["download", "--help"]), neural.has_weights(), neural.is_enabled()
assert not {"onnx", "onnxruntime", "huggingface_hub", "safetensors"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
