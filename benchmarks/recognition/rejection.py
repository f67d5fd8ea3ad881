"""Photos that show no object of the catalog: how many are accepted, and how long it takes to say no."""

import os
from collections.abc import Iterator
from itertools import groupby, permutations
from pathlib import Path

from harness.rows import Note, Row, Setup, Share, skippable
from harness.timing import on_threads

import whatwhere as ww
from recognition.object_sets import PEER, ObjectSet, object_set

COVER_SETS = "dvds", "books", "paintings", "museum"
STEP = int(os.environ.get("STEP", 1))  # through the photos

Answers = list[tuple[Path, str, list[ww.Detection]]]  # a photo, the catalog's name, and what was found


def rows(setup: Setup) -> Iterator[Row | Note]:
    sets = [object_set(setup, name) for name in COVER_SETS]
    foreign = [answer for pair in permutations(sets, 2) for answer in _in_another_set(*pair)]
    own = [answer for data in sets for answer in _among_other_objects(data)]
    yield Row("False accepts: photos of covers and paintings", _accepted(foreign + own), target="1 in 1,000")
    yield Row("Of those, against another set's catalog", _accepted(foreign))
    yield Row("Of those, against their own set's other objects", _accepted(own))
    yield from _notes(foreign + own)
    yield from skippable("landmarks", _buildings(setup))

    dvds, *others = sets
    ours, peer = both = dvds.race([photo for data in others for photo in data.queries[:: 4 * STEP]])
    accepted = (Share(sum(map(bool, runs.answers)), len(runs.answers)) for runs in both)
    yield Row("No object shows, `dvds` catalog: accepted", *accepted, PEER)
    yield Row("No object shows, `dvds` catalog: time a photo", ours.mean, peer.mean, PEER, "ms")


def _buildings(setup: Setup) -> Iterator[Row | Note]:
    answers = _among_other_objects(object_set(setup, "landmarks"))
    yield Row("Accepted among the other `landmarks`, which repeat buildings", _accepted(answers))
    yield from _notes(answers)


def _in_another_set(data: ObjectSet, other: ObjectSet) -> Answers:
    return _ask(other.catalog, f"`{other.name}`", data.queries[::STEP])


def _among_other_objects(data: ObjectSet) -> Answers:
    """Each photo against its own set without the objects that it shows."""
    catalog, answers = data.new_catalog(), []
    for shown, photos in groupby(data.queries[::STEP], lambda photo: sorted(set(data.truth[photo.name]))):
        for label in shown:
            catalog.remove(label)
        answers += _ask(catalog, f"the rest of `{data.name}`", list(photos))
        for label in shown:
            catalog.add(data.objects[label])
    return answers


def _ask(catalog: ww.Catalog, name: str, photos: list[Path]) -> Answers:
    """Nothing is timed here, and the answers do not depend on the threads, so all cores work."""
    answers = on_threads(None, list)(catalog.find_many(photos))
    if errors := [answer for answer in answers if isinstance(answer, ww.ImageError)]:
        raise errors[0]
    return [(photo, name, found) for photo, found in zip(photos, answers, strict=True)]


def _accepted(answers: Answers) -> Share:
    return Share(sum(bool(found) for *_, found in answers), len(answers))


def _notes(answers: Answers) -> Iterator[Note]:
    for photo, name, found in answers:
        for each in found:
            yield Note(f"Accepted {photo.name} in {name}: {each.label}, with a score of {each.score:.2f}.")
