"""Print model-labelled boxes of the horses and elephants of `corel1000`, as the table that `any_pose` reads.

DETR, which learned both from COCO, draws them. A box that it is unsure of is marked as difficult. Run
``python benchmarks/training/animal_boxes.py DATA/corel1000 > boxes.csv`` with the extra `learned`.
"""

import sys
from pathlib import Path

from PIL import Image

NETWORK, SIZE = "facebook/detr-resnet-50", {"shortest_edge": 384, "longest_edge": 640}
KINDS = {"horses": "horse", "elephants": "elephant"}
MIN_SCORE, SURE_SCORE = 0.3, 0.9


def main(folder: Path) -> None:
    import torch
    from transformers import AutoImageProcessor, DetrForObjectDetection

    processor = AutoImageProcessor.from_pretrained(NETWORK, size=SIZE)
    network = DetrForObjectDetection.from_pretrained(NETWORK).eval()
    print("file,xmin,ymin,xmax,ymax,difficult")
    for file in sorted(file for kind in KINDS for file in folder.glob(f"*/{kind}/*")):
        photo = Image.open(file).convert("RGB")
        with torch.inference_mode():
            outputs = network(**processor(images=photo, return_tensors="pt"))
        (found,) = processor.post_process_object_detection(outputs, MIN_SCORE, [photo.size[::-1]])
        for label, score, box in zip(found["labels"], found["scores"], found["boxes"], strict=True):
            if network.config.id2label[int(label)] in KINDS.values():
                edges = (f"{edge:.1f}" for edge in box.tolist())
                print(file.relative_to(folder).as_posix(), *edges, int(score < SURE_SCORE), sep=",")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
