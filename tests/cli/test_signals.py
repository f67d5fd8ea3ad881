"""Ctrl+C and a full disk, in real processes. Each is held at a known point until the signal comes."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
from catalogs import contents

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")

_SCRIPT = """
import signal, sys, threading, time
from pathlib import Path
import whatwhere as ww
from whatwhere.cli import main

def hold(*_, **__):
    print("held", file=sys.stderr, flush=True)
    while True:
        time.sleep(0.01)

def writing(*_, **__):
    with whole_file(Path("out/other.png")):
        hold()

def on_a_thread(*_, **__):
    with ThreadPoolExecutor() as pool:
        pool.submit(writing).result()

def swallowing(*_, **__):
    try:
        hold()
    except KeyboardInterrupt:
        threading.Event().wait()

def disguising(*_, **__):
    try:
        hold()
    except KeyboardInterrupt:
        raise RuntimeError from None

def answering_once(*_, **__):
    yield []
    hold()

from concurrent.futures import ThreadPoolExecutor
from whatwhere.storage import atomic, whole_file
signal.signal(signal.SIGINT, signal.default_int_handler)
{}
main()
"""
STITCH = "stitch covers/01.png -o out/earlier.png"


def started(change, line):
    arguments = [sys.executable, "-c", _SCRIPT.format(change), *line.split()]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def stopped(change, line, number=signal.SIGINT):
    """What it printed, once it has ended quietly."""
    with started(change, line) as process:
        try:
            assert "held\n" in iter(process.stderr.readline, "")
            process.send_signal(number)
            out, errors = process.communicate(timeout=120)
        finally:
            process.kill()
    assert (process.returncode, errors) == (128 + number, "")
    return out


@pytest.mark.parametrize(
    ("change", "number"),
    [
        ("atomic._sync = hold", signal.SIGINT),
        ("atomic._sync = hold", signal.SIGTERM),
        ("ww.stitch = on_a_thread", signal.SIGINT),
        ("ww.stitch = swallowing", signal.SIGINT),
        ("ww.stitch = disguising", signal.SIGINT),
    ],
)
def test_nothing_is_left_and_the_earlier_output_stays(command, change, number):
    command(STITCH.replace("01", "02"))
    before = contents(Path("out"))
    stopped(change, STITCH, number)
    assert contents(Path("out")) == before


def test_the_answers_so_far_are_printed():
    assert "a.png" in stopped("ww.Catalog.find_many = answering_once", "find covers photos --threads 1")


def test_an_add_leaves_the_catalog_as_it_was(command):
    command("add shop.ww covers/01.png")
    before = set(Path("shop.ww").iterdir())
    stopped("atomic._sync = hold", "add shop.ww covers")
    assert set(Path("shop.ww").iterdir()) == before and command("check shop.ww").status == 0


@pytest.mark.parametrize("line", [STITCH, "describe photos --feature harris -o out/earlier.csv"])
def test_a_disk_that_fills_is_one_line(command, line):
    command(line)
    before = contents(Path("out"))
    with started("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))", line) as process:
        (error,) = process.communicate(timeout=300)[1].splitlines()
    assert (process.returncode, contents(Path("out"))) == (1, before)
    assert error.startswith("out/earlier.") and "too large" in error
