import gc
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFile

import whatwhere as ww
from whatwhere.datasets import DatasetError, DatasetWarning, coco_results, read_boxes
from whatwhere.datasets.formats import coco_scanner
from whatwhere.image import load
from whatwhere.image.io.decoding import upright_size
from whatwhere.image.io.jpeg_header import plain_jpeg_size

pytestmark = pytest.mark.filterwarnings("error")

BOX = [9.5, 9.5, 49.5, 29.5]  # The same in every format below, in a picture of 100 x 50.
ROW = "1 0.3 0.4 0.4 0.4\n"
NAMES = "cat\ndog\n"


def voc(*boxes, name="a.jpg", size=(100, 50), extra=""):
    edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    one = f"<object><name>dog</name>{extra}<bndbox>{edges}</bndbox></object>"
    stated = "<size><width>{}</width><height>{}</height></size>".format(*size) if size else ""
    objects = "".join(one.format(*box) for box in boxes)
    return f"<annotation><filename>{name}</filename>{stated}{objects}</annotation>"


def coco(name="a.jpg", categories=((7, "dog"),), **more):
    boxes = [{"image_id": 42, "category_id": key, "bbox": [10, 10, 40, 20]} | more for key, _ in categories]
    named = [{"id": key, "name": label} for key, label in categories]
    return json.dumps({"images": [{"id": 42, "file_name": name}], "annotations": boxes, "categories": named})


def imglab(name="a.jpg", more=""):
    box = "<box top='10' left='10' width='40' height='20'><label>dog</label></box>"
    return f"<dataset><images><image file='{name}'>{box}{more}</image></images></dataset>"


