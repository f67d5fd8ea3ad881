"""The reasons for which two pictures are not aligned."""

from enum import Enum


class Refusal(Enum):
    """Each value is a sentence for the user."""

    BLANK = "One of the pictures has too little detail, or is too small."
    UNRELATED = "Too few of their edges agree at any pose that was tried."
    FEW_MATCHES = "Some of their edges agree, but too few keypoints confirm the pose."
    SMALL_OVERLAP = "What agrees is so small that it could be a shared logo or caption."
    LINE = "What agrees is one line, or parallel lines, which do not fix the transform."
    STAMP = "What agrees could be a shared watermark, caption or frame. If it is the subject, mask the rest."
    REPEATS = "A pattern repeats, and fits as well one tile further."
    MIRRORED = "One picture is a mirror image of the other. Flip it first."
    MODEL = "The model is too simple for this pair, which a projective one aligns."
