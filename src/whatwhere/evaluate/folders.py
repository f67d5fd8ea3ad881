"""Evaluating a catalog's `find` or `search` on a labelled folder."""

import os
from functools import partial
from typing import TYPE_CHECKING

from whatwhere.datasets import RecognitionSet, read_dataset
from whatwhere.evaluate.answers import collect_answers, labels_of
from whatwhere.evaluate.recognition import RecognitionReport, score_localisation
from whatwhere.evaluate.retrieval import RetrievalReport, score_retrieval
from whatwhere.image.batch import answer_each
from whatwhere.results import Progress

if TYPE_CHECKING:
    from whatwhere.catalog.catalog import Catalog

_RANKING_DEPTH = 100


def evaluate_folder(
    folder: str | os.PathLike,
    catalog: "Catalog | None" = None,
    *,
    neural: bool | None = None,
    progress: Progress | None = None,
) -> RecognitionReport | RetrievalReport:
    """Score `Catalog.find` on a recognition folder, or `Catalog.search` on a retrieval folder.

    A picture that cannot be used is warned about, and counts as a failure.

    Parameters
    ----------
    folder : path
        See `whatwhere.datasets.read_dataset`.
    catalog : Catalog, optional
        Asked as it is, in place of one made of the folder's ``objects/`` or ``images/``.
    neural : bool, optional
        As for `Catalog`, if one is made.
    progress : function of ``(done, total)``, optional
        Counts the pictures added, if any, and then the queries.
    """
    dataset = read_dataset(folder, None if catalog is None else catalog.labels)
    if catalog is None:
        from whatwhere.catalog.catalog import Catalog  # Evaluating a model need not import it.

        catalog = Catalog(neural=neural)
        if isinstance(dataset, RecognitionSet):
            catalog.add(dataset.objects, label_by=dataset.label_by, progress=progress)
        else:
            catalog.add(dataset.images, progress=progress)

    total = len(dataset.truth)
    if isinstance(dataset, RecognitionSet):
        found = collect_answers(catalog.find_many(dataset.queries), total, progress)
        return score_localisation(dataset, found)
    search = partial(catalog.search, top=max(_RANKING_DEPTH, *map(len, dataset.truth.values())))
    hits = collect_answers(answer_each(search, [*dataset.queries], None), total, progress)
    return score_retrieval(dataset.truth, labels_of(hits))
