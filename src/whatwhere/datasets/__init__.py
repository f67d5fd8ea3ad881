"""Labelled folders: pictures, and a table of the truth about them."""

from whatwhere.datasets.tables import DatasetError
from whatwhere.datasets.truth import RecognitionSet, RetrievalSet, read_dataset

__all__ = ["DatasetError", "RecognitionSet", "RetrievalSet", "read_dataset"]
