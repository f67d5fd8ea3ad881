"""What holds for all commands."""

import io
import json
import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import pytest
from typer.main import get_command

import whatwhere as ww
from whatwhere.cli import progress
from whatwhere.cli.app import app
from whatwhere.cli.terminal import say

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


def test_a_failed_job_is_one_line_and_status_1(command):
    result = command("add photos covers")
    assert (result.status, result.out, len(result.errors)) == (1, "", 1)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("find photos/a.png {}/shop.ww", "comes before the pictures"),
        ("find {}/detector photos", "`whatwhere detect`"),
        ("detect {}/classifier photos", "`whatwhere classify`"),
        ("classify {}/detector photos", "`whatwhere detect`"),
        ("evaluate {}/shop.ww photos", "`evaluate --catalog`"),
        ("classify photos {}/classifier", "the model comes first"),
    ],
)
def test_a_mix_up_is_told_what_belongs_where(command, workshop, line, advice):
    result = command(line.format(workshop))
    assert result.status == 1 and advice in result.errors[0]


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


@pytest.mark.parametrize(("is_terminal", "patience"), [(True, 0), (True, 1e6), (False, 0)])
def test_a_bar_shows_for_a_long_job_on_a_terminal_and_leaves_the_output_alone(
    capsys, monkeypatch, is_terminal, patience
):
    screen, is_due = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), is_terminal and not patience
    screen.isatty = lambda: is_terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", patience)
    with monkeypatch.context() as patched:
        patched.setattr(sys, "stderr", screen)
        with progress.progress_bar("Working") as advance:
            while is_due and b"Working" not in screen.buffer.getvalue():  # It pulses before any count.
                time.sleep(0.01)
            advance(1, 2)
            say("a message")
            print("an answer")
    shown = screen.buffer.getvalue()
    assert (b"1/2" in shown, b"a message" in shown, capsys.readouterr().out) == (is_due, True, "an answer\n")


def test_an_option_means_the_same_in_every_command():
    """These few are shared in name, but each command says what it makes, chooses or limits with them."""
    groups, meanings = [get_command(app)], defaultdict(set)
    while groups:
        groups += getattr(each := groups.pop(), "commands", {}).values()
        for option in each.params:
            for name in (name for name in option.opts if name.startswith("-")):
                meanings[name].add((tuple(option.opts), option.metavar, option.help))
    assert {name for name in meanings if len(meanings[name]) > 1} == {
        *("-o", "--output", "--features", "--by", "--method", "--model", "--max-memory", "--show")
    }
    assert {meaning[:2] for meaning in meanings["--output"]} == {(("-o", "--output"), "FILE")}
    assert {meaning[1] for meaning in meanings["--max-memory"]} == {"MB"}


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
