"""``whatwhere label``."""

import gc
import io
import os
import sys
from contextlib import redirect_stdout
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import whatwhere as ww
from whatwhere.cli.commands import classify, detect
from whatwhere.cli.options import AsJson, Neural, Port, Threads, Token, path_argument
from whatwhere.cli.outputs import prepare_folder, prepare_output
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import conclude, print_json
from whatwhere.cli.terminal import say
from whatwhere.errors import needs_extra
from whatwhere.server.settings import Settings


def label(
    folder: Annotated[Path, path_argument("FOLDER", "Photos, which are neither moved nor changed.")],
    classes: Annotated[
        bool, Option("--classes", help="Give each whole photo a class, rather than draw boxes.")
    ] = False,
    annotations: Annotated[
        Path | None,
        Option(metavar="FILE", help="By default whatwhere-boxes.json or whatwhere-classes.csv in FOLDER."),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "-o", "--output", metavar="FILE", help="Save the model here, not as a new file by the labels."
        ),
    ] = None,
    neural: Neural = None,
    port: Port = 0,
    token: Token = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Label photos on a local page that proposes boxes or groups, and train a model on them.

    Every edit is saved at once, and the same command goes on where you stopped.
    """
    with needs_extra("server", "label"):
        from whatwhere.server import running
        from whatwhere.server.labelling.app import create_box_app, create_class_app
    from whatwhere.datasets.class_tables import DEFAULT_NAME
    from whatwhere.server.labelling.boxes import BoxLabels
    from whatwhere.server.labelling.classes import ClassLabels

    ww.set_threads(threads)
    settings = Settings(port=port, token=token)
    file = annotations or folder / (DEFAULT_NAME if classes else "whatwhere-boxes.json")
    if file.suffix.lower() != (suffix := ".csv" if classes else ".json"):
        raise ww.ArgumentError(f"{file}: these labels need a name that ends in {suffix}")
    store = ClassLabels(folder, file) if classes else BoxLabels(folder, file)
    prepare_folder(file.parent)
    if output is not None:
        if output.resolve() == file.resolve():
            raise ww.ArgumentError(f"{output}: the model and the labels need a file each")
        prepare_output(output, "model", [folder])

    def save(model: Any) -> str:
        path = output or _unused(file.parent, "classifier" if classes else "detector")
        prepare_output(path, "model", [folder])
        model.save(path)
        return _report(model, path, as_json)

    def announce(url: str) -> None:
        if as_json:
            print_json({"url": url, "labels": str(file)})
            return
        say(f"Label {folder} at {url}. Every edit is saved to {file}. Ctrl+C stops it.")
        # Without a display, a browser for the terminal would take it over.
        if sys.stderr.isatty() and (
            sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & {*os.environ}
        ):
            import threading
            import webbrowser

            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    if isinstance(store, ClassLabels):
        with progress_bar("Grouping") as progress:
            groups = ww.cluster(store.photos, neural=neural, progress=progress)
        app = create_class_app(store, groups, save, settings, neural)
    else:
        app = create_box_app(store, save, settings, neural)
    gc.set_threshold(2000)  # This command runs long enough to need garbage collection.
    try:
        running.run(app, settings, announce)
    finally:
        for job in app.state.jobs:
            job.cancel()


def _unused(folder: Path, stem: str) -> Path:
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}.model" for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def _report(model: Any, path: Path, as_json: bool) -> str:
    """Print what ``whatwhere train`` would, and return its text for the page."""
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), sys.stdout.encoding)) as stream:
        if isinstance(model, ww.Classifier):
            classify.print_report(model.report, len(model.labels))
            details = model.report.to_json()
        else:
            detect.print_validation(model.labels, model.validation)
            details = {"validation": model.validation.to_json()}
    stream.seek(0)
    text, record = stream.read(), {"output": str(path), "labels": model.labels} | details
    conclude(record, lambda: print(text, end="", flush=True), as_json)
    return f"{text}\nWrote {path}"
