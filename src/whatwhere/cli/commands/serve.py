"""``whatwhere serve``."""

import gc
from pathlib import Path
from typing import Annotated

from typer import Option

import whatwhere as ww
from whatwhere.cli.inputs import open_objects
from whatwhere.cli.options import AsJson, Collection, LabelBy, Neural, Threads
from whatwhere.cli.records import print_json
from whatwhere.cli.terminal import say
from whatwhere.errors import needs_extra
from whatwhere.server.settings import Settings


def serve(
    path: Collection,
    label_by: LabelBy = "name",
    neural: Neural = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = Settings.port,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = Settings.host,
    token: Annotated[
        str | None,
        Option(metavar="TEXT", envvar="WHATWHERE_TOKEN", help="The secret that clients must send."),
    ] = None,
    read_only: Annotated[bool, Option("--read-only", help="Refuse to add and remove.")] = False,
    max_megabytes: Annotated[
        float, Option(metavar="N", min=0, max=1e6, help="The largest request.")
    ] = Settings.max_bytes / 1e6,
    max_megapixels: Annotated[
        float, Option(metavar="N", min=0, max=1e3, help="The largest picture.")
    ] = Settings.max_pixels / 1e6,
    max_memory: Annotated[
        int | None,
        Option(metavar="MB", min=1, help="For all pictures at once: 2500, or 300 a thread if that is more."),
    ] = None,
    queue: Annotated[
        int, Option(metavar="N", min=1, help="How many requests may be under way; more get a 503.")
    ] = Settings.queue,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Serve a catalog over HTTP, with a page to try it in a browser.

    The first add creates a catalog that is not there yet. A folder of pictures is served read-only.
    """
    with needs_extra("server", "serve"):
        from whatwhere.server import running

    ww.set_threads(threads)
    settings = Settings(
        host,
        port,
        token,
        read_only,
        max_bytes=round(max_megabytes * 1e6),
        max_pixels=round(max_megapixels * 1e6),
        queue=queue,
        max_memory=max_memory and max_memory * 1_000_000,
    )
    is_new = _is_new(path) and not read_only
    catalog = ww.Catalog(path, neural) if is_new else open_objects(path, label_by, neural)

    def announce(url: str) -> None:
        if as_json:
            print_json({"url": url})
        else:
            say(f"Serving {path} at {url} (objects: {len(catalog):,}). Ctrl+C stops it.")

    gc.set_threshold(2000)  # Unlike the other commands, this one runs long enough to need garbage collection.
    running.serve(catalog, settings, announce)


def _is_new(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))
