import tempfile
from pathlib import Path

import numpy as np
from cascade_files import current_xml, random_stages
from draws import Mostly

from whatwhere.detectors.cascade.scan import scan
from whatwhere.detectors.opencv_cascades import read_cascade


def scanning(draw):
    grey, found = draw.picture(70, least=9, colour=False), {}
    for kind, nodes in ("HAAR", draw.choice(1, 2)), ("LBP", 1):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "random.xml")
            path.write_text(current_xml(random_stages(draw.number, kind, nodes, draw.whole(1, 4)), kind))
            detector = read_cascade(path)
        for step in 1, 2:
            positions, margins = scan(detector.cascade, grey, step, skips=draw.flag())
            found[kind, step] = np.column_stack([positions, 8 * margins])
        objects = [(*each.box, 100 * each.score) for each in detector.detect(grey, 0.01)]
        found[kind] = Mostly(np.reshape(objects, (-1, 5)))
    return found
