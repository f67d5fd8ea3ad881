"""How well a catalog, or any other system, answers on labelled pictures."""

from whatwhere.evaluate.folders import evaluate_folder
from whatwhere.evaluate.recognition import RecognitionFailure, RecognitionReport, score_recognition
from whatwhere.evaluate.retrieval import RetrievalFailure, RetrievalReport, score_retrieval

__all__ = [
    "RecognitionFailure",
    "RecognitionReport",
    "RetrievalFailure",
    "RetrievalReport",
    "evaluate_folder",
    "score_recognition",
    "score_retrieval",
]
