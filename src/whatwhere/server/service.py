"""The state that all routes share: the catalog, the worker threads and the memory budget."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, TypeAlias

from fastapi import Depends, Request, UploadFile
from prometheus_client import CollectorRegistry

from whatwhere.catalog.catalog import Catalog
from whatwhere.errors import CatalogError, ImageError
from whatwhere.image.batch import SerialisedImage
from whatwhere.image.io.decoding import Decoder
from whatwhere.server.answers import Refusal
from whatwhere.server.memory import MemoryBudget, estimate_memory
from whatwhere.server.settings import DEFAULT_MEMORY_PER_THREAD, MIN_DEFAULT_MEMORY, Settings
from whatwhere.server.workers import Workers
from whatwhere.simd.threads import thread_count


class Service:
    """One served catalog. An in-memory catalog is read-only, because its changes would not be durable."""

    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self.catalog, self.settings = catalog, settings
        self.read_only = settings.read_only or catalog.path is None
        self.workers, self.registry = Workers(settings.queue), CollectorRegistry()
        default_memory = max(MIN_DEFAULT_MEMORY, DEFAULT_MEMORY_PER_THREAD * thread_count())
        self.memory = MemoryBudget(settings.max_memory or default_memory)

    @contextmanager
    def picture(self, upload: UploadFile) -> Iterator[bytes]:
        """Yield an upload's bytes once there is memory to decode them, and turn `ImageError` into 422.

        The file name serves only in messages. It is never opened as a path.
        """
        name, content = upload.filename or "image", upload.file.read()
        try:
            with (
                SerialisedImage(name, content).opened(),
                self.memory.reserve(self._memory_for(name, content)),
            ):
                yield content
        except ImageError as error:
            raise Refusal(422, str(error), image=name) from None

    def _memory_for(self, name: str, content: bytes) -> int:
        """Estimate a picture's bytes of memory from its header, or refuse it if it is over a limit."""
        with Decoder(content) as header:
            (width, height), file_format = header.size, header.format
        needed = estimate_memory(file_format, width * height, len(content), self.catalog.is_neural)
        if width * height > self.settings.max_pixels:
            cause = f"is over the limit of {self.settings.max_pixels:,} pixels"
        elif needed > self.memory.total:
            limit = self.memory.total / 1e6
            cause = (
                f"in {file_format} needs {needed / 1e6:,.0f} MB of memory, over the limit of {limit:,.0f} MB"
            )
        else:
            return needed
        raise Refusal(413, f"{name}: {width:,} x {height:,} {cause}", image=name)

    @contextmanager
    def about(self, label: str) -> Iterator[Catalog]:
        """Yield the catalog, and turn an error into 404 if the cause is that no object has this label."""
        try:
            yield self.catalog
        except CatalogError:
            if label in self.catalog:
                raise
            raise Refusal(404, f"no object has the label {label!r}") from None


async def _service(request: Request) -> Service:
    return request.app.state.service


Served: TypeAlias = Annotated[Service, Depends(_service)]


async def _writable_service(service: Served) -> Service:
    if service.read_only:
        raise Refusal(403, "this service is read-only")
    return service


Writable: TypeAlias = Annotated[Service, Depends(_writable_service)]
