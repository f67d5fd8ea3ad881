"""What the service counts, for Prometheus."""

import time

from prometheus_client import Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from whatwhere.server.service import Service


class Meter:
    """ASGI middleware that fills the service's registry. No label holds anything that a client chose."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        registry = service.registry
        self._requests = Counter("whatwhere_requests", "Answers.", ["operation", "status"], registry=registry)
        self._seconds = Histogram(
            "whatwhere_request_seconds", "From the headers to the answer.", ["operation"], registry=registry
        )
        objects = Gauge("whatwhere_objects", "In all catalogs.", registry=registry)
        objects.set_function(lambda: sum(map(len, service.catalogs.values())))
        queue = Gauge("whatwhere_queue", "Requests that upload, wait or run.", registry=registry)
        queue.set_function(lambda: service.workers.load)
        memory = Gauge("whatwhere_reserved_bytes", "The memory budget that is in use.", registry=registry)
        memory.set_function(lambda: service.memory.reserved)
        ProcessCollector(registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, send_noting_status)
        finally:
            operation = getattr(scope.get("route"), "name", None) or "other"
            self._requests.labels(operation, status).inc()
            self._seconds.labels(operation).observe(time.perf_counter() - start)
