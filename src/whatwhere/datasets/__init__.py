"""Labelled folders: pictures, and the truth about them as a table, as boxes, or as a folder a class."""

from whatwhere.datasets.annotations import DatasetWarning
from whatwhere.datasets.box_sets import BoxedPicture, BoxSet
from whatwhere.datasets.boxes import read_boxes
from whatwhere.datasets.classes import read_classes
from whatwhere.datasets.formats.coco import coco_results
from whatwhere.datasets.formats.coco_export import write_coco
from whatwhere.datasets.ground_truth import RecognitionSet, RetrievalSet, TrueBox, read_dataset
from whatwhere.datasets.tables import DatasetError

__all__ = [
    "BoxSet",
    "BoxedPicture",
    "DatasetError",
    "DatasetWarning",
    "RecognitionSet",
    "RetrievalSet",
    "TrueBox",
    "coco_results",
    "read_boxes",
    "read_classes",
    "read_dataset",
    "write_coco",
]
