"""Seeded random cascades, their XML in OpenCV's formats, and a naive way to run them.

A cascade is a list of stages ``(threshold, trees)``. A tree is a list of nodes, and a node is
``(feature, split, left, right)``. A branch is a child's index as an int, or a vote as a float.
"""

import numpy as np

WINDOW = 13, 10
NEIGHBOURS = (0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (1, 2), (0, 2), (0, 1)


def random_stages(seed, kind="HAAR", nodes=1, stages=3):
    """Each stage passes about half of the windows. Votes are eighths, so that their sums are exact."""
    random = np.random.default_rng(seed)

    def number(least, most):
        return int(random.integers(least, most + 1))

    def box(tilted):
        if tilted:
            width, height = number(1, 4), number(1, 4)
            return number(height, WINDOW[0] - width), number(0, WINDOW[1] - width - height), width, height
        width, height = number(1, 8), number(1, 8)
        return number(0, WINDOW[0] - width), number(0, WINDOW[1] - height), width, height

    def test():
        if kind == "LBP":
            width, height = number(1, 4), number(1, 3)
            cell = number(0, WINDOW[0] - 3 * width), number(0, WINDOW[1] - 3 * height), width, height
            return cell, [number(-(2**31), 2**31 - 1) for _ in range(8)]
        tilted = number(0, 1)
        boxes = [box(tilted) for _ in range(number(2, 3))]
        weights = [each[2] * each[3] for each in boxes[1:2]] + [-boxes[0][2] * boxes[0][3], 0.25]
        return ([(*each, weight) for each, weight in zip(boxes, weights, strict=False)], tilted), [
            number(-99, 99) / 1013
        ]

    def tree():
        branches = [[number(-8, -1) / 8, number(1, 8) / 8][:: 2 * number(0, 1) - 1] for _ in range(nodes)]
        for child in range(1, nodes):
            free = [(at, side) for at in range(child) for side in (0, 1) if type(branches[at][side]) is float]
            parent, side = free[number(0, len(free) - 1)]
            branches[parent][side] = child
        return [(*test(), *pair) for pair in branches]

    return [(-0.0625, [tree() for _ in range(3 + stage)]) for stage in range(stages)]


def _words(values):
    return " ".join(map(str, values))


def _feature_xml(feature):
    if len(feature) == 4:
        return f"<rect>{_words(feature)}</rect>"
    boxes = "".join(f"<_>{_words(each)}</_>" for each in feature[0])
    return f"<rects>{boxes}</rects><tilted>{feature[1]}</tilted>"


def _document(body):
    return f'<?xml version="1.0"?>\n<opencv_storage>\n{body}\n</opencv_storage>\n'


def current_xml(stages, kind="HAAR"):
    features, body = [], ""
    for threshold, trees in stages:
        body += f"<_><stageThreshold>{threshold}</stageThreshold><weakClassifiers>\n"
        for tree in trees:
            numbers, leaves = [], []
            for feature, split, *branches in tree:
                for branch in branches:
                    numbers.append(branch if type(branch) is int else -len(leaves))
                    leaves += [] if type(branch) is int else [branch]
                numbers += [len(features), *split]
                features.append(f"<_>{_feature_xml(feature)}</_>\n")
            body += f"<_><internalNodes>{_words(numbers)}</internalNodes>"
            body += f"<leafValues>{_words(leaves)}</leafValues></_>\n"
        body += "</weakClassifiers></_>\n"
    return _document(
        f"<cascade><stageType>BOOST</stageType><featureType>{kind}</featureType>"
        f"<height>{WINDOW[1]}</height><width>{WINDOW[0]}</width>"
        f"<featureParams><maxCatCount>{256 * (kind == 'LBP')}</maxCatCount></featureParams>\n"
        f"<stages>{body}</stages>\n<features>{''.join(features)}</features></cascade>"
    )


def old_xml(stages):
    def node_xml(feature, split, *branches):
        tags = [
            (f"{side}_{'node' if type(branch) is int else 'val'}", branch)
            for side, branch in zip(("left", "right"), branches, strict=True)
        ]
        rest = "".join(f"<{tag}>{value}</{tag}>" for tag, value in [("threshold", *split), *tags])
        return f"<_><feature>{_feature_xml(feature)}</feature>{rest}</_>\n"

    body = ""
    for threshold, trees in stages:
        listed = "".join(f"<_>{''.join(node_xml(*node) for node in tree)}</_>" for tree in trees)
        body += f"<_><trees>{listed}</trees><stage_threshold>{threshold}</stage_threshold></_>\n"
    return _document(
        f'<old type_id="opencv-haar-classifier"><size>{_words(WINDOW)}</size><stages>{body}</stages></old>'
    )


def naive_margins(stages, pixels):
    """(stages, rows, columns): each window's sum less the threshold. NaN where a Haar window is flat."""
    windows = np.lib.stride_tricks.sliding_window_view(pixels.astype(float), WINDOW[::-1])
    inner = windows[..., 1:-1, 1:-1]
    deviation, (v, u) = inner.std(axis=(2, 3)), np.indices(WINDOW[::-1])

    def total(x, y, width, height, tilted=False):
        along, down = (u - x + 1 + v - y, v - y - u + x - 1) if tilted else (2 * (u - x), 2 * (v - y))
        inside = (along >= 0) & (along < 2 * width) & (down >= 0) & (down < 2 * height)
        return windows[..., inside].sum(axis=2)

    def holds(feature, split):
        if len(feature) == 4:
            x, y, width, height = feature
            middle, *around = (
                total(x + i * width, y + j * height, width, height) for i, j in [(1, 1), *NEIGHBOURS]
            )
            code = sum((cell >= middle) * (128 >> bit) for bit, cell in enumerate(around))
            return np.array(split)[code // 32] >> code % 32 & 1 == 1
        value = sum(weight * total(*box, feature[1]) for *box, weight in feature[0])
        return value < split[0] * inner[0, 0].size * deviation

    def vote(tree, branch):
        if type(branch) is float:
            return branch
        feature, split, left, right = tree[branch]
        return np.where(holds(feature, split), vote(tree, left), vote(tree, right))

    margins = np.array([sum(vote(tree, 0) for tree in trees) - threshold for threshold, trees in stages])
    is_haar = len(stages[0][1][0][0][0]) == 2
    return np.where(is_haar & (deviation <= 10), np.nan, margins)
