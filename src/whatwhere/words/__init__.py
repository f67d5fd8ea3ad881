"""Visual words: find the few pictures, among very many, that share features with a query.

>>> vocabulary = Vocabulary.train(np.concatenate([each.descriptors for each in references]))
>>> segment = Segment.build(vocabulary, enumerate(references))
>>> for candidate in InvertedFile(vocabulary, [segment]).rank(query.descriptors, top=30):
...     candidate.document, candidate.score, query[candidate.query_indices], candidate.keypoints

A `Vocabulary` and a `Segment` are immutable, and each is a few named arrays (`to_arrays`) that may come
back as memory maps (`from_arrays`). ``docs/features/words.md`` is the guide.

The encodings turn a picture's descriptors into one vector, for classifying. Each is a codebook and a
scikit-learn transformer, imported on first use. ``docs/training/encodings.md`` is their guide.
"""

from typing import TYPE_CHECKING

import lazy_loader

from whatwhere.learning.kmeans_uint8 import Clusters, kmeans
from whatwhere.words.index.inverted_file import InvertedFile
from whatwhere.words.index.merge import merge
from whatwhere.words.index.segment import Segment
from whatwhere.words.index.vocabulary_tree import MAX_SAMPLE, Vocabulary, Words
from whatwhere.words.index.voting import Candidate

if TYPE_CHECKING:
    from whatwhere.words.encoding.bag import BagCodebook
    from whatwhere.words.encoding.fisher import FisherCodebook
    from whatwhere.words.encoding.sparse_coding import SparseCodebook
    from whatwhere.words.encoding.transformers import BagOfWords, FisherVectors, SparseCoding, Vlad
    from whatwhere.words.encoding.vlad import VladCodebook

__getattr__, *_ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "encoding.bag": ["BagCodebook"],
        "encoding.fisher": ["FisherCodebook"],
        "encoding.sparse_coding": ["SparseCodebook"],
        "encoding.transformers": ["BagOfWords", "FisherVectors", "SparseCoding", "Vlad"],
        "encoding.vlad": ["VladCodebook"],
    },
)

__all__ = [
    "MAX_SAMPLE",
    "BagCodebook",
    "BagOfWords",
    "Candidate",
    "Clusters",
    "FisherCodebook",
    "FisherVectors",
    "InvertedFile",
    "Segment",
    "SparseCodebook",
    "SparseCoding",
    "Vlad",
    "VladCodebook",
    "Vocabulary",
    "Words",
    "kmeans",
    "merge",
]
