"""Shelves, logos and solids: `find` with the networks and without, on the held-out half of each set.

The peers are slow, so they and we are compared on ``PEERS`` photos of that half. ``STEP=n`` takes every nth
photo.
"""

import math
import os
import time
from collections.abc import Iterator

from harness.rows import Cells, Setup, is_chosen
from harness.timing import Runs, in_turns

from recognition.object_sets import ObjectSet, object_set

SETS = "snacks", "logos", "linemod", "belongings", "landmarks", "grocery", "cards"


def rows(setup: Setup) -> Iterator[Cells]:
    for data in (object_set(setup, name) for name in SETS if is_chosen(name)):
        photos = list(filter(data.is_held_out, data.queries))[:: int(os.environ.get("STEP", 1))]
        finders = {
            "networks": data.new_catalog(neural=True).find,
            "none": data.new_catalog(neural=False).find,
        }
        runs = in_turns(list(finders.values()), photos, clock=time.process_time)
        yield from (_row(data, name, photos, each) for name, each in zip(finders, runs, strict=True))
        if count := int(os.environ.get("PEERS", 6)):
            from recognition.dino_peer import DinoPeer

            sample = slice(None, None, -(-len(photos) // count))
            yield _row(data, "networks", photos[sample], Runs(runs[0].answers[sample], runs[0].times[sample]))
            peers = {"OpenCV": data.pipeline.find, "DINOv2": DinoPeer(data.pictures, data.labels).find}
            runs = in_turns(list(peers.values()), photos[sample], warm_up=(), clock=time.process_time)
            yield from (
                _row(data, name, photos[sample], each) for name, each in zip(peers, runs, strict=True)
            )


def _row(data: ObjectSet, finder: str, photos: list, runs: Runs) -> Cells:
    report = data.localisation(photos, runs.answers)
    shares = {name: getattr(report, name) for name in ("named", "boxed", "misnamed")}
    return Cells(
        {"Set": f"`{data.name}`", "Finder": finder, "Best": f"{report.right} of {len(photos)}"}
        | {
            name.title(): "" if share is None or math.isnan(share) else f"{share:.1%}"
            for name, share in shares.items()
        }
        | {"Time a photo": f"{runs.mean:,.0f} ms"}
    )
