"""Two threads against one, on single photos and on a folder."""

from collections.abc import Iterator

from harness.rows import Note, Row, Setup
from harness.timing import in_turns, on_threads

from recognition.object_sets import object_set


def rows(setup: Setup) -> Iterator[Row | Note]:
    dvds = object_set(setup, "dvds")
    find, photos = dvds.catalog.find, dvds.queries
    for name, function, items, warm_up, target in (
        ("one photo", find, photos[::3], photos[::3], "1.6x"),
        ("one camera file", find, setup.sample(setup.pictures("dvds/originals")), None, ""),
        (
            "a folder, time a photo",
            lambda folder: list(dvds.catalog.find_many(folder)),
            [photos] * 2,
            None,
            "1.9x",
        ),
    ):
        two, one = in_turns([on_threads(2, function), function], items, warm_up)
        count = 1 if function is find else len(photos)
        yield Row(f"Two threads: {name}", two.mean / count, one.mean / count, "one thread", "ms", target)
        if function is find and _printed(two.answers) != _printed(one.answers):
            yield Note(f"The answers for {name} depend on the number of threads.")


def _printed(answers: list[list]) -> list:
    return [[detection.to_json() for detection in found] for found in answers]
