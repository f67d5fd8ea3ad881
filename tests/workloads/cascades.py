import tempfile
from pathlib import Path

import numpy as np
from cascade_files import current_xml, random_stages
from pictures import textured

from whatwhere.detectors.cascade_scanning import scan
from whatwhere.detectors.opencv_cascades import read_cascade
from whatwhere.image.bilinear import resize_bilinear


def results():
    grey = textured(0, 83, 41)[..., 1]
    found = {"bilinear": resize_bilinear(grey, (37, 53)), "narrow": resize_bilinear(grey[:, :5], (3, 7))}
    for kind, nodes in ("HAAR", 2), ("LBP", 1):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "random.xml")
            path.write_text(current_xml(random_stages(0, kind, nodes, stages=4), kind))
            detector = read_cascade(path)
        for step in 1, 2:
            positions, margins = scan(detector.cascade, grey, step, skips=step == 2)
            found[f"{kind} windows {step}"] = np.column_stack([positions, 8 * margins])
        found[f"{kind} objects"] = [(*each.box, 100 * each.score) for each in detector.detect(grey, 0.01)]
    return found
