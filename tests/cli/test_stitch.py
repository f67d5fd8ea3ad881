from pathlib import Path

import pytest
from pictures import encoded, textured
from PIL import Image


@pytest.fixture(autouse=True)
def parts(folder):
    scene = textured(4, 500, 260)
    Path("parts").mkdir()
    for name, part in ("a", scene[:230, :320]), ("b", scene[30:, 180:]):
        Path(f"parts/{name}.png").write_bytes(encoded(part))


def test_an_unrelated_photo_is_named(command):
    result = command("stitch parts covers/01.png -o new/out.jpg --json --crop")
    (record,) = result.records
    assert (result.status, Path(record["output"])) == (0, Path("new/out.jpg"))
    assert [Path(path).stem for path in record["used"] + record["left_out"]] == ["a", "b", "01"]
    assert result.errors == [f"left out {record['reasons'][0]}"]
    with Image.open("new/out.jpg") as saved:
        assert saved.size == tuple(record["size"]) == pytest.approx((500, 200), abs=2)


def test_an_unreadable_photo_fails_alone(command):
    result = command("stitch parts absent.png -o out.png --max-side 100")
    assert (result.status, result.table[1][:5]) == (1, ["out.png", "2", "of", "3", "100"])
    assert "absent.png" in result.errors[0]


@pytest.mark.parametrize(("line", "status"), [("covers -o out.png", 1), ("parts -o out.txt", 2)])
def test_failures_are_one_line(command, line, status):
    result = command(f"stitch {line}")
    assert (result.status, len(result.errors), list(Path().glob("out.*"))) == (status, 1, [])


def test_explain_tells_joins_and_refusals(command):
    joined = "\n".join(command("stitch parts covers/01.png -o out.png --explain").errors)
    assert "b.png: joined by" in joined
    assert "01.png: not placed" in joined
    refused = command("stitch covers/01.png parts/a.png -o out.png --explain")
    assert refused.status == 1
    assert any("a.png: not placed" in line for line in refused.errors)
