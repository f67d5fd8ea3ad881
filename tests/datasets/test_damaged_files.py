import io
import json
import shutil
from contextlib import suppress
from datetime import date
from zipfile import ZipFile

import numpy as np
import openpyxl
import pytest
from altered_texts import ROUNDS, damaged
from PIL import Image

from whatwhere.astrometry.star_catalog import star_list
from whatwhere.datasets import DatasetError, coco_results, read_boxes, read_dataset
from whatwhere.datasets.points import read_points
from whatwhere.datasets.product_lists import read_product_list

pytestmark = pytest.mark.filterwarnings("error", "ignore::whatwhere.WhatwhereWarning")

COCO = """{"images": [{"id": 1, "file_name": "a.png", "width": 100, "height": 50}],
"categories": [{"id": 7, "name": "dog"}],
"annotations": [
{"image_id": 1, "category_id": 7, "bbox": [9, 9, 40, 20], "iscrowd": 0, "attributes": {"rotation": 5}},
{"image_id": 1, "category_id": 7, "bbox": [], "segmentation": [[10, 10, 50, 20, 30, 30]]}]}"""
VOC = """<?xml version="1.0" encoding="utf-8"?>
<annotation><filename>a.png</filename><size><width>100</width><height>50</height></size>
<object><name>dog</name><bndbox><xmin>9</xmin><ymin>9</ymin><xmax>40</xmax><ymax>30</ymax></bndbox></object>
</annotation>"""
IMGLAB = """<dataset><images><image file="a.png">
<box top="9" left="9" width="40" height="20" ignore="0"><label>dog</label></box>
</image></images></dataset>"""
YOLO = {
    "labels/a.txt": "1 0.3 0.4 0.4 0.4\n0 .1 .2 .5 .4 .3 .6\n",
    "data.yaml": 'path: "."\ntrain: [train.txt]\nval: images\nnames:\n  0: "cat"\n  1: dog\n',
    "train.txt": "./images/a.png\n",
}
SETS = [({"x.json": COCO}, "x.json"), ({"b.xml": VOC}, "b.xml"), ({"x.xml": IMGLAB}, "x.xml")]
SETS += [(YOLO, name) for name in YOLO]
LABELME = """{"imagePath": "a.png", "imageWidth": 100, "imageHeight": 50, "shapes": [
{"label": "dog", "points": [[9, 9], [40, 30]], "group_id": 1, "shape_type": "circle"},
{"label": "dog", "points": [[9, 9], [40, 30], [5, 20]], "group_id": 1, "shape_type": "polygon"}]}"""
CVAT = """<annotations><image name="a.png" width="100" height="50">
<box label="dog" xtl="9" ytl="9" xbr="40" ybr="30" rotation="5"/>
<polygon label="dog" points="9,9;40,30;5,20"/>
<mask label="cat" rle="1, 2, 2, 1" left="9" top="9" width="3" height="2"/>
<ellipse label="dog" cx="30" cy="20" rx="9" ry="5"/></image></annotations>"""
CSV = (
    "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,100,50,dog,9,9,40,30\na.png,100,50,cat,1,2,8,9\n"
)
SETS += [({name: text}, name) for name, text in {"a.json": LABELME, "c.xml": CVAT, "x.csv": CSV}.items()]
DARKNET = {
    "labels/a.txt": "0 .3 .4 .4 .4 .9 2\n",
    "obj.data": "train = data/day.txt\nnames = data/obj.names\n",
    "day.txt": "images/a.png\n",
    "obj.names": "dog\n",
    "notes.json": '{"categories": [{"id": 0, "name": "dog", "keypoints": []}]}',
}
SETS += [(DARKNET, "obj.data"), (DARKNET, "notes.json")]


@pytest.fixture
def folder(tmp_path):
    for name in "images", "labels":
        (tmp_path / name).mkdir()
    Image.new("L", (100, 50)).save(tmp_path / "images/a.png")
    return tmp_path


def answers(file, text, read):
    """To the sound file, and to those of its damaged copies that are not refused."""
    file.write_text(text, "utf-8")
    yield read()
    for content in damaged(text.encode()):
        file.write_bytes(content)
        with suppress(DatasetError):
            yield read()


