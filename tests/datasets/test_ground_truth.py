import pytest

from whatwhere.datasets import DatasetError, read_dataset

RECOGNITION = "objects/tea.jpg objects/v1.2.png queries/a.jpg queries/shelf/b.JPG queries/c.jpg queries/c.png"
RETRIEVAL = "images/a.jpg images/b.jpg images/c.jpg images/d.jpg images/e.jpg"


def write(folder, files, table):
    for file in files.split():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    (folder / "truth.csv").write_text(table.replace(" ", "\n"), "utf-8")
    return folder


def by_name(dataset):
    return {query.name: labels for query, labels in dataset.truth.items()}


@pytest.mark.parametrize(
    "rows",
    [
        "a.jpg,tea shelf/b.JPG, a.jpg,tea a.jpg,v1.2",
        "a,tea.jpg shelf/b, a,tea a,v1.2.png a,",
        r"queries/a.jpg,objects/tea.jpg queries\shelf\b.jpg, a,tea a,v1.2",
    ],
)
def test_repeated_rows_are_instances_however_they_are_spelled(tmp_path, rows):
    dataset = read_dataset(write(tmp_path, RECOGNITION, f"query,object {rows}"))
    assert (dataset.label_by, by_name(dataset)) == ("name", {"a.jpg": ["tea", "tea", "v1.2"], "b.JPG": []})


def test_objects_may_be_folders_of_views(tmp_path):
    files = "objects/tea/front.jpg objects/tea/back.jpg queries/a.jpg"
    dataset = read_dataset(write(tmp_path, files, "query,object a,tea"))
    assert (dataset.label_by, by_name(dataset)) == ("folder", {"a.jpg": ["tea"]})


def test_labels_are_spelled_as_the_catalog_has_them(tmp_path):
    dataset = read_dataset(write(tmp_path, "queries/a.jpg", "query,object a,caf\u00e9"), ["cafe\u0301"])
    assert by_name(dataset) == {"a.jpg": ["cafe\u0301"]}


def test_pictures_that_share_a_group_are_the_queries(tmp_path, caplog):
    dataset = read_dataset(write(tmp_path, RETRIEVAL, "image,group a,1 b,2 c,1 d, e, a,1"))
    assert by_name(dataset) == {"a.jpg": ["a", "c"], "c.jpg": ["c", "a"]}
    assert "line 3: group '2' has only one picture" in caplog.text


def test_a_group_is_one_however_its_accents_are_encoded(tmp_path):
    dataset = read_dataset(
        write(tmp_path, RETRIEVAL, "image,group a,th\xe9 b,th\xe9 c,the\u0301 d,the\u0301")
    )
    assert by_name(dataset)["a.jpg"] == ["a", "b", "c", "d"]


@pytest.mark.parametrize(
    ("files", "table", "labels", "message"),
    [
        (RECOGNITION, "query,object a,tea x.jpg,tea", None, "line 3: 'x.jpg' is not in .*queries"),
        (RECOGNITION, "query,object ,tea", None, "line 2: '' is not in .*queries"),
        (RECOGNITION, "query,object a,tee", None, "line 2: 'tee' is not in .*objects"),
        (RECOGNITION, "query,object a,tea", [], "line 2: 'tea' is not in the catalog"),
        (RECOGNITION, "query,object c,tea", None, "line 2: 'c' fits several files"),
        ("queries/a.jpg", "query,object a,tea", None, "objects: no such folder"),
        (RETRIEVAL, "image,group a,1 a.jpg,2", None, "line 3: 'a.jpg' is already in group '1'"),
        (RETRIEVAL, "image,group a,1 b,1", ["a"], "line 3: 'b' is not in the catalog"),
        (RETRIEVAL, "image,group a,1 b,2", None, "no group has two pictures"),
        ("photos/a.jpg", "", None, "neither queries/ nor images/"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, files, table, labels, message):
    with pytest.raises(DatasetError, match=message):
        read_dataset(write(tmp_path, files, table), labels)


BOXED = "query,object,xmin,ymin,xmax,ymax"


@pytest.mark.parametrize(
    "table",
    [
        f"{BOXED} a,tea,1.5,2,30,40 a,tea,,,, shelf/b,,5,6,7,8",
        "Y_max;X_max;Y_min;X_min;Object;Query 40;30;2;1,5;tea;a ;;;;tea;a 8;7;6;5;;shelf/b",
    ],
)
def test_boxes_are_read_from_both_tables(tmp_path, table):
    (tmp_path / "others.csv").write_text("query,xmin,ymin,xmax,ymax\na,50,0,60,9\nc.png,1,1,9,9")
    dataset = read_dataset(write(tmp_path, RECOGNITION, table))
    assert by_name(dataset) == {"a.jpg": ["tea", "tea"], "b.JPG": []}
    assert {query.name: boxes for query, boxes in dataset.boxes.items()} == {
        "a.jpg": [("tea", (1, 1.5, 29.5, 39.5)), (None, (49.5, -0.5, 59.5, 8.5))],
        "b.JPG": [(None, (4.5, 5.5, 6.5, 7.5))],
    }


@pytest.mark.parametrize(
    ("table", "others", "message"),
    [
        ("query,object,xmin,ymin,width,height a,tea,1,2,3,4", "", "line 1: a box needs the columns"),
        (f"{BOXED} a,tea,1,2,,4", "", "line 2: xmax must be a number"),
        (f"{BOXED} a,tea,1,2,3,4 a,tea,50,50,20,20", "", "line 3: xmax and ymax must be greater"),
        (f"{BOXED} a,tea,0.1,0.2,0.5,0.9", "", "fractions"),
        (f"{BOXED} a,tea,1,2,3,4", "query\na", "others.csv, line 2: there is no box"),
        (
            f"{BOXED} a,tea,1,2,3,4",
            "query,xmin,ymin,xmax,ymax\nx,1,2,3,4",
            "others.csv, line 2: 'x' is not in",
        ),
    ],
)
def test_an_unclear_box_is_named(tmp_path, table, others, message):
    (tmp_path / "others.csv").write_text(others)
    with pytest.raises(DatasetError, match=message):
        read_dataset(write(tmp_path, RECOGNITION, table))
