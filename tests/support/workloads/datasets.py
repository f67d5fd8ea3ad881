"""Scanning COCO files, whole and cut short."""

import json

from whatwhere.datasets.formats.coco_scanner import scanned


def coco_annotations(draw):
    boxes = draw.floats(draw.count(40, 1), 4, low=-9, high=999).tolist()
    annotations = [{"image_id": 1, "note": ['"]'], "category_id": 2, "bbox": box} for box in boxes]
    content = json.dumps({"annotations": annotations}, indent=draw.choice(None, 1)).encode()
    assert scanned(content[: draw.whole(0, len(content) - 1)]) is None
    return {"rows": scanned(content)["annotations"]}