@pytest.mark.parametrize(("texts", "name"), SETS)
def test_damaged_annotations_are_refused_or_give_boxes_within_the_picture(folder, texts, name):
    for other, text in texts.items():
        (folder / other).write_text(text)
    path = folder / name if name in ("data.yaml", "obj.data") else folder
    for box_set in answers(folder / name, texts[name], lambda: read_boxes(path)):
        json.dumps(coco_results(box_set, [[]] * len(box_set.pictures)))
        for picture in box_set.pictures:
            low, high = picture.boxes[:, :2], picture.boxes[:, 2:]
            assert ((low >= -0.5) & (low < high) & (high <= (99.5, 49.5))).all()


def test_a_damaged_truth_is_refused_or_names_pictures_that_exist(folder):
    (folder / "images/b.png").touch()
    for truth in answers(folder / "truth.csv", 'image,group\na.png,1\n"b",1\n', lambda: read_dataset(folder)):
        assert [query.name for query in truth.queries] in (["a.png", "b.png"], ["b.png", "a.png"])


@pytest.mark.parametrize("name", ["truth.csv", "others.csv"])
def test_damaged_boxes_of_a_truth_are_refused_or_have_an_area(folder, name):
    for part in "objects", "queries":
        shutil.copytree(folder / "images", folder / part)
    shutil.rmtree(folder / "images")
    texts = {
        "truth.csv": "query,object,xmin,ymin,xmax,ymax\na.png,a,9,9,40,30\na,a,,,,\na.png,,50,5,70.5,25\n",
        "others.csv": "query,xmin,ymin,xmax,ymax\na.png,60,20,90,45\n",
    }
    for other, text in texts.items():
        (folder / other).write_text(text)
    for truth in answers(folder / name, texts[name], lambda: read_dataset(folder)):
        boxes = np.reshape([each.box for marked in truth.boxes.values() for each in marked], (-1, 4))
        assert np.isfinite(boxes).all() and (boxes[:, :2] < boxes[:, 2:]).all()


def assert_usable(products, folder):
    for product in products:
        json.dumps(product.metadata, allow_nan=False)
        assert product.problem or (product.label and product.picture.samefile(folder / "images/a.png"))


@pytest.mark.parametrize("delimiter", ",;")
def test_a_damaged_product_list_is_refused_or_gives_usable_rows(folder, delimiter):
    text = 'sku,image,price,new,metadata\n00417,images/a.png,9.5,true,"{""ean"": [1]}"\n418,A,12,false,\n'
    file = folder / "list.csv"
    for listed in answers(file, text.replace(",", delimiter), lambda: read_product_list(file)):
        assert_usable(listed.products, folder)


@pytest.mark.parametrize("part", [None, "xl/worksheets/sheet1.xml", "xl/workbook.xml", "xl/styles.xml"])
def test_a_damaged_workbook_is_refused_or_gives_usable_rows(folder, part):
    """The damage is in the archive itself, or in one of its parts."""
    book, sound, file = openpyxl.Workbook(), io.BytesIO(), folder / "list.xlsx"
    for row in ["sku", "image", "price", "since"], [417, "a.png", 9.5, date(2024, 3, 1)], [418, "a", True]:
        book.active.append(row)
    book.active["A2"].number_format = "00000"
    book.save(sound)
    parts, refused = {name: ZipFile(sound).read(name) for name in ZipFile(sound).namelist()}, 0
    for content in damaged(parts[part] if part else sound.getvalue()):
        file.write_bytes(content)
        if part:
            with ZipFile(file, "w") as archive:
                for name, stored in (parts | {part: content}).items():
                    archive.writestr(name, stored)
        try:
            assert_usable(read_product_list(file).products, folder)
        except DatasetError:
            refused += 1
    assert 0 < refused < ROUNDS


@pytest.mark.parametrize("text", ["x;y;z\n1,5;-2;3\n4;5;600\n", "# scan\n1.5 -2 3\n4 5 6e2\n"])
def test_damaged_points_are_refused_or_finite(tmp_path, text):
    for points in answers(tmp_path / "p", text, lambda: read_points(tmp_path / "p", "xyz")):
        assert points.shape[1] == 3 and np.isfinite(points).all()


def test_damaged_stars_are_refused_or_in_the_sky(tmp_path):
    text = "ra,dec,mag\n6h 30m 18s,-0:30:36.0,3.5\n97.5,12°,\n"
    for stars in answers(tmp_path / "s", text, lambda: star_list(tmp_path / "s")):
        assert (abs(stars[:, :2]) <= (360, 90)).all() and not np.isinf(stars).any()
