import numpy as np
from draws import Mostly

from whatwhere import features
from whatwhere.geometry.nms import nms, nms_rotated
from whatwhere.metrics.detection import BoxMatching, PictureBoxes
from whatwhere.metrics.iou import box_iou


def templates(draw):
    picture = draw.picture(least=5, colour=False)
    height, width = (draw.whole(5, side) for side in picture.shape)
    noisy = picture[-height:, -width:] // 8 * 7 + draw.random.integers(0, 32, (height, width), np.uint8)
    template, method = draw.laid_out(noisy), draw.choice("ncc", "ssd")
    found = features.match_template(picture, template, angles=(0, 0.05), min_score=0.5)
    return {
        "scores": 100 * features.template_scores(picture, template, method, mask=draw.mask(template)),
        "matches": Mostly(np.reshape([each.box for each in found], (-1, 4))),
    }


def display_scales(draw):
    picture = draw.picture(least=30, colour=False)
    template = picture[:20, :24] // 8 * 7 + draw.random.integers(0, 32, (20, 24), np.uint8)
    found = features.match_template(picture[:40, :50].repeat(2, 0).repeat(2, 1), template, min_score=0.5)
    return {"matches": Mostly(np.reshape([each.box for each in found[:1]], (-1, 4)))}


def windows(draw):
    picture, size = draw.picture(colour=True), (draw.whole(1, 33), draw.whole(1, 33))
    return {"histograms": 50 * features.on_windows(picture, size=size, step=draw.whole(15, 33)).values}


def background(draw):
    still, model = draw.pixels(draw.size(), draw.flag()), features.Background(min_area=1)
    moved = np.where((draw.pixels(still.shape[1::-1], False) > 128).T, still.T + np.uint8(128), still.T).T
    foreground = [model.update(draw.laid_out(frame)) for frame in [still] * 9 + [moved]][-1]
    return {"mask": foreground.mask * 1, "regions": [region.box for region in foreground.regions]}


def boxes(draw):
    count = draw.count(260, 1)
    boxes, scores = draw.boxes(count), draw.floats(count)
    corners = draw.laid_out(boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]] @ [[0.8, 0.6], [-0.6, 0.8]])
    return {
        "iou": 100 * box_iou(boxes, boxes[::2]),
        "kept": nms(boxes, scores, 0.31, draw.choice("union", "smaller")),
        "kept turned": nms_rotated(corners, scores, 0.31),
    }


def scoring(draw):
    def outcome():
        found, true = draw.whole(0, 33), draw.count(17)
        boxes, flags = draw.boxes(max(found, true)), (draw.floats(true) < 0.2 for _ in range(2))
        return PictureBoxes(boxes[:found], draw.floats(found), boxes[:true] + 1, *flags)

    matching = BoxMatching.of([outcome() for _ in range(draw.whole(1, 4))])
    return {"paired": matching.true_boxes, "coco": 100 * np.nan_to_num(matching.coco_average_precision)}
