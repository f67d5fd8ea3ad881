"""``--neural``, ``--no-neural`` and ``reindex``."""

import shutil
import sys
from pathlib import Path

import pytest
from catalogs import smooth, write_covers

import whatwhere as ww
from whatwhere.categories import embedded

pytestmark = pytest.mark.usefixtures("networks_by_default")


@pytest.mark.parametrize("name", ["add", "sync"])
def test_a_new_catalog_uses_them_unless_told_not_to(command, name):
    assert command(f"{name} on.ww covers").status == command(f"{name} off.ww covers --no-neural").status == 0
    assert (ww.Catalog("on.ww").is_neural, ww.Catalog("off.ww").is_neural) == (True, False)


def test_asking_a_catalog_for_what_it_lacks_names_reindex(command):
    command("add shop.ww covers --no-neural")
    for line in "add", "sync", "find", "search", "evaluate --catalog":
        result = command(f"{line} shop.ww photos --neural")
        assert result.status == 1 and "reindex --neural" in result.errors[0], line
    for line in "serve", "cluster":
        assert "reindex --neural" in command(f"{line} shop.ww --neural").errors[0]
    assert command("reindex shop.ww --neural --json").records == [
        {"objects": 2, "neural": True, "unfindable": []}
    ]
    assert command("find shop.ww photos/a.png --neural").table[1][1] == "01"


def test_reindex_names_what_only_the_networks_could_find(command):
    Path("covers/sky.png").write_bytes(smooth(0))
    assert command("add shop.ww covers").status == 0
    assert command("reindex shop.ww").table[1] == ["3", "yes", "0"]
    result = command("reindex shop.ww --no-neural --json")
    assert result.status == 0 and "'sky'" in result.errors[0]
    assert result.records == [{"objects": 3, "neural": False, "unfindable": [{"label": "sky", "view": 0}]}]


@pytest.mark.parametrize(
    "line", ["find covers photos/a.png", "search covers photos", "add new.ww covers", "cluster covers"]
)
def test_without_the_weights_new_work_goes_on_and_says_so(command, lose_weights, line):
    lose_weights()
    quiet = command(f"{line} --no-neural")
    shutil.rmtree("new.ww", ignore_errors=True)
    assert (quiet.status, quiet.errors) == (0, []) and command(f"{line} --neural").status == 1
    result = command(line)
    (message,) = result.errors
    assert (result.status, result.out) == (0, quiet.out) and "whatwhere download" in message


def test_without_the_weights_a_neural_catalog_names_the_remedies(command, lose_weights):
    command("add shop.ww covers")
    lose_weights()
    result = command("find shop.ww photos")
    (message,) = result.errors
    assert (
        (result.status, result.out) == (1, "")
        and "whatwhere download" in message
        and "--no-neural" in message
    )
    for line in "find shop.ww photos --no-neural", "list shop.ww", "check shop.ww", "duplicates shop.ww":
        assert command(line).status == 0, line


def test_ranking_and_grouping_use_stored_vectors_and_no_pytorch(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    write_covers(Path("covers"), [3])
    for seed in range(3):
        Path(f"covers/sky{seed}.png").write_bytes(smooth(seed))
    command("add shop.ww covers")
    lines = "search {} covers/02.png --by pretrained --json", "cluster {} --groups 2 --json"
    ranked, grouped = (command(line.format("covers")).records for line in lines)
    best = ranked[0]["hits"][0]
    assert (best["label"], best["score"]) == ("02", pytest.approx(1, abs=1e-3))
    assert [sorted(group["labels"]) for group in grouped] == [["01", "02", "03"], ["sky0", "sky1", "sky2"]]

    pictures, embed = [], embedded.embed
    monkeypatch.setattr(embedded, "embed", lambda reference: pictures.append(reference) or embed(reference))
    assert command(lines[0].format("shop.ww")).records == ranked
    stored = command(lines[1].format("shop.ww")).records
    assert [group["labels"] for group in stored] == [group["labels"] for group in grouped]
    assert len(pictures) == 1  # the query
    assert command("search shop.ww covers/02.png --by pretrained,colour").table[1][2] == "02"
    assert command("search shop.ww covers/02.png --by pretrained --no-neural").status == 2
