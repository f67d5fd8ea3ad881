import pytest

from whatwhere.datasets import DatasetError, read_classes


def write(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@pytest.mark.parametrize(
    ("names", "split", "expected"),
    [
        ("b/2.JPG a/x/1.png a/._3.jpg .git/4.png __MACOSX/a/5.jpg Thumbs.db", "train", {"a": "1", "b": "2"}),
        ("bus/1.png train/2.png", "train", {"bus": "1", "train": "2"}),
        ("train/a/1.png train/b/2.png test/a/3.png", "train", {"a": "1", "b": "2"}),
        ("train/a/1.png train/b/2.png valid/a/3.png docs/4.png", "test", {"a": "3"}),
        (
            "seg_train/seg_train/a/1.png seg_train/seg_train/b/2.png seg_test/3.png",
            "train",
            {"a": "1", "b": "2"},
        ),
    ],
)
def test_classes_are_subfolders_of_one_split(tmp_path, names, split, expected):
    classes = read_classes(write(tmp_path, names), split)
    assert {name: "".join(path.stem for path in paths) for name, paths in classes.items()} == expected


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("a/1.png", "'a' is the only class"),
        ("a/1.png b/.DS_Store", "b: this class has no pictures"),
        ("a/1.png b/2.png 3.png", "3.png is in no class"),
        ("1.png", "no subfolders"),
        ("train/1.png test/2.png", "no subfolders"),
        ("test/a/1.png test/b/2.png", "no train split"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, names, message):
    with pytest.raises(DatasetError, match=message):
        read_classes(write(tmp_path, names))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1.png,a 2.png,a", "'a' is the only class"),
        ("1.png,a 1.png,b", "line 3: '1.png' has another class above"),
        ("1.png, 3.png,b", "no row gives a class to a picture"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, rows, message):
    (tmp_path / "classes.csv").write_text("\n".join(["file,class", *rows.split()]))
    with pytest.raises(DatasetError, match=message):
        read_classes(write(tmp_path, "1.png 2.png") / "classes.csv")


def test_a_table_from_another_system_names_the_same_pictures(tmp_path):
    rows = ["file,class", "Ka\u0308se.png,a", "Öl.png,b", "sub\\3.png,c", "sub\\4.png,c", "sub/4.png,d"]
    (tmp_path / "classes.csv").write_text("\n".join(rows), "utf-8")
    classes = read_classes(write(tmp_path, "Käse.png O\u0308l.png sub/3.png sub/4.png") / "classes.csv")
    stems = {label: [path.stem for path in paths] for label, paths in classes.items()}
    assert stems == {"a": ["Käse"], "b": ["O\u0308l"], "c": ["3"], "d": ["4"]}


def test_an_emptied_table_leaves_the_subfolders_as_classes(tmp_path):
    assert list(read_classes(write(tmp_path, "a/1.png b/2.png whatwhere-classes.csv"))) == ["a", "b"]
