"""The state that all routes share: what is served, the worker threads and the memory budget."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, TypeAlias

from fastapi import UploadFile
from prometheus_client import CollectorRegistry

from whatwhere.catalog.catalog import Catalog
from whatwhere.errors import ArgumentError, CatalogError, ImageError
from whatwhere.image import name_of
from whatwhere.image.io.decoding import Decoder
from whatwhere.server.answers import Refusal
from whatwhere.server.memory import Job, MemoryBudget, estimate_memory
from whatwhere.server.settings import DEFAULT_MEMORY_PER_THREAD, MIN_DEFAULT_MEMORY, Settings
from whatwhere.server.undo import UndoLog
from whatwhere.server.workers import Workers
from whatwhere.simd.threads import on_one_thread, thread_count

if TYPE_CHECKING:
    from whatwhere import BlockClassifier, Classifier, Detector, PixelClassifier
    from whatwhere.detectors.opencv_cascades import CascadeDetector

AnyClassifier: TypeAlias = "Classifier | PixelClassifier | BlockClassifier"
AnyDetector: TypeAlias = "Detector | CascadeDetector"
Servable: TypeAlias = "Catalog | AnyClassifier | AnyDetector"


class Service:
    """Catalogs and models by their names, which share one queue and one memory budget."""

    def __init__(self, served: Mapping[str, Servable], settings: Settings) -> None:
        self.settings = settings
        self.catalogs: dict[str, Catalog] = {}
        self.classifiers: dict[str, AnyClassifier] = {}
        self.detectors: dict[str, AnyDetector] = {}
        for name, each in served.items():
            self._register(name, each)
        self.workers, self.registry, self.removals = Workers(settings.queue), CollectorRegistry(), UndoLog()
        default_memory = max(MIN_DEFAULT_MEMORY, DEFAULT_MEMORY_PER_THREAD * thread_count())
        self.memory = MemoryBudget(settings.max_memory or default_memory)

    def is_read_only(self, catalog: Catalog) -> bool:
        """An in-memory catalog is read-only, because its changes would not be durable."""
        return self.settings.read_only or catalog.path is None

    @contextmanager
    def picture(self, upload: UploadFile, job: Job) -> Iterator[bytes]:
        """Yield an upload's bytes once there is memory for the job, and refuse it for the errors that it
        causes.

        The file name serves only in messages. It is never opened as a path.
        """
        name, content = upload.filename or "image", upload.file.read()
        try:
            with self.memory.reserve(self.memory_for(name, content, job)):
                yield content
        except (ImageError, ArgumentError, CatalogError) as error:
            cause = str(error).removeprefix(f"{name_of(content)}: ")
            if cause == str(error) and not isinstance(error, ImageError):
                raise
            raise Refusal(
                409 if isinstance(error, CatalogError) else 422, f"{name}: {cause}", image=name
            ) from None

    def memory_for(self, name: str, content: bytes, job: Job) -> int:
        """Estimate a picture's bytes of memory from its header, or refuse it if it is over a limit."""
        with Decoder(content) as header:
            (width, height), file_format = header.size, header.format
        size = f"{name}: {width:,} x {height:,}"
        if width * height > self.settings.max_pixels:
            raise Refusal(413, f"{size} is over the limit of {self.settings.max_pixels:,} pixels", image=name)
        needed = estimate_memory(file_format, width * height, len(content), job)
        self.check_memory(needed, f"{size} in {file_format}", name)
        return needed

    def check_memory(self, needed: int, subject: str, image: str | None = None) -> None:
        """Refuse what would not fit the budget even alone."""
        if needed > self.memory.total:
            limit = f"over the limit of {self.memory.total / 1e6:,.0f} MB"
            raise Refusal(413, f"{subject} needs {needed / 1e6:,.0f} MB of memory, {limit}", image=image)

    @contextmanager
    def memory_for_each(self, needs: Iterable[int], shared: int = 0) -> Iterator[None]:
        """Reserve for a block that gives each thread one picture at a time, or else keep it to one thread.

        It is reserved at once: the pool's threads must never wait for memory whose holder waits for them.
        """
        largest = sorted(needs, reverse=True)[: thread_count()]
        fits = shared + sum(largest) <= self.memory.total
        needed = min(shared + sum(largest if fits else largest[:1]), self.memory.total)
        with self.memory.reserve(needed), nullcontext() if fits else on_one_thread():
            yield

    def _register(self, name: str, served: Servable) -> None:
        import whatwhere as ww

        if isinstance(served, Catalog):
            self.catalogs[name] = served
        elif hasattr(served, "detect"):
            self.detectors[name] = served  # type: ignore[assignment]
        elif isinstance(served, ww.Classifier | ww.PixelClassifier | ww.BlockClassifier):
            self.classifiers[name] = served
        else:
            raise ArgumentError(f"{name}: give a Catalog, or a model from `whatwhere.load`, not {served!r}")


def job_of(catalog: Catalog) -> Job:
    """What a catalog does with a picture, for the estimate of its memory."""
    return "neural search" if catalog.is_neural else "search"
