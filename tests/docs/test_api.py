import doctest
import runpy
from pathlib import Path

import numpy as np
import pytest

import whatwhere as ww

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(ROOT / "scripts/api_reference.py")


@pytest.fixture(scope="module")
def pages(script):
    return script["pages"]()


def test_the_reference_is_up_to_date(script, pages):
    stored = {file.name: file.read_text("utf-8") for file in ROOT.glob("docs/api/*.md")}
    assert stored == script["files"](pages), "run python scripts/api_reference.py"


def test_every_public_name_and_method_has_a_docstring(pages):
    assert not [heading for entries in pages.values() for heading, _, text in entries if not text]


def test_every_exported_name_has_an_entry(pages):
    for page, module in {"whatwhere": ww, "features": ww.features}.items():
        listed = {heading.split()[1] for heading, _, _ in pages[page]}
        assert not set(module.__all__) - listed - set(pages)


def test_the_examples_in_docstrings_are_true(script, pages, monkeypatch):
    monkeypatch.chdir(ROOT)
    runner = doctest.DocTestRunner()
    for page, entries in pages.items():
        exported = [*script["exported"]("whatwhere"), *script["exported"](page)]
        names = {"np": np, "ww": ww} | {name.rpartition(".")[2]: thing for name, thing in exported}
        for heading, _, text in entries:
            runner.run(doctest.DocTestParser().get_doctest(text, names, heading, None, None))
    assert runner.tries > 10
    assert not runner.failures


def test_docstrings_become_markdown(script):
    text = """Turn it [1]_. ``docs/geometry/sky.md`` is the guide.

Parameters
----------
a, b : (N, 2) array
    Both
    sides.
seed

Examples
--------
>>> turn(1)
2"""
    assert script["markdown"](text).split("\n\n") == [
        "Turn it (1). [sky.md](../geometry/sky.md) is the guide.",
        "*Parameters*",
        "- `a, b`: (N, 2) array. Both sides.\n- `seed`",
        "*Examples*",
        "```pycon\n>>> turn(1)\n2\n```",
    ]
