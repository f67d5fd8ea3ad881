"""The list of commands, and how a run's warnings and errors become lines and an exit status."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from whatwhere.cli.commands import (
    align,
    catalog,
    classify,
    describe,
    detect,
    download,
    edit,
    evaluate,
    find,
    label,
    mesh,
    search,
    segment,
    serve,
    sky,
    stereo,
    stitch,
    template,
)
from whatwhere.cli.terminal import say
from whatwhere.errors import ArgumentError, WhatwhereError, WhatwhereWarning

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(find.find)
app.command()(search.search)
app.command()(search.cluster)
app.command()(search.duplicates)
app.command()(template.template)
app.command()(align.align)
app.command()(stereo.stereo)
app.command()(sky.sky)
app.command()(stitch.stitch)
app.add_typer(mesh.app, name="mesh")
app.command()(describe.describe)
app.command()(catalog.add)
app.command()(edit.sync)
app.command()(edit.edit)
app.command()(catalog.remove)
app.command("list")(catalog.list_objects)
app.command()(edit.export)
app.command()(catalog.check)
app.command()(catalog.compact)
app.command()(catalog.reindex)
app.command()(label.label)
train = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Train a classifier or a detector.")
app.add_typer(train, name="train")
train.command("classifier")(classify.train_classifier)
app.command()(classify.classify)
train.command("pixels")(segment.train_pixels)
train.command("blocks")(segment.train_blocks)
train.command("detector")(detect.train_detector)
app.command()(detect.detect)
app.command()(evaluate.evaluate)
app.command()(serve.serve)
app.command()(download.download)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("whatwhere", version("whatwhere"))
        raise typer.Exit


@app.callback()
def _whatwhere(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version)
    ] = False,
) -> None:
    """Given a database of objects and an image, say which appear, and where."""


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command. The status is 0 if all was done, 1 if some or all failed, and 2 for wrong usage.

    By default the `arguments` are the process's own, in which Typer expands ``*.jpg`` on Windows.
    """
    status = 0
    with _library_messages() as warned:
        try:
            app(arguments, prog_name="whatwhere")
        except SystemExit as end:
            status = int(end.code or 0)
        except WhatwhereError as error:
            say(str(error))
            status = 2 if isinstance(error, ArgumentError) else 1
        except OSError as error:
            say(f"{error.filename}: {error.strerror}" if error.filename else str(error))
            status = 1
        except MemoryError:
            say("out of memory: try fewer --threads, or smaller pictures")
            status = 1
    return status or int(WhatwhereWarning in warned)  # which means that part of the job was left undone


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def _library_messages() -> Iterator[set[type[Warning]]]:
    """Show each warning and logged message as one line. Yields the kinds of warning seen."""
    warned = set()

    def show(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        warned.add(category)
        say(f"warning: {message}")

    logger, handler = logging.getLogger("whatwhere"), _Say()
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings(action="always", category=WhatwhereWarning):
            warnings.showwarning = show
            yield warned
    finally:
        logger.removeHandler(handler)
