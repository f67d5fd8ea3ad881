"""What holds for all commands."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import whatwhere as ww
from whatwhere.cli import progress
from whatwhere.cli.app import app

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, or any bytes in a name")


def process(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300} | options
    return subprocess.run([sys.executable, *arguments], **options)


def at_exit(expression, line):
    """The value of an expression as the process of a command ends."""
    script = (
        "import atexit, json, os, sys; from whatwhere.cli import main\n"
        f"atexit.register(lambda: print(json.dumps({expression}))); main()"
    )
    return json.loads(process("-c", script, *line.split(), check=True).stdout.splitlines()[-1])


@pytest.mark.parametrize("name", [entry.name or entry.callback.__name__ for entry in app.registered_commands])
def test_every_command_has_help_and_json(command, name):
    result = command(f"{name} --help")
    assert result.status == 0 and "--json" in result.out


def test_version(command):
    assert command("--version").out.startswith("whatwhere 0.")


@pytest.mark.parametrize(
    "line",
    [
        "seek covers photos",
        "find covers",
        "find covers photos --threads 0",
        "find covers photos --explain",
        "find covers photos --mask absent.png",
        "find covers photos --scheduler tcp://127.0.0.1:1",
        "search covers photos --region 1,2,3",
        "search covers photos --region 9,9,1,1",
        "align covers/01.png photos/a.png --model curved",
        "add shop.ww covers --metadata {",
        "add shop.ww covers --metadata null",
        "add shop.ww covers --label x --label-by folder",
    ],
)
def test_wrong_usage_is_status_2(command, line):
    result = command(line)
    assert (result.status, result.out, Path("shop.ww").exists()) == (2, "", False)
    assert result.errors


@pytest.mark.parametrize(
    "line",
    [
        "add photos covers",
        "find covers photos --draw photos/a.png/x",
        "find covers photos --draw photos/a.png",
    ],
)
def test_a_failed_job_is_one_line_and_status_1(command, line):
    result = command(line)
    assert (result.status, result.out, len(result.errors)) == (1, "", 1)


def test_labels_stay_text_and_columns_stay_straight(command):
    labels = ["\x1b[2Jnew\nline", "[bold]x[/] :cat:", "猫"]
    for label in labels:
        command("add shop.ww covers/01.png --label", label)
    assert [record["label"] for record in command("list shop.ww --json").records] == labels
    assert command("list shop.ww").out.splitlines()[1:] == [
        r"\x1b[2Jnew\nline  1",
        "[bold]x[/] :cat:  1",
        "猫                1",
    ]


def test_an_interrupted_run_shows_what_it_has(command, monkeypatch):
    def interrupted(*_, **__):
        yield []
        raise KeyboardInterrupt

    monkeypatch.setattr(ww.Catalog, "find_many", interrupted)
    result = command("find covers photos --threads 1")
    assert (result.status, len(result.table), result.errors) == (130, 2, [])


@pytest.mark.parametrize(("is_terminal", "patience"), [(True, 0), (True, 1e9), (False, 0)])
def test_a_bar_shows_for_a_long_job_on_a_terminal_and_leaves_the_output_alone(
    command, monkeypatch, is_terminal, patience
):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", patience)
    command("add shop.ww covers")
    with monkeypatch.context() as patched:
        patched.setattr(sys, "stderr", screen)
        assert len(command("remove shop.ww 01 02 --json").records) == 2
    assert ("Working" in screen.getvalue()) == (is_terminal and not patience)


def test_help_imports_nothing_heavy():
    assert not {"numpy", "PIL", "rich"} & set(at_exit("list(sys.modules)", "find --help"))


def test_a_later_run_with_json_imports_neither_rich_nor_numba(command):
    line = "find covers/01.png photos/a.png --json"
    command(line)
    assert not {"rich", "numba", "scipy"} & set(at_exit("list(sys.modules)", line))


@linux_only
def test_one_thread_is_one_thread():
    assert len(at_exit("os.listdir('/proc/self/task')", "find covers photos --threads 1")) == 1


def test_a_closed_pipe_ends_the_run_quietly(command):
    command("add shop.ww covers")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        for options in [], ["--json"]:
            ended = process("-m", "whatwhere", "list", "shop.ww", *options, stdout=pipe)
            assert (ended.returncode, ended.stderr) == (1, b"")


@linux_only
def test_a_full_disk_is_one_line_and_a_closed_stream_none(command, monkeypatch):
    command("add shop.ww covers")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with Path("/dev/full").open("w") as full:
        ended = process("-m", "whatwhere", "list", "shop.ww", stdout=full)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (1, 1)
    ended = process("-m", "whatwhere", "list", "shop.ww", preexec_fn=lambda: os.close(1))
    assert (ended.returncode, ended.stderr) == (0, b"")


@linux_only
def test_any_file_name_survives_an_ascii_terminal():
    name = os.fsdecode("größe-".encode() + b"\xff.png")
    shutil.copy("photos/a.png", name)
    line, environment = ["-m", "whatwhere", "find", name, name], os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"gr\xf6\xdfe-\udcff.png" in process(*line, "--draw", "out", env=environment, check=True).stdout
    assert json.loads(process(*line, "--json", env=environment).stdout)["image"] == name
