"""The script that a user would write around a network: DINOv2 on sliding crops, and faiss."""

from collections.abc import Sequence
from pathlib import Path

import faiss
import numpy as np
import torch
from PIL import Image
from transformers import AutoModel

import whatwhere as ww
from whatwhere.metrics.iou import box_iou

SIDE = 112  # half of the network's usual input, which makes it four times as quick
WINDOWS = 1, 1 / 2, 1 / 4  # of the photo's shorter side. Each steps by half of itself.
THRESHOLD = 0.5  # a cosine


class DinoPeer:
    def __init__(self, pictures: Sequence[Path], labels: Sequence[str]) -> None:
        torch.set_num_threads(1)
        self._network, self._labels = AutoModel.from_pretrained("facebook/dinov2-small").eval(), labels
        self._index = faiss.IndexFlatIP(384)
        self._index.add(self._embed([Image.open(picture).convert("RGB") for picture in pictures]))

    def find(self, photo: Path) -> list[ww.Detection]:
        image = Image.open(photo).convert("RGB")
        boxes = [
            (x, y, x + side, y + side)
            for side in np.multiply(WINDOWS, min(image.size))
            for y in np.arange(0, image.height - 0.9 * side, side / 2)
            for x in np.arange(0, image.width - 0.9 * side, side / 2)
        ]
        scores, nearest = (
            each[:, 0] for each in self._index.search(self._embed(list(map(image.crop, boxes))), 1)
        )
        found: list[ww.Detection] = []
        for at in np.argsort(-scores)[: np.count_nonzero(scores >= THRESHOLD)]:
            if not (box_iou([boxes[at]], [each.box for each in found], over="smaller") > 0.4).any():
                corners = np.array(boxes[at])[[[0, 1], [2, 1], [2, 3], [0, 3]]]
                found.append(ww.Detection(self._labels[nearest[at]], float(scores[at]), corners, np.eye(3)))
        return found

    @torch.inference_mode()
    def _embed(self, crops: Sequence[Image.Image]) -> np.ndarray:
        pixels = (np.array([crop.resize((SIDE, SIDE)) for crop in crops]) / 255 - (0.485, 0.456, 0.406)) / (
            0.229,
            0.224,
            0.225,
        )
        batches = torch.from_numpy(pixels).float().permute(0, 3, 1, 2).split(16)
        return torch.nn.functional.normalize(
            torch.cat([self._network(each).pooler_output for each in batches])
        ).numpy()
