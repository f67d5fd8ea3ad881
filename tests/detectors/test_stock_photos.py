import csv
from collections import defaultdict

import numpy as np
from PIL import Image

import whatwhere as ww
from whatwhere.datasets import BoxedPicture, BoxSet


def test_ten_photos_of_cards_give_a_hog_that_is_quiet_on_other_things(data):
    """Without the stock photos among its negatives, it must give up the cards or fire on these."""
    boxes, photos = defaultdict(list), []
    for table in "truth.csv", "others.csv":
        for row in csv.DictReader((data / "cards" / table).read_text().splitlines()):
            boxes[row["query"]].append([float(row[key]) - 0.5 for key in ("xmin", "ymin", "xmax", "ymax")])
    for name in np.random.default_rng(0).permutation(sorted(boxes))[50:80]:
        path, flags = data / "cards" / "queries" / name, np.zeros(len(boxes[name]), bool)
        with Image.open(path) as image:
            photos.append(
                BoxedPicture(path, image.size, np.array(boxes[name]), ("card",) * len(flags), flags, flags)
            )
    detector = ww.Detector.train(BoxSet(photos[:10]), "hog")
    assert sum(bool(detector.detect(each.path)) for each in photos[10:]) >= 10
    others = sorted((data / "corel1000").glob("train/*/*"))[::2]
    assert sum(bool(detector.detect(path)) for path in others) <= 0.08 * len(others)
