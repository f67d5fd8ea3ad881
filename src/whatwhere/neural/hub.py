"""One anonymous, verified download from the Hugging Face Hub, which fails quickly without a network.

`hf_hub_download` is not used, because it retries for minutes and takes its timeouts from the environment.
The client's session still brings the user's mirror, proxy, certificates and offline mode.
"""

import hashlib
import os
import threading
from collections.abc import Generator
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from typing import Any

from whatwhere.errors import WeightsError
from whatwhere.storage.atomic import whole_file

_ANSWER_SECONDS = 5  # for the name lookup, the connection and the redirections together
_STALL_SECONDS = 15  # without a byte, once the download has begun


def download(repository: str, revision: str, sha256: str, size: int, path: Path) -> None:
    """Write the repository's ``model.safetensors`` to `path`, whole and verified or not at all."""
    from tqdm import tqdm

    digest = hashlib.sha256()
    with (
        whole_file(path) as file,
        closing(_chunks(repository, revision)) as chunks,
        tqdm(desc=repository, total=size, unit="B", unit_scale=True, leave=False, disable=None) as bar,
    ):
        for chunk in chunks:
            digest.update(chunk)
            bar.update(file.write(chunk))
            if file.tell() > size:
                break
        if digest.hexdigest() != sha256:
            raise WeightsError(f"cannot download {repository} (what arrived has the wrong checksum)")


def _chunks(repository: str, revision: str) -> Generator[bytes, None, None]:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub as hub

    url = hub.hf_hub_url(repository, "model.safetensors", revision=revision)
    try:
        with closing(_get(hub.get_session(), url)) as response:
            if not response.is_success:
                raise ConnectionError(f"HTTP status {response.status_code}")
            yield from response.iter_bytes()
    except Exception as error:  # A broken connection raises whatever the hub's HTTP client does.
        cause = str(error).partition("\n")[0].rstrip(".") or "no answer"
        raise WeightsError(f"cannot download {repository} ({cause})") from error


def _get(session: Any, url: str) -> Any:
    """The streamed response. A socket's timeout bounds neither a name lookup nor a host's many addresses."""
    response: Future = Future()
    # The hub's usual headers, with the user's token and the versions of their software, are left out.
    request = session.build_request("GET", url, headers={"user-agent": "whatwhere"}, timeout=_STALL_SECONDS)

    def send() -> None:
        try:
            response.set_result(session.send(request, stream=True, follow_redirects=True))
        except Exception as error:
            response.set_exception(error)

    threading.Thread(target=send, daemon=True).start()  # A pool's thread would hold up the exit.
    return response.result(_ANSWER_SECONDS)
