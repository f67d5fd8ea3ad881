from pathlib import Path

import pytest


def test_a_product_list_is_added_listed_exported_and_synced(command):
    Path("list.csv").write_text(
        "id,sku,name,image\n1,t10,Thé,01.png\n2,t2,Milk,02.png\n3,t3,Gone,03.png\n", "utf-8"
    )
    unclear = command("add shop.ww list.csv")
    assert unclear.status == 1 and "--label-column" in unclear.errors[0]
    added = command("add shop.ww list.csv --label-column sku")
    assert (added.status, len(added.table), [line[:16] for line in added.errors]) == (
        1,
        3,
        ["list.csv, line 4"],
    )
    assert [row[0] for row in command("list shop.ww").table] == ["label", "t2", "t10"]
    assert command("list shop.ww --query the --json").records == [
        {"label": "t10", "views": 1, "metadata": {"id": 1, "name": "Thé"}}
    ]
    assert command("export shop.ww out --json").records == [{"output": "out/products.csv", "objects": 2}]
    assert command("sync copy.ww out/products.csv").errors == ["2 added, 0 unchanged."]
    assert command("list copy.ww").out == command("list shop.ww").out


def test_sync_shows_its_plan_and_removes_only_if_asked(command):
    assert command("sync shop.ww covers --dry-run").status == 0 and not Path("shop.ww").exists()
    command("sync shop.ww covers")
    Path("covers/02.png").unlink()
    for options, status, left in (
        ("", "missing", 2),
        ("--remove --dry-run", "removed", 2),
        ("--remove", "removed", 1),
    ):
        assert command(f"sync shop.ww covers --json {options}").records == [{"status": status, "label": "02"}]
        assert len(command("list shop.ww --json").records) == left


def test_teach_and_edit(command):
    command("add shop.ww photos/a.png --label tea --region 100,50,299,199")
    command("add shop.ww covers/02.png")
    for edit, (label, views, metadata) in {
        "tea --set-key aisle=4 --set-key code=007": ("tea", 1, {"aisle": 4, "code": "007"}),
        'tea --unset-key code --metadata {"a":[1]}': ("tea", 1, {"aisle": 4, "a": [1]}),
        "02 --rename milk": ("milk", 1, {}),
        "milk --merge-into tea": ("tea", 2, {"aisle": 4, "a": [1]}),
        "tea --replace photos/c.png --view 1 --region 100,50,299,199": ("tea", 2, {"aisle": 4, "a": [1]}),
        "tea --remove-view 0": ("tea", 1, {"aisle": 4, "a": [1]}),
    }.items():
        assert command(f"edit shop.ww {edit} --json").records == [
            {"label": label, "views": views, "metadata": metadata}
        ]
    assert [row[1] for row in command("find shop.ww photos").table[1:]] == ["(none)", "(none)", "tea"]


@pytest.mark.parametrize(
    "options", ["", "--rename a --set-key b=1", "--remove-view 0 --view 0", "--set-key b", "--remove-view 1"]
)
def test_a_senseless_edit_is_wrong_usage(command, options):
    command("add shop.ww covers")
    assert command(f"edit shop.ww 01 {options}").status == 2
