"""How well a catalog, a trained model, or any other system, answers on labelled pictures."""

from whatwhere.evaluate.classification import ClassificationReport, score_classification
from whatwhere.evaluate.detection import score_detection
from whatwhere.evaluate.detection_report import DetectionReport
from whatwhere.evaluate.folders import evaluate_folder
from whatwhere.evaluate.models import evaluate_model
from whatwhere.evaluate.recognition import (
    RecognitionFailure,
    RecognitionReport,
    score_localisation,
    score_recognition,
)
from whatwhere.evaluate.retrieval import RetrievalFailure, RetrievalReport, score_retrieval

__all__ = [
    "ClassificationReport",
    "DetectionReport",
    "RecognitionFailure",
    "RecognitionReport",
    "RetrievalFailure",
    "RetrievalReport",
    "evaluate_folder",
    "evaluate_model",
    "score_classification",
    "score_detection",
    "score_localisation",
    "score_recognition",
    "score_retrieval",
]
