"""``whatwhere serve`` on loopback: its cost beside the library, its use of memory, its limits, and a kill."""

import io
import random
import socket
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median

import urllib3
from harness.memory import megabytes
from harness.rows import Row, Setup, Share, is_chosen
from harness.timing import in_turns, on_threads
from PIL import Image
from recognition.object_sets import object_set

import whatwhere as ww
from interfaces.service import CLIENTS, Service, served

THREADS = 2
MAX_KEPT = 3  # Beyond this many, a client removes its oldest object, so that the catalog does not grow.
EXAMPLES = Path(__file__).parents[2] / "examples"
LARGE_SIZE = 12_600, 9_450  # This is just below the default limit of 120 megapixels.
LARGE_UPLOADS = 4
MAX_DATA_BYTES = 3_000_000_000  # The kernel holds the service to this, as `ulimit -d` does.
STALLED_UPLOADS = 150
STALLED_BYTES = 8_000_000


class Client:
    """Sends a seeded mix of requests. `kept` are the adds that were acknowledged, and not since removed."""

    def __init__(
        self, service: Service, seed: int, photos: Sequence[bytes], pictures: Sequence[bytes]
    ) -> None:
        self._service, self._photos, self._pictures = service, photos, pictures
        self._random = random.Random(seed)
        self.kept: list[str] = []

    def send(self, count: int) -> None:
        kinds = self._find, self._search, self._browse, self.change
        for request in self._random.choices(kinds, [4, 2, 2, 2], k=count):
            request()

    def change(self) -> None:
        if len(self.kept) >= MAX_KEPT:
            self._service.ask("DELETE", "/object", label=self.kept.pop(0))
        else:
            label, picture = self._random.randbytes(8).hex(), self._random.choice(self._pictures)
            self._service.ask("POST", "/objects", label=label, image=("picture.jpg", picture))
            self.kept.append(label)

    def _find(self) -> None:
        self._service.find(self._random.choice(self._photos))

    def _search(self) -> None:
        self._service.ask("POST", "/search", image=("photo.jpg", self._random.choice(self._photos)))

    def _browse(self) -> None:
        if self.kept:
            self._service.ask("GET", self._random.choice(["/object", "/thumbnail"]), label=self.kept[-1])
        else:
            self._service.ask("GET", "/objects")


def rows(setup: Setup) -> Iterator[Row]:
    if is_chosen("load"):
        yield from _load(setup)
    if is_chosen("limits") and not setup.quick:
        yield from _limits()


def _load(setup: Setup) -> Iterator[Row]:
    dvds = object_set(setup, "dvds")
    photos = [photo.read_bytes() for photo in dvds.queries]
    pictures = [picture.read_bytes() for picture in setup.pictures("books/objects")]
    with tempfile.TemporaryDirectory() as folder:
        catalog = dvds.new_catalog(Path(folder, "dvds.ww"))
        with served(catalog.path, THREADS) as service, ThreadPoolExecutor(CLIENTS) as threads:
            yield _overhead(service, catalog, photos)
            yield _throughput(service, catalog, photos * (8 if setup.quick else 2), threads)
            clients = [Client(service, seed, photos, pictures) for seed in range(CLIENTS)]
            yield from _memory(service, clients, 320 if setup.quick else 10_000, threads)
            yield from _kill(service, catalog, clients, threads)


def _overhead(service: Service, catalog: ww.Catalog, photos: list[bytes]) -> Row:
    asked, called = in_turns([service.find, on_threads(THREADS, catalog.find)], photos * 3, warm_up=photos)
    extra = median(ours - library for ours, library in zip(asked.times, called.times, strict=True))
    return Row("Serving: a request on top of the library call, two threads", extra, unit="ms", target="5 ms")


def _throughput(
    service: Service, catalog: ww.Catalog, photos: list[bytes], threads: ThreadPoolExecutor
) -> Row:
    asked, called = in_turns(
        [
            lambda batch: list(threads.map(service.find, batch)),
            on_threads(THREADS, lambda batch: list(catalog.find_many(batch))),
        ],
        [photos] * 2,
        warm_up=(),
    )
    name, count = f"Serving: time a photo with {CLIENTS} clients, two threads", len(photos)
    return Row(name, asked.mean / count, called.mean / count, "`find_many`", "ms", "0.9x")


