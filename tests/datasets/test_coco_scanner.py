import json

import numpy as np
import pytest

from whatwhere.datasets.formats.coco_scanner import scanned

PLAIN = '"image_id": 12, "category_id":3, "bbox" : [ -1.5, 20,0.25,\n 40 ]'
OTHERS = r'"area": 1e3, "segmentation": [[1, 2], {"counts": "a\"]\\"}], "note": "},", "iscrowd": 1'


def file(*annotations, before='"images": []'):
    return f'{{{before}, "annotations": [{{{"}, {".join(annotations)}}}], "categories": [1]}}'.encode()


def rows_of(annotations):
    return [[one["image_id"], one["category_id"], one.get("iscrowd", 0), *one["bbox"]] for one in annotations]


def test_other_fields_are_passed_over_and_the_rest_of_the_file_is_parsed():
    content = scanned(file(PLAIN, f"{OTHERS}, {PLAIN}"))
    assert content.pop("annotations").tolist() == [[12, 3, crowd, -1.5, 20, 0.25, 40] for crowd in (0, 1)]
    assert content == {"images": [], "categories": [1]}


def test_short_numbers_are_exact_and_long_ones_nearly():
    boxes = np.random.default_rng(0).uniform(1, 5000, (300, 4))
    for values, tolerance in (boxes.round(11), 0), (boxes, 1e-15):
        content = file(*(f'{PLAIN}, "bbox": {box}' for box in values.tolist()))
        np.testing.assert_allclose(scanned(content)["annotations"][:, 3:], values, rtol=tolerance)


@pytest.mark.parametrize(
    "field",
    [
        *(f'"{name}": 0' for name in ("ignore", "difficult", "attributes", r"ign\u006fre")),
        *(f'"bbox": {box}' for box in ("[]", "null", "[1, 2, 3]", "[1, 2, 3, 4, 5]", "[1e2, 2, 3, 4]")),
        *(f'"image_id": {value}' for value in ('"12"', 2**53 + 1, "NaN", "9" * 400, "1." + "0" * 400)),
        '"iscrowd": true',
    ],
    ids=lambda field: field[:30],
)
def test_an_unusual_annotation_is_left_to_the_parser(field):
    assert scanned(file(PLAIN, f"{PLAIN}, {field}")) is None


def test_a_missing_field_and_a_nested_list_are_left_to_the_parser():
    assert scanned(file(PLAIN, PLAIN.replace("image_id", "image_ids"))) is None
    assert scanned(file(PLAIN, before=f'"info": {file(PLAIN).decode()}')) is None


def test_a_changed_byte_gives_what_the_parser_gives_or_nothing():
    whole, accepted = file(PLAIN, f'"iscrowd": 1, {PLAIN}'), 0
    for at in range(len(whole)):
        assert scanned(whole[:at]) is None
        for other in b"", *(bytes([each]) for each in b'7.-,:"\\[]{} x'):
            if content := scanned(changed := whole[:at] + other + whole[at + 1 :]):
                assert content["annotations"].tolist() == rows_of(json.loads(changed)["annotations"])
                accepted += 1
    assert accepted > 100
