import pytest

from whatwhere.datasets import DatasetError
from whatwhere.datasets.points import read_points


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z\n1.5,-2,3\n4,5,600\n",
        "\ufeffProbe 2\r\nid;Z;X;Y\r\na;3;1,5;-2\r\n;;;\r\nb;600;4;5\r\n",
        "# scanned\n1.5 -2 3\n\n4\t5  6e2",
        "1.5, -2, 3,\n4, 5, 600,\n",
        "1,5;-2;3\n4;5;600\n",
        "1.5;\u22122;3\n4;5;600\n",
        "1.500;-2.000;3.000\n4.000;5.000;600.000\n",
        "x,y,z\n1.500,-2,3\n# moved the probe\n4,5,600\n",
    ],
)
def test_the_usual_forms_are_read_alike(text, tmp_path):
    (tmp_path / "points").write_bytes(text.encode())
    assert read_points(tmp_path / "points", "xyz").tolist() == [[1.5, -2, 3], [4, 5, 600]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3,4", "line 1: expected 3"),
        ("x;y;z\n1,234;5;6", "line 2: the ',' in '1,234' may group thousands"),
        ("x;y;z\n10,5;1.200;6", "line 2: the ',' in '10,5' is mixed with points"),
        ("x;y;z\n4;5;6\n1.200;5;6", "line 3: the '.' in '1.200' may group thousands"),
        ("x;y;z\n1,5;5;6\n1.200;5;6", "thousands"),
        ("x,y,z\n1,nan,3", "line 2"),
        ("", "header"),
    ],
)
def test_what_is_unclear_is_named(text, message, tmp_path):
    (tmp_path / "points").write_text(text)
    with pytest.raises(DatasetError, match=message):
        read_points(tmp_path / "points", "xyz")


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#NAME?"])
def test_a_spreadsheets_error_is_no_comment(error, tmp_path):
    (path := tmp_path / "points.csv").write_text(f"# Measured!\nx,y\n{error},2\n3,4\n")
    with pytest.raises(DatasetError, match="line 3: x must be a number"):
        read_points(path, "xy")