def _memory(
    service: Service, clients: list[Client], total: int, threads: ThreadPoolExecutor
) -> Iterator[Row]:
    for fifth in range(1, 6):
        list(threads.map(lambda client: client.send(total // 5 // CLIENTS), clients))
        heap = megabytes("RssAnon", service.process.pid)
        yield Row(
            f"Serving: heap after {fifth * total // 5:,} mixed requests", heap, unit="MB", target="flat"
        )


def _kill(
    service: Service, catalog: ww.Catalog, clients: list[Client], threads: ThreadPoolExecutor
) -> Iterator[Row]:
    def send_until_killed(client: Client) -> None:
        with suppress(urllib3.exceptions.HTTPError):
            while True:
                client.send(1)

    first, *others = clients
    load = threads.map(send_until_killed, others)
    first.kept.clear()
    first.change()  # This is an add, and the kill follows its acknowledgement at once.
    service.process.kill()
    list(load)
    kept = [label for client in clients for label in client.kept]
    lost = Share(sum(label not in catalog for label in kept), len(kept))
    yield Row("Serving: acknowledged adds lost to a kill under that load", lost, target="none")
    yield Row("Serving: problems that `check` then finds", len(catalog.check().problems), target="none")


def _limits() -> Iterator[Row]:
    """The default limits, tried on a process whose memory is capped."""
    megabytes("VmRSS")  # This skips the rest on any system but Linux.
    import resource

    with served(EXAMPLES / "objects", LARGE_UPLOADS) as service:
        resource.prlimit(service.process.pid, resource.RLIMIT_DATA, (MAX_DATA_BYTES, MAX_DATA_BYTES))
        yield from _large_pictures(service)
        yield from _stalled_uploads(service)


def _large_pictures(service: Service) -> Iterator[Row]:
    file, pid = io.BytesIO(), service.process.pid
    Image.open(EXAMPLES / "photo.jpg").resize(LARGE_SIZE).save(file, "WEBP", quality=30, method=0)
    yield Row("Serving: memory before any request", megabytes("VmRSS", pid), unit="MB")
    with ThreadPoolExecutor(LARGE_UPLOADS) as threads:
        list(threads.map(service.find, [file.getvalue()] * LARGE_UPLOADS))
    name = f"{LARGE_UPLOADS} WebP uploads of 119 megapixels at once"
    yield Row(f"Serving: peak memory with {name}", megabytes("VmHWM", pid), unit="MB", target="2,500 MB")
    yield Row("Serving: memory after them", megabytes("VmRSS", pid), unit="MB")


def _stalled_uploads(service: Service) -> Iterator[Row]:
    head = (
        f"POST /find HTTP/1.1\r\nHost: localhost\r\nContent-Length: {2 * STALLED_BYTES}\r\n"
        "Content-Type: multipart/form-data; boundary=x\r\n\r\n"
        '--x\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    )
    address = "127.0.0.1", urllib3.util.parse_url(service.url).port
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(STALLED_UPLOADS)]
        for client in clients:
            client.sendall(head.encode() + bytes(STALLED_BYTES))
        held = _temporary_megabytes(service)
        statuses = [client.recv(1000).split()[1] for client in clients]
        yield Row(f"Serving: temporary files of {STALLED_UPLOADS} half-sent uploads", held, unit="MB")
        yield Row("Serving: those refused with 503", Share(statuses.count(b"503"), len(clients)))
        yield Row("Serving: those ended with 408", Share(statuses.count(b"408"), len(clients)))
        yield Row("Serving: temporary files after that", _temporary_megabytes(service), unit="MB")


def _temporary_megabytes(service: Service) -> float:
    total = 0
    for file in Path(f"/proc/{service.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):  # The service may have closed it meanwhile.
            status = file.stat()
            total += status.st_size if status.st_nlink == 0 else 0
    return total / 1e6
