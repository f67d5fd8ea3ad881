"""Visual words: find the few pictures, among very many, that share features with a query.

>>> vocabulary = Vocabulary.train(np.concatenate([each.descriptors for each in references]))
>>> segment = Segment.build(vocabulary, enumerate(references))
>>> for candidate in InvertedFile(vocabulary, [segment]).rank(query.descriptors, top=30):
...     candidate.document, candidate.score, query[candidate.query_indices], candidate.keypoints

A `Vocabulary` and a `Segment` are immutable, and each is a few named arrays (`to_arrays`) that may come
back as memory maps (`from_arrays`). ``docs/words.md`` is the guide.
"""

from whatwhere.words.candidates import Candidate
from whatwhere.words.inverted_file import InvertedFile
from whatwhere.words.kmeans import Clusters, kmeans
from whatwhere.words.merging import merge
from whatwhere.words.segments import Segment
from whatwhere.words.vocabulary import MAX_SAMPLE, Vocabulary, Words

__all__ = [
    "MAX_SAMPLE",
    "Candidate",
    "Clusters",
    "InvertedFile",
    "Segment",
    "Vocabulary",
    "Words",
    "kmeans",
    "merge",
]