VOC = voc((11, 11, 50, 30))
QUARTER_TURN = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(pictures, texts=()):
    """`pictures` are separated by spaces."""
    for name, text in (dict.fromkeys(pictures.split()) | dict(texts)).items():
        path = Path("set", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            Image.new("L", (100, 50)).save(path)
        else:
            path.write_text(text, "utf-8")
    return Path("set")


def names(box_set):
    return [
        picture.path.resolve().relative_to(Path("set").resolve()).as_posix() for picture in box_set.pictures
    ]


LAYOUTS = {
    "coco": ("a.jpg", {"x.json": "\ufeff" + coco(), "results.json": "[]"}, "x.json"),
    "cvat coco": ("images/default/a.jpg", {"annotations/instances_default.json": coco()}, "annotations"),
    "coco file": ("images/a.jpg", {"annotations/x.json": coco()}, "annotations/x.json"),
    "label studio": ("images/ä.jpg", {"result.json": coco("/data/upload/1/%C3%A4.jpg")}, "images"),
    "label studio on windows": ("images/a.png", {"result.json": coco("..\\..\\media\\upload\\4\\a.png")}, ""),
    "label studio yolo": (
        "images/a.1-b.jpg",
        {"labels/a.1-b.txt": ROW, "classes.txt": NAMES, "notes.json": '{"categories": [], "info": {}}'},
        "labels",
    ),
    "label studio voc": ("images/a.jpg", {"Annotations/a.xml": VOC.replace("a.jpg", "a")}, "Annotations"),
    "roboflow voc": ("a_jpg.rf.9f.jpg", {"a_jpg.rf.9f.xml": VOC, "README.roboflow.txt": "Hello"}, ""),
    "cvat turned coco": ("a.jpg", {"x.json": coco(bbox=[20, 0, 20, 40], attributes={"rotation": 270.0})}, ""),
    "cvat turned voc": ("a.jpg", {"a.xml": voc((21, 1, 40, 40), extra=QUARTER_TURN)}, ""),
    "decimal commas": ("a.jpg", {"a.txt": ROW.replace(".", ","), "classes.txt": f"\n{NAMES}\n \n"}, ""),
    "a class without a name": ("a.jpg", {"a.txt": ROW, "data.yaml": "names: ['', dog]"}, ""),
    "windows": ("img/a.JPG", {"x.json": coco("C:\\Users\\me\\img\\a.jpg")}, "x.json"),
    "coco polygon": ("a.jpg", {"x.json": coco(bbox=[], segmentation=[[10, 10, 50, 20, 30, 30]])}, ""),
    "labelimg, renamed": ("b.png", {"b.xml": "\ufeff" + VOC, "._b.xml": "\0"}, "b.xml"),
    "voc by its filename": ("a.jpg", {"labels/1.xml": VOC}, "labels"),
    "devkit": (
        "VOC/JPEGImages/a.jpg VOC/SegmentationClass/a.png",
        {"VOC/Annotations/a.xml": VOC},
        "VOC/Annotations",
    ),
    "imglab": ("p/a.jpg", {"faces.xml": imglab("/home/gone/p/a.jpg")}, "faces.xml"),
    "labelimg yolo": ("a.jpg", {"a.txt": ROW, "classes.txt": NAMES, "README.txt": "Hello"}, ""),
    "cvat yolo": (
        "obj_train_data/a.jpg",
        {"obj_train_data/a.txt": ROW, "obj.names": NAMES, "train.txt": "data/obj_train_data/a.jpg"},
        "obj_train_data",
    ),
    "polygon": (
        "images/a.jpg",
        {"labels/a.txt": "\ufeff1 .1 .2 .5 .4 .3 .6\r\n\r\n", "data.yaml": "names: {1: dog, 0: no}"},
        "data.yaml",
    ),
    "pose": (
        "images/a.jpg",
        {"labels/a.txt": ROW.strip() + " .1 .1 .9 .9", "d.yml": "names: [cat, dog]\nkpt_shape: [2, 2]"},
        "images",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_box_from_the_folder_and_from_a_part(layout):
    pictures, texts, part = LAYOUTS[layout]
    folder = write(pictures, texts)
    for path in folder, folder / part, folder.absolute():
        box_set = read_boxes(path)
        assert (names(box_set), box_set.classes) == (pictures.split()[:1], ["dog"])
        assert box_set.pictures[0].size == (100, 50)
        np.testing.assert_allclose(box_set.pictures[0].boxes, [BOX])


YAML = "names: [cat, dog]\n"
SPLITS = {
    "roboflow coco": (
        "train/a.jpg valid/a.jpg",
        {f"{s}/_annotations.coco.json": coco() for s in ("train", "valid")},
    ),
    "coco": (
        "train2017/a.jpg val2017/a.jpg",
        {f"annotations/instances_{s}2017.json": coco() for s in ("train", "val")},
    ),
    "misnamed files": ("train/a.jpg test/a.jpg", {f"{s}/train.json": coco() for s in ("train", "test")}),
    "dlib": ("a.jpg b.jpg", {"training.xml": imglab(), "testing.xml": imglab("b.jpg")}),
    "voc lists": (
        "JPEGImages/a.jpg JPEGImages/b.jpg",
        {"Annotations/a.xml": VOC, "Annotations/b.xml": VOC, "ImageSets/Main/dog_train.txt": "b -1"}
        | {
            "ImageSets/Main/train.txt": "a",
            "ImageSets/Main/val.txt": "b",
            "ImageSets/Main/trainval.txt": "a\nb",
        },
    ),
    "ultralytics, test unlabelled": (
        "images/train/a.jpg images/val/a.jpg images/test/a.jpg",
        {"labels/train/a.txt": ROW, "labels/val/a.txt": ROW, "data.yaml": YAML},
    ),
    "roboflow yolo": (
        "train/images/a.jpg test/images/a.jpg",
        {"train/labels/a.txt": ROW, "test/labels/a.txt": ROW}
        | {"data.yaml": YAML + "train: ../train/images\ntest: ../test/images"},
    ),
    "named in yaml": (
        "images/day/a.jpg images/night/a.jpg",
        {"labels/day/a.txt": ROW, "labels/night/a.txt": ROW}
        | {"data.yaml": YAML + "train: images/day\nval: D:\\old\\images\\night"},
    ),
    "cvat ultralytics": (
        "images/Train/a.jpg images/Validation/a.jpg",
        {f"labels/{s}/a.txt": ROW for s in ("Train", "Validation")}
        | {f"{s}.txt": f"data/images/{s}/a.jpg" for s in ("Train", "Validation")}
        | {"data.yaml": YAML + "path: .\nTrain: Train.txt\nValidation: Validation.txt"},
    ),
    "ultralytics lists of folders": (
        "images/val2012/a.jpg images/test2007/a.jpg",
        {"labels/val2012/a.txt": ROW, "labels/test2007/a.txt": ROW}
        | {"data.yaml": YAML + "path: VOC\ntrain:\n  - images/val2012\nval:\n  - images/test2007\ntest:"},
    ),
    "paths copied on windows": (
        "a.jpg b.jpg",
        {"a.txt": ROW, "b.txt": ROW, "val.txt": '"C:\\set\\b.jpg"\r\n'},
    ),
    "two cvat exports": (
        "train/obj_train_data/a.jpg test/obj_train_data/a.jpg",
        {f"{s}/obj_train_data/a.txt": ROW for s in ("train", "test")}
        | {f"{s}/train.txt": "data/obj_train_data/a.jpg" for s in ("train", "test")},
    ),
    "only test is named": ("a.jpg test/a.jpg", {"a.xml": VOC, "test/a.xml": VOC}),
}


@pytest.mark.parametrize("layout", SPLITS)
def test_one_split_is_taken_and_named(layout, caplog):
    pictures, texts = SPLITS[layout]
    folder, (training, held_out, *_) = write(pictures, texts), pictures.split()
    assert names(read_boxes(folder)) == [training]
    assert "using the train split, 1 of" in caplog.text
    tested = read_boxes(folder, "test")
    assert names(tested) == [held_out] and f"using the {tested.split} split" in caplog.text


def test_test_pictures_are_trained_on_only_if_their_folder_is_given():
    folder = write("test/a.jpg", {"test/a.xml": VOC})
    with pytest.raises(DatasetError, match="no train split, only test"):
        read_boxes(folder)
    assert names(read_boxes(folder / "test")) == ["test/a.jpg"]


def test_a_missing_training_picture_is_not_replaced_by_its_namesake_in_test():
    folder = write("train/b.jpg test/a.jpg", {"train/a.xml": VOC, "train/b.xml": VOC, "test/a.xml": VOC})
    with pytest.warns(ww.WhatwhereWarning, match="'a.jpg' is missing"):
        assert names(read_boxes(folder)) == ["train/b.jpg"]


def test_a_line_of_a_split_list_that_names_no_picture_is_pointed_out(caplog):
    read_boxes(write("a.jpg b.jpg", {"a.txt": ROW, "b.txt": ROW, "val.txt": "\nb.jpg,dog\n"}))
    assert "val.txt, line 2: 'b.jpg,dog' is no picture" in caplog.text


@pytest.mark.parametrize("layout", ["{}/{}/0", "{1}/{0}/0"])
def test_frames_of_one_name_get_their_own_labels_without_a_look_at_all_others(layout, monkeypatch):
    clips = [f"clip{at}" for at in range(20)]
    labels = {layout.format(clip, "labels") + ".txt": f"{at} .5 .5 .1 .1" for at, clip in enumerate(clips)}
    folder = write(" ".join(layout.format(clip, "images") + ".png" for clip in clips), labels)
    monkeypatch.setattr("whatwhere.datasets.paths.DatasetFolder._fit", None)
    pictures = read_boxes(folder).pictures
    assert len(pictures) == 20 and all(f"clip{each.labels[0]}" in each.path.parts for each in pictures)


def test_pictures_in_two_splits_are_pointed_out(caplog):
    read_boxes(write("images/a.jpg", {"labels/a.txt": ROW, "d.yaml": YAML + "train: images\nval: images"}))
    assert "1 are listed both for training and for testing" in caplog.text


@pytest.mark.parametrize(
    ("pictures", "crops"),
    [
        ("positives/a.png", {"object": ["a"]}),
        ("Pos/bus/a.png Pos/train/b.png", {"bus": ["a"], "train": ["b"]}),
        ("positives/test_tube/a.png positives/flask/b.png", {"flask": ["b"], "test_tube": ["a"]}),
        ("positives/train/a.png positives/test/b.png", {"object": ["a"]}),
    ],
)
def test_crops_and_negatives(pictures, crops):
    box_set = read_boxes(write(f"{pictures} negatives/n.png", {"negatives/Thumbs.db": ""}))
    assert {label: [path.stem for path in paths] for label, paths in box_set.crops.items()} == crops
    assert (box_set.classes, names(box_set)) == (list(crops), ["negatives/n.png"])


def test_the_order_is_the_same_in_a_copy_and_negatives_may_stand_beside_boxes():
    folder = write("b/a.jpg negatives/n.jpg", {"x.json": coco(str(Path("set/b/a.jpg").absolute()))})
    copy = shutil.copytree(folder, Path("elsewhere/copy"))
    assert [each.path for each in read_boxes(copy).pictures] == [copy / "b/a.jpg", copy / "negatives/n.jpg"]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ((45.7, "2.0", "48.0", 30), [44.2, 0.5, 47.5, 29.5]),
        ((1, 1, 100, 50), [-0.5, -0.5, 99.5, 49.5]),
        ((0, 0, 20, 20), [-0.5, -0.5, 19.5, 19.5]),
        ((-9, 41, 120, 70), [-0.5, 39.5, 99.5, 49.5]),
    ],
)
def test_voc_boxes_are_floats_counted_from_one_and_clipped(written, read):
    np.testing.assert_allclose(read_boxes(write("a.jpg", {"a.xml": voc(written)})).pictures[0].boxes, [read])


@pytest.mark.parametrize("bad", [(120, 5, 130, 9), (5, 5, 5, 9), (9, 5, 5, 9)])
def test_boxes_without_area_are_skipped_with_a_warning(bad):
    with pytest.warns(DatasetWarning, match=r"a\.xml: skipped"):
        assert len(read_boxes(write("a.jpg", {"a.xml": voc(bad, (1, 1, 9, 9))})).pictures[0].labels) == 1


@pytest.mark.parametrize("texts", [{"a.xml": VOC, "b.xml": voc()}, {"a.txt": ROW, "b.txt": ""}])
def test_pictures_without_boxes_are_background(texts):
    shapes = [picture.boxes.shape for picture in read_boxes(write("a.jpg b.jpg c.jpg", texts)).pictures]
    assert shapes == [(1, 4), (0, 4), (0, 4)]


@pytest.mark.parametrize("categories", [[(90, "b"), (1, "c"), (3, "a")], [(1, "a"), (0, "b")]])
def test_coco_results_have_the_original_ids_and_boxes(categories):
    box_set = read_boxes(write("a.jpg", {"x.json": coco(categories=categories)}))
    (picture,) = box_set.pictures
    assert picture.labels == tuple(label for _, label in categories)
    pairs = zip(picture.labels, picture.boxes, strict=True)
    found = [
        ww.Detection(label, 0.5, box[[[0, 1], [2, 1], [2, 3], [0, 3]]], np.eye(3)) for label, box in pairs
    ]
    written = json.loads(coco(categories=categories, score=0.5))["annotations"]
    assert coco_results(box_set, [found]) == written


@pytest.mark.parametrize(("flag", "is_set"), [(1, True), (True, True), (0, False), ("Unspecified", False)])
def test_flags(flag, is_set):
    texts = {
        "a.xml": voc((1, 1, 9, 9), extra=f"<difficult>{flag}</difficult>"),
        "x.json": coco("b.jpg", iscrowd=flag),
    }
    texts["y.xml"] = imglab("c.jpg", f"<box top='1' left='1' width='5' height='5' ignore='{flag}'/>")
    a, b, c = read_boxes(write("a.jpg b.jpg c.jpg", texts)).pictures
    assert [*a.ignored, *b.ignored, *c.ignored] == [is_set, is_set, False, is_set]
    assert [*a.crowds, *b.crowds] == [False, is_set] and c.labels[1] == ("dog" if is_set else "object")


@pytest.mark.parametrize(
    ("written", "read"), [(" Ka\u0308se ", "Käse"), ("a\xa0b", "a b"), (None, "object"), (0, "0")]
)
def test_class_names_are_spelled_alike(written, read):
    assert read_boxes(write("a.jpg", {"x.json": coco(categories=[(1, written)])})).classes == [read]


def test_the_size_is_the_pictures_own():
    for size in None, (0, 0):
        assert read_boxes(write("a.jpg", {"a.xml": voc((1, 1, 9, 9), size=size)})).pictures[0].size == (
            100,
            50,
        )
    with pytest.warns(DatasetWarning, match="is 100 x 50, not 640 x 480"):
        assert read_boxes(write("", {"a.xml": voc((1, 1, 9, 9), size=(640, 480))})).pictures[0].size == (
            100,
            50,
        )


def test_boxes_follow_pictures_that_were_reduced_after_labelling():
    texts = {
        "a.xml": voc((21, 41, 100, 120), size=(200, 200)),
        "b.xml": voc((1, 1, 40, 40), name="b.jpg", size=(400, 200)),
        "c.xml": voc((11, 11, 50, 30), name="c.jpg"),
    }
    with pytest.warns(DatasetWarning, match="its boxes are scaled to it"):
        pictures = read_boxes(write("a.jpg b.jpg c.jpg", texts)).pictures
    assert [each.boxes.tolist() for each in pictures] == [[BOX], [[-0.5, -0.5, 9.5, 9.5]], [BOX]]


def test_boxes_that_fit_their_picture_are_left_alone_by_a_stale_size():
    with pytest.warns(DatasetWarning, match="check that its boxes fit"):
        (picture,) = read_boxes(write("a.jpg", {"a.xml": voc((11, 11, 50, 30), size=(200, 100))})).pictures
    assert picture.boxes.tolist() == [BOX]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", [None, 3, 6])
def test_sizes_are_upright_and_need_no_decoding(suffix, orientation, monkeypatch):
    path, exif = Path(f"a.{suffix}"), Image.Exif()
    exif[274] = orientation or 1
    Image.new("L", (100, 50)).save(path, **{"exif": exif} if orientation else {})
    expected = load(path).size
    monkeypatch.setattr(ImageFile.ImageFile, "load", None)
    assert upright_size(path) == expected == ((50, 100) if orientation == 6 else (100, 50))


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"comment": "a", "icc_profile": bytes(99)}])
def test_a_plain_jpeg_never_has_a_size_that_pillow_does_not_give(mode, options):
    Image.new(mode, (301, 7)).save(path := Path("a.jpg"), **options)
    content = path.read_bytes()
    assert plain_jpeg_size(path) == (301, 7)
    for length in range(content.index(b"\xff\xda") + 20):
        path.write_bytes(content[:length])
        try:
            with Image.open(path) as image:
                expected = image.size
        except OSError:
            expected = None
        assert plain_jpeg_size(path) in (expected, None)


