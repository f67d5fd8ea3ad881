"""``whatwhere serve``."""

import gc
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import whatwhere as ww
from whatwhere.cli.inputs import is_model, open_model, open_objects
from whatwhere.cli.options import AsJson, LabelBy, Neural, Port, Threads, Token, path_argument
from whatwhere.cli.records import print_json
from whatwhere.cli.terminal import say
from whatwhere.errors import needs_extra
from whatwhere.server.settings import Settings


def serve(
    paths: Annotated[list[Path], path_argument("PATH", "Catalogs, folders of pictures, or trained models.")],
    label_by: LabelBy = "name",
    neural: Neural = None,
    port: Port = Settings.port,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = Settings.host,
    token: Token = None,
    read_only: Annotated[bool, Option("--read-only", help="Refuse every change.")] = False,
    allow_origin: Annotated[
        list[str] | None,
        Option(metavar="URL", help="Let the pages of this site, such as http://localhost:3000, use it."),
    ] = None,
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
    """Serve catalogs and trained models over HTTP, with a page to try it in a browser.

    The first add creates a catalog that is not there yet. A folder of pictures is served read-only.
    Requests choose among several by their names without the suffix.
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
        allow_origins=allow_origin or (),
    )
    served: dict[str, Any] = {}
    for name, path in _by_name(paths).items():
        # Among several paths, one that is not there may be a mistyped model's.
        if _is_new(path) and not read_only and (len(paths) == 1 or path.suffix == ".ww" or path.exists()):
            served[name] = ww.Catalog(path, neural)
        elif path.is_file() and (is_model(path) or path.suffix.lower() == ".xml"):
            served[name] = open_model(path)
        else:
            served[name] = open_objects(path, label_by, neural)

    def announce(url: str) -> None:
        if as_json:
            print_json({"url": url})
        else:
            sizes = [len(each) for each in served.values() if isinstance(each, ww.Catalog)]
            objects = f" (objects: {sum(sizes):,})" if sizes else ""
            say(f"Serving {', '.join(map(str, paths))} at {url}{objects}. Ctrl+C stops it.")

    gc.set_threshold(2000)  # Unlike the other commands, this one runs long enough to need garbage collection.
    running.serve(served, settings, announce)


def _by_name(paths: list[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in paths:
        if (name := path.absolute().stem) in named:
            raise ww.ArgumentError(f"{named[name]} and {path} would both be served as {name!r}: rename one")
        named[name] = path
    return named


def _is_new(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))
