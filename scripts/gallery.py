"""Draw every feature, and write the gallery that ends docs/features/features.md. Run it from the root."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from whatwhere.descriptions.tables import Describer
from whatwhere.descriptions.views import draw_description
from whatwhere.feature_registry import FAMILIES

PAGE, FOLDER = Path("docs/features/features.md"), Path("docs/images/features")
HEADING = "## Gallery\n"
HEIGHT = 160
GUIDES = {
    "keypoints": "[keypoints](keypoints.md)",
    "local descriptors": "[keypoints](keypoints.md#descriptors), [dense](gradients.md)",
    "colour": "[colour](colour.md)",
    "texture and edges": "[texture](texture.md), [gradients](gradients.md)",
    "shape": "[shape](shape.md)",
}
OF_GRADIENTS = "gist", "hog", "felzenszwalb_hog", "edge_directions", "edge_histogram"


def subject(family: str, name: str) -> np.ndarray:
    if family == "shape":
        return ~data.horse()
    if family == "texture and edges" and name not in OF_GRADIENTS:
        return data.brick()[:256, :384]
    file = "coffee" if family == "colour" else "coins" if "gaussian" in name else "astronaut"
    photo = Image.open(f"examples/objects/{file}.jpg")
    photo.thumbnail((240, 240) if name in OF_GRADIENTS else (320, 320))
    return np.asarray(photo)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    lines = [HEADING, "`scripts/gallery.py` draws these, on the [examples](../../examples/README.md) and on"]
    lines.append("scikit-image's CC0 bricks and horse (the latter by Andreas Preuss).")
    for family, members in FAMILIES.items():
        lines += [
            f"\n### {family.capitalize()}\n\nIn full: {GUIDES[family]}.\n",
            "| Feature | Choose it for | |",
            "|---|---|---|",
        ]
        for name, use in members.items():
            is_budgeted = family in ("keypoints", "local descriptors") and not name.startswith("dense")
            describer, picture = (
                Describer(name, {"max_features": 120} if is_budgeted else {}),
                subject(family, name),
            )
            drawing = draw_description(describer, picture, describer(picture))
            drawing.thumbnail((4 * HEIGHT, 2 * HEIGHT if describer.is_local else HEIGHT))
            drawing.save(FOLDER / f"{name}.jpg", quality=70, optimize=True)
            lines.append(f"| `{name}` | {use} | ![](../images/features/{name}.jpg) |")
    PAGE.write_text(PAGE.read_text("utf-8").split(HEADING)[0] + "\n".join(lines) + "\n", "utf-8")


if __name__ == "__main__":
    main()
