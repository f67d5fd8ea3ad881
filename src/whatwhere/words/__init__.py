"""Visual words: find the few pictures, among very many, that share features with a query.

>>> vocabulary = Vocabulary.train(np.concatenate([each.descriptors for each in references]))
>>> segment = Segment.build(vocabulary, enumerate(references))
>>> for candidate in InvertedFile(vocabulary, [segment]).rank(query.descriptors, top=30):
...     candidate.document, candidate.score, query[candidate.query_indices], candidate.keypoints

A `Vocabulary` and a `Segment` are immutable, and each is a few named arrays (`to_arrays`) that may come
back as memory maps (`from_arrays`). ``docs/words.md`` is the guide.

The encodings turn a picture's descriptors into one vector, for classifying. Each is a codebook and a
scikit-learn transformer, imported on first use. ``docs/encodings.md`` is their guide.
"""

from typing import TYPE_CHECKING

import lazy_loader

from whatwhere.words.candidates import Candidate
from whatwhere.words.inverted_file import InvertedFile
from whatwhere.words.kmeans import Clusters, kmeans
from whatwhere.words.merging import merge
from whatwhere.words.segments import Segment
from whatwhere.words.vocabulary import MAX_SAMPLE, Vocabulary, Words

if TYPE_CHECKING:
    from whatwhere.words.bag import BagCodebook
    from whatwhere.words.fisher import FisherCodebook
    from whatwhere.words.sparse_coding import SparseCodebook
    from whatwhere.words.transformers import BagOfWords, FisherVectors, SparseCoding, Vlad
    from whatwhere.words.vlad import VladCodebook

__getattr__, *_ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "bag": ["BagCodebook"],
        "fisher": ["FisherCodebook"],
        "sparse_coding": ["SparseCodebook"],
        "transformers": ["BagOfWords", "FisherVectors", "SparseCoding", "Vlad"],
        "vlad": ["VladCodebook"],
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
