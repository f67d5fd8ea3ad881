"""What the routes work with."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, TypeAlias

from fastapi import Depends, Request, UploadFile
from prometheus_client import CollectorRegistry

from whatwhere.catalog.catalog import Catalog
from whatwhere.errors import CatalogError, ImageError
from whatwhere.image.batch import Parcel
from whatwhere.image.io.decoding import Decoder
from whatwhere.server.answers import Refusal
from whatwhere.server.settings import Settings
from whatwhere.server.workers import Workers


class Service:
    """One served catalog. One in memory is read-only, since an acknowledged change must last."""

    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self.catalog, self.settings = catalog, settings
        self.read_only = settings.read_only or catalog.path is None
        self.workers, self.registry = Workers(settings.queue), CollectorRegistry()

    @contextmanager
    def picture(self, upload: UploadFile) -> Iterator[bytes]:
        """An upload's bytes, for a block whose faults with them are the client's. Its name is only text."""
        name, content, limit = upload.filename or "image", upload.file.read(), self.settings.max_pixels
        try:
            with Parcel(name, content).opened():
                with Decoder(content) as header:
                    width, height = header.size
                if width * height > limit:
                    cause = f"{name}: {width:,} x {height:,} is over the limit of {limit:,} pixels"
                    raise Refusal(413, cause, image=name)
                yield content
        except ImageError as error:
            raise Refusal(422, str(error), image=name) from None

    @contextmanager
    def about(self, label: str) -> Iterator[Catalog]:
        """The catalog, for a block that needs this object."""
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
