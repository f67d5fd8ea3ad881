"""Files in the layouts that labelling tools write, each with the boxes that its user drew."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from whatwhere.datasets import DatasetError, DatasetWarning, read_boxes

pytestmark = pytest.mark.filterwarnings("error")

DOG = ("dog", 10, 10, 50, 30)  # Edges in pixels, in a picture of 100 x 50.
ROW = "0 .3 .4 .4 .4"


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(pictures, texts):
    for name, text in (dict.fromkeys(pictures.split()) | texts).items():
        path = Path("set", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            Image.new("L", (100, 50)).save(path)
        else:
            path.write_text(text if isinstance(text, str) else json.dumps(text), "utf-8")
    return Path("set")


def boxes(path, split="train"):
    return [
        (label, *np.round(box + 0.5, 6))
        for picture in read_boxes(path, split).pictures
        for label, box, ignored in zip(picture.labels, picture.boxes, picture.ignored, strict=True)
        if not ignored
    ]


def stems(path, split="train"):
    return [picture.path.stem for picture in read_boxes(path, split).pictures]


def coco(*changes, names=("dog",)):
    return {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [{"id": at, "name": name} for at, name in enumerate(names, 1)],
        "annotations": [
            {"image_id": 1, "category_id": 1, "bbox": [10, 10, 40, 20]} | more for more in changes
        ],
    }


def labelme(*shapes):
    keys = "shape_type", "points", "group_id", "label"
    listed = [{"label": "dog"} | dict(zip(keys, shape, strict=False)) for shape in shapes]
    return {"shapes": listed, "imagePath": "..\\pictures\\a.jpg", "imageData": None, "imageWidth": 100}


def cvat(shapes, more=""):
    image = f'<image id="0" name="a.jpg" width="100" height="50">{shapes}<tag label="day"/></image>'
    return f"<annotations><version>1.1</version><meta/>{image}{more}</annotations>"


def voc(signature, edges):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*edges)
    return f"<annotation>{signature}<object><name>dog</name><bndbox>{box}</bndbox></object></annotation>"


def notes(*categories, **more):
    return {"categories": [{"id": key, "name": name} | more for key, name in categories], "info": {}}


RECTANGLE = "rectangle", [[50, 10], [10, 30]]
CVAT_BOX = '<box label="dog" occluded="1" xtl="10.00" ytl="10.00" xbr="50.00" ybr="30.00"/>'
CVAT_SOURCE = (
    "<source><database>Unknown</database><annotation>Unknown</annotation><image>Unknown</image></source>"
)
MASK = {"iscrowd": 1, "segmentation": {"counts": [5000], "size": [50, 100]}}
HEADER = "filename,xmin,ymin,xmax,ymax,class\n"
ONE_DOG = {
    "cvat mask in coco": {"x.json": coco(MASK | {"attributes": {"occluded": False}})},
    "a true crowd is ignored": {"x.json": coco({}, MASK)},
    "label studio voc": {"a.xml": voc("<owner><name>Label Studio</name></owner>", DOG[1:])},
    "cvat voc": {"a.xml": voc(CVAT_SOURCE, DOG[1:])},
    "labelimg voc": {"a.xml": voc("<source><database>Unknown</database></source>", (11, 11, 50, 30))},
    "ids out of order": {
        "a.txt": ROW,
        "classes.txt": "cat\ndog",
        "notes.json": notes(("1", "cat"), (0, "dog")),
    },
    "ids with gaps": {"a.txt": "7" + ROW[1:], "classes.txt": "dog", "notes.json": notes(("7", "dog"))},
    "renamed in classes.txt": {"a.txt": ROW, "classes.txt": "dog", "notes.json": notes((0, "Hund"))},
    "keypoints in notes": {"a.txt": ROW + " .2 .4", "notes.json": notes((0, "dog"), keypoints=["nose"])},
    "names by obj.data": {
        "a.txt": ROW,
        "o.data": "names = data/o.names",
        "o.names": "dog",
        "coco.names": "x",
    },
    "labelme rectangle": {"a.json": labelme(RECTANGLE)},
    "labelme by imagePath": {"other.json": labelme(RECTANGLE)},
    "labelme polygon": {"a.json": labelme((None, [[10, 10], [50, 20], [30, 30]]))},
    "labelme mask": {"a.json": labelme(("mask", [[10, 10], [49, 29]]))},
    "labelme parts": {"a.json": labelme(*[("rectangle", [[x, 10], [x + 5, 30]], 0) for x in (10, 45)])},
    "labelme reserved": {
        "a.json": labelme(RECTANGLE, (*RECTANGLE, None, "__ignore__"), (*RECTANGLE, None, "_background_"))
    },
    "cvat box": {"x.xml": cvat(CVAT_BOX)},
    "cvat rotated": {"x.xml": cvat('<box label="dog" xtl="20" ytl="0" xbr="40" ybr="40" rotation="90"/>')},
    "cvat ellipse": {"x.xml": cvat('<ellipse label="dog" cx="30" cy="20" rx="10" ry="20" rotation="90"/>')},
    "cvat parts": {
        "x.xml": cvat(
            '<polygon label="dog" points="10,10;20,12;15,20" group_id="1"/>'
            '<mask label="dog" rle="0, 50" left="40" top="25" width="10" height="5" group_id="1"/>'
        )
    },
    "tensorflow": {"x.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,100,50,dog,10,10,50,30"},
    "makesense": {
        "x.csv": "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
        "dog,10,10,40,20,a.jpg,100,50"
    },
    "open images": {
        "x.csv": "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf\n"
        "a,xclick,dog,1,.1,.5,.2,.6,0\na,xclick,dog,1,.1,.9,.2,.9,1"
    },
    "retinanet": {"x.csv": "/data/imgs/a.jpg,10,10,50,30,dog\n", "classes.csv": "dog,0"},
    "retinanet under a title": {"x.csv": "sep=;\nDogs\na.jpg;1e+1;10;50;30;dog"},
    "renamed notes": {
        "a.txt": ROW,
        "classes.txt": "cat\ndog",
        "NOTES.JSON": notes((1.0, "cat"), (0.0, "dog")),
    },
    "x0 to x1": {"x.tsv": "image\tlabel\tx0\ty0\tx1\ty1\na.jpg\tdog\t10\t10\t50\t30"},
    "x1 to x2": {"x.csv": "image,class_id,class_name,x1,y1,x2,y2\na.jpg,3,dog,10,10,50,30"},
    "corner and size": {"x.csv": "file,label,x,y,width,height\na.jpg,dog,10,10,40,20"},
    "spreadsheet": {
        "x.csv": "\ufeffDogs\r\nFile name;Class;x center;y center;w;h\r\na.jpg;dog;0,3;0,4;0,4;0,4"
    },
}
for extra in " .9 1", " .9 2", " .9 417", " .2 .4 2", " .2 .4 2 .4 .4 2", " 0 0 0 .4 .4 1":
    ONE_DOG[f"yolo with{extra}"] = {"a.txt": ROW + extra, "classes.txt": "dog"}


@pytest.mark.parametrize("layout", ONE_DOG)
def test_each_export_gives_the_box_that_was_drawn(layout):
    assert boxes(write("a.jpg", ONE_DOG[layout])) == [DOG]


@pytest.mark.parametrize("layout", ["labelme rectangle", "cvat box", "tensorflow"])
def test_a_file_may_be_given_beside_its_pictures(layout):
    ((name, text),) = ONE_DOG[layout].items()
    folder = write("images/a.jpg", {f"annotations/{name}": text})
    assert boxes(folder / "annotations" / name) == boxes(folder / "images") == [DOG]


def test_a_labelme_circle_is_its_centre_and_a_point_of_its_rim():
    assert boxes(write("a.jpg", {"a.json": labelme(("circle", [[20, 20], [23, 24]]))})) == [
        ("dog", 15, 15, 25, 25)
    ]


def test_a_triangle_that_ends_at_the_border_stays_a_polygon_among_polygons():
    rows = "0 .1 .2 .5 .4 .3 1\n0 .1 .2 .5 .4 .3 .6\n" + ROW + " .9 2"
    assert boxes(write("a.jpg", {"a.txt": rows, "classes.txt": "dog"})) == [("dog", 10, 10, 50, 50), DOG, DOG]


@pytest.mark.parametrize(
    "texts",
    [
        {"x.json": coco({}, {"category_id": 2}, names=["", " "])},
        {"a.txt": f"1{ROW[1:]}\n2{ROW[1:]}", "data.yaml": "names: [cat, '', '']"},
    ],
)
def test_classes_without_names_stay_apart(texts):
    assert read_boxes(write("a.jpg", texts)).classes == ["object 1", "object 2"]


@pytest.mark.parametrize(
    "texts",
    [
        {"x.json": coco({}, {"bbox": [], "segmentation": [[]], "keypoints": [5, 5, 2]})},
        {"a.json": labelme(RECTANGLE, ("line", [[1, 1], [9, 9]]))},
        {"x.xml": cvat(CVAT_BOX + '<polyline label="dog" points="1,1;9,9"/>')},
    ],
)
def test_points_and_lines_are_skipped_with_a_warning(texts):
    with pytest.warns(DatasetWarning, match="without a box in a.jpg: 1"):
        assert boxes(write("a.jpg", texts)) == [DOG]


@pytest.mark.parametrize("data", ["obj.data", "data/obj.data", "cfg/obj.data"])
def test_splits_named_in_obj_data(data):
    texts = {data: "classes= 1\ntrain = data/day.txt\r\nvalid=data/night.txt\nnames=data/obj.names"}
    texts |= {"data/day.txt": "data/obj/a.jpg", "data/night.txt": "data/obj/b.jpg", "data/obj.names": "dog"}
    folder = write("data/obj/a.jpg data/obj/b.jpg", texts | {f"data/obj/{stem}.txt": ROW for stem in "ab"})
    Path("set/weights.data").write_bytes(bytes(range(256)))
    for path in folder, folder / data:
        assert (stems(path), stems(path, "test"), boxes(path)) == (["a"], ["b"], [DOG])


def test_one_list_may_serve_both_splits(caplog):
    texts = {
        "a.txt": ROW,
        "train.txt": "a.jpg",
        "obj.data": "train=train.txt\nvalid=train.txt\ntest=gone.txt",
    }
    assert stems(write("a.jpg", texts)) == ["a"]
    assert "both for training and for testing" in caplog.text and "gone.txt, is missing" in caplog.text


@pytest.mark.parametrize("start", ["..", "absolute"])
@pytest.mark.parametrize("held_out", ["pets/images/night", "other/images", "cfg/images"])
def test_a_data_yaml_outside_its_set(start, held_out):
    start = Path("set").absolute().as_posix() if start == "absolute" else start
    texts = {"pets/labels/day/a.txt": ROW, held_out.replace("images", "labels") + "/b.txt": ROW}
    texts["cfg/data.yaml"] = f"train: {start}/pets/images/day\nval: {start}/{held_out}\nnames: [dog]"
    path = (
        write(f"pets/images/day/a.jpg {held_out}/b.jpg", texts | {"unrelated/labels/c.txt": "?"})
        / "cfg/data.yaml"
    )
    assert (stems(path), stems(path, "val"), boxes(path)) == (["a"], ["b"], [DOG])


def test_the_data_yaml_of_a_copy_leads_to_the_copy():
    settings = f"train: {Path('set/images').absolute().as_posix()}\nnames: [dog]"
    shutil.copytree(write("images/a.jpg", {"labels/a.txt": ROW, "data.yaml": settings}), "copy")
    assert [each.path for each in read_boxes("copy/data.yaml").pictures] == [Path("copy/images/a.jpg")]


def test_the_subsets_of_a_cvat_project_are_splits():
    images = "".join(f'<image name="a.jpg" subset="{name}">{CVAT_BOX}</image>' for name in ("Train", "Test"))
    folder = write("images/Train/a.jpg images/Test/a.jpg", {"x.xml": f"<annotations>{images}</annotations>"})
    for split in "train", "test":
        assert [each.path.parent.name.lower() for each in read_boxes(folder, split).pictures] == [split]


@pytest.mark.parametrize(
    "texts",
    [
        {
            "train_labels.csv": HEADER + "a.jpg,1,1,9,9,dog\nc.jpg,,,,,",
            "test_labels.csv": "b.jpg,1,1,9,9,dog",
        },
        {"x.csv": f"split,{HEADER}train,a.jpg,1,1,9,9,dog\ntest,b.jpg,1,1,9,9,dog\ntrain,c.jpg"},
    ],
)
def test_splits_and_background_in_tables(texts):
    folder = write("a.jpg b.jpg c.jpg", texts)
    assert (stems(folder), stems(folder, "test"), len(boxes(folder))) == (["a", "c"], ["b"], 1)


@pytest.mark.parametrize("layout", ["labelme rectangle", "cvat box", "tensorflow"])
def test_converted_labels_win_over_the_files_kept_beside_them(layout, caplog):
    assert boxes(write("a.jpg", ONE_DOG[layout] | {"a.txt": ROW, "classes.txt": "cat"})) == [
        ("cat", *DOG[1:])
    ]
    assert next(iter(ONE_DOG[layout])) in caplog.text


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"a.txt": "0 .1 .2 .5 .4 .3 .6 .9 2"}, "ends in a track id"),
        ({"a.txt": ROW, "notes.json": notes(("0", "cat"), (0, "dog"))}, "same id"),
        ({"a.txt": ROW, "classes.txt": "a\nb", "notes.json": notes((1, "c"), (0, "d"))}, "different classes"),
        ({"a.txt": ROW, "notes.json": {"categories": [{"id": 0}]}}, "needs an id and a name"),
        ({"x.csv": "a.jpg,?,1,9,9,dog\na.jpg,1,1,9,9,dog"}, "line 1: xmin must be a number"),
        ({"a.json": labelme(("rectangle", [1, 2, 3, 4]))}, "shape 1: points must be"),
        ({"x.xml": cvat('<box label="dog" xtl="1"/>')}, "a box of a.jpg: ytl is missing"),
        ({"x.csv": "image,label,x,y,w,h\na.jpg,dog,.3,.4,.4,.4"}, "a corner or the centre"),
        ({"x.csv": "a.jpg,60,10,30,20,dog"}, "line 1: .* name the columns"),
        ({"x.csv": HEADER.replace("class", "species") + "a.jpg,1,1,9,9,dog"}, "rename 'species'"),
        ({"x.csv": HEADER + "a.jpg,1,1,9,9,dog\n,1,1,9,9,dog"}, "line 3: filename is empty"),
        ({"x.csv": HEADER + "a.jpg,1,1,9,9"}, "line 2: class is empty"),
        ({"x.csv": HEADER + 'a.jpg,1,1,"1,200",9,dog'}, "may group thousands"),
        ({"x.csv": "image,x1,y1,x2,y2,x3,y3,x4,y4,label\na.jpg,1,1,9,2,9,9,1,9,dog"}, "no boxes"),
    ],
)
def test_what_is_unclear_is_refused(texts, message):
    with pytest.raises(DatasetError, match=message):
        read_boxes(write("a.jpg", texts))
