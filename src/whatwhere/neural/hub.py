"""One anonymous, verified download from the Hugging Face Hub, which fails quickly without a network.

`hf_hub_download` is not used, because it retries for minutes and takes its timeouts from the environment.
The client's session still brings the user's mirror, proxy, certificates and offline mode.
"""

import hashlib
import os
import sys
import threading
from collections.abc import Generator
from concurrent.futures import Future, as_completed, wait
from contextlib import closing, nullcontext
from pathlib import Path
from types import ModuleType
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from whatwhere.errors import WeightsError
from whatwhere.storage.atomic import whole_file

_ANSWER_SECONDS = 3  # for the name lookup, the connection and the first answer together
_STALL_SECONDS = 30  # without a byte from a hub that can be reached


def is_offline() -> bool:
    """Whether the user has put the hub's client into its offline mode."""
    return _client().is_offline_mode()


def download(repository: str, revision: str, sha256: str, size: int, path: Path) -> None:
    """Write the repository's ``model.safetensors`` to `path`, whole and verified or not at all."""
    digest = hashlib.sha256()
    bar = Progress(
        repository,
        BarColumn(),
        DownloadColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(repository, total=size)
    with (
        whole_file(path) as file,
        closing(_chunks(repository, revision)) as chunks,
        bar if sys.stderr and sys.stderr.isatty() else nullcontext(),
    ):
        for chunk in chunks:
            digest.update(chunk)
            bar.advance(task, file.write(chunk))
            if file.tell() > size:
                break
        if digest.hexdigest() != sha256:
            raise WeightsError(f"cannot download {repository} (what arrived has the wrong checksum)")


def _client() -> ModuleType:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # The client reads this when it is imported.
    import huggingface_hub

    return huggingface_hub


def _chunks(repository: str, revision: str) -> Generator[bytes, None, None]:
    hub = _client()
    url = hub.hf_hub_url(repository, "model.safetensors", revision=revision)
    try:
        pending = _send(hub.get_session(), "GET", url)
        if not wait([pending], _ANSWER_SECONDS).done:
            # A mirror may be fetching the file first. It is worth waiting for if it answers anything else.
            probe = _send(hub.get_session(), "HEAD", hub.constants.ENDPOINT)
            next(as_completed([pending, probe], _ANSWER_SECONDS)).result()
        with closing(pending.result()) as response:
            if not response.is_success:
                raise ConnectionError(f"HTTP status {response.status_code}")
            yield from response.iter_bytes()
    except Exception as error:  # A broken connection raises whatever the hub's HTTP client does.
        cause = "no answer" if isinstance(error, TimeoutError) else str(error).partition("\n")[0].rstrip(".")
        raise WeightsError(f"cannot download {repository} ({cause})") from error


def _send(session: Any, method: str, url: str) -> Future:
    """The streamed response. A socket's timeout bounds neither a name lookup nor a host's many addresses."""
    response: Future = Future()
    # The hub's usual headers, with the user's token and the versions of their software, are left out.
    request = session.build_request(method, url, headers={"user-agent": "whatwhere"}, timeout=_STALL_SECONDS)

    def send() -> None:
        try:
            response.set_result(session.send(request, stream=method == "GET", follow_redirects=True))
        except Exception as error:
            response.set_exception(error)

    threading.Thread(target=send, daemon=True).start()  # A pool's thread would hold up the exit.
    return response
