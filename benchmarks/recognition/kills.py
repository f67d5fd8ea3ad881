"""Durability: a writer is killed at random moments, and its catalog is then held to what it acknowledged."""

import itertools
import multiprocessing
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from harness.rows import Row, Setup, Share

from whatwhere.catalog.catalog import Catalog
from whatwhere.image import list_images

LONGEST_LIFE = 0.3  # seconds after the writer's first acknowledgement
KILLS_A_CATALOG = 25  # Starting afresh keeps training and retraining among the moments.


def rows(setup: Setup) -> Iterator[Row]:
    kills = 5 if setup.quick else 200
    totals = measure(setup.folder("dvds").parent, kills)
    yield Row("Kills that left a write unfinished", Share(totals["killed_mid_write"], kills))
    yield Row("Kills: writes acknowledged", totals["acknowledged"])
    yield Row("Kills: objects lost", totals["lost"], target="none")
    yield Row("Kills: objects from nowhere, or back", totals["unexpected"], target="none")
    yield Row("Kills: failed checks", totals["failed_checks"], target="none")


def measure(data: Path, kills: int = 200, pictures: str = "dvds/objects") -> dict:
    """How many writes were acknowledged, and how many objects were lost, or came from nowhere or back."""
    files = [image.path for image in list_images(data / pictures)]
    Catalog().add(files[:5])  # compiles what the writers need
    moments = random.Random(0)
    totals = dict.fromkeys(["acknowledged", "killed_mid_write", "lost", "unexpected", "failed_checks"], 0)
    for first in range(0, kills, KILLS_A_CATALOG):
        with tempfile.TemporaryDirectory() as folder:
            expected: set[str] = set()
            for run in range(first, min(first + KILLS_A_CATALOG, kills)):
                *acknowledged, in_flight = _run_and_kill(folder, files, run, moments.uniform(0, LONGEST_LIFE))
                for labels in acknowledged:
                    expected ^= labels
                totals["acknowledged"] += len(acknowledged)
                totals["killed_mid_write"] += _has_unfinished_write(Path(folder))
                with Catalog(folder) as catalog:
                    present = set(catalog.labels)
                    totals["failed_checks"] += not catalog.check().ok
                if present != expected ^ in_flight:  # The last write counts wholly or not at all.
                    totals["lost"] += len(expected - present)
                    totals["unexpected"] += len(present - expected)
                expected = present
    return {"kills": kills} | totals


def _run_and_kill(folder: str, files: list[Path], run: int, life: float) -> list[set[str]]:
    """The labels that each write adds or removes. All but the last write were acknowledged."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    writer = context.Process(target=_write, args=(folder, files, run, sender))
    writer.start()
    sender.close()
    writes = [receiver.recv(), receiver.recv()]
    time.sleep(life)
    if not writer.is_alive():
        raise RuntimeError("the writer failed before it was killed")
    writer.kill()
    writer.join()
    with suppress(EOFError):
        while True:
            writes.append(receiver.recv())
    return writes


def _write(folder: str, files: list[Path], run: int, announcements: Connection) -> None:
    """Add, remove and compact without end. Announcing a write acknowledges the one before."""
    catalog, choices = Catalog(folder), random.Random(run)
    for step in itertools.count():
        labels, dice = catalog.labels, choices.random()
        if dice < 0.6 or not labels:
            announcements.send({label := f"{run}-{step}"})
            catalog.add(choices.sample(files, choices.randint(1, 3)), label=label)
        elif dice < 0.9:
            announcements.send({label := choices.choice(labels)})
            catalog.remove(label)
        else:
            announcements.send(set())
            catalog.compact()


def _has_unfinished_write(folder: Path) -> bool:
    """Whether the kill left a file or a transaction half written."""
    return any(file.name.endswith((".unfinished", "-journal")) for file in folder.iterdir())