def test_scanned_coco_annotations_are_read_as_parsed_ones_are(monkeypatch):
    monkeypatch.setattr(coco_scanner, "_SMALLEST_FILE", 0)
    random, content = np.random.default_rng(0), json.loads(coco(categories=[(7, "dog"), (8, "cat")]))
    content["images"].append({"id": "43", "file_name": "b.jpg"})
    content["annotations"] = [
        {"image_id": 42 + at % 2, "category_id": 7 + at % 3 // 2, "bbox": box, "iscrowd": at % 5 // 4}
        for at, box in enumerate(random.uniform(-20, 70, (60, 4)).round(9).tolist())
    ]
    answers = []
    for extra in {}, {"ignore": 0}:
        content["annotations"][0] |= extra
        assert (coco_scanner.scanned(json.dumps(content).encode()) is None) == bool(extra)
        with pytest.warns(DatasetWarning, match="skipped boxes"):
            pictures = read_boxes(write("a.jpg b.jpg", {"boxes.json": json.dumps(content)})).pictures
        answers.append([vars(picture) for picture in pictures])
    np.testing.assert_equal(*answers)
    assert all(each["crowds"].any() and 5 < len(each["boxes"]) < 30 for each in answers[0]) and gc.isenabled()
    content["annotations"][0] = content["annotations"][1] | {"category_id": 9}
    with pytest.raises(DatasetError, match=r"annotation 1: no category has the id 9$"):
        read_boxes(write("a.jpg b.jpg", {"boxes.json": json.dumps(content)}))


@pytest.mark.parametrize(
    ("pictures", "texts", "message"),
    [
        ("a.jpg", {}, "no boxes or crops"),
        ("a.jpg", {"a.xml": VOC, "a.txt": ROW}, "annotated both in"),
        ("p/a.jpg q/a.jpg", {"x.json": coco()}, "could be"),
        ("b.jpg", {"x.json": coco()}, "none of the pictures is there"),
        ("a.jpg", {"x.json": coco()[:-9]}, "not valid JSON"),
        ("a.jpg", {"x.json": coco(category_id=8)}, "no category has the id 8"),
        ("a.jpg", {"x.json": coco(bbox=[1, 2])}, "bbox must be"),
        ("a.jpg", {"a.xml": voc((1, "4,5", 9, 9))}, "ymin must be a number"),
        (
            "a.jpg",
            {"a.xml": '<!DOCTYPE a [<!ENTITY e SYSTEM "e.txt">]><annotation>&e;</annotation>'},
            "valid XML",
        ),
        ("a.jpg", {"a.txt": "0 30 20 40 20"}, "line 1: YOLO needs fractions"),
        ("a.jpg", {"a.txt": ROW, "classes.txt": "cat"}, "lists no class 1"),
        ("a.jpg", {"a.txt": ROW, "classes.txt": "cat\n\ndog"}, "line 2: a blank line .* 'dog'"),
        ("a.jpg", {"a.txt": ROW, "data.yaml": "names:\n- cat\n- dog: small"}, "class 1 must be one name"),
        ("a.jpg", {"a.txt": ROW, "data.yaml": 'path: "C:\\Uffffffff"'}, "not valid YAML"),
        ("a.jpg", {"a.txt": "0.3 0.4 0.4 0.4 1"}, "begins with the number of a class, not '0.3'"),
        ("a.jpg", {"x.json": coco(None)}, "image 42 needs a file_name"),
        ("a.jpg", {"a.txt": ROW, "classes.txt": NAMES, "obj.names": "dog\ncat"}, "list different classes"),
    ],
)
def test_what_is_unclear_is_refused(pictures, texts, message):
    with pytest.raises(DatasetError, match=message):
        read_boxes(write(pictures, texts))


@pytest.mark.parametrize(("name", "boxes"), [("bccd", 262), ("dlib_faces", 25), ("uiuc_cars", 200)])
def test_public_sets(data, name, boxes):
    pictures = read_boxes(data / name, "test").pictures
    assert sum(len(picture.boxes) for picture in pictures) == boxes
    assert {picture.path.parent.name for picture in pictures} == {"test"}
