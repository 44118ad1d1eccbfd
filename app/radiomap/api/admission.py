"""An authorized request's use of server resources: its body, its queue slots and its client's connection.

`read_body` receives the body, waits for a write slot and a processing slot, and then checks that the
principal and the site are still valid, because all of that can take minutes.
"""

import asyncio
import time
import zlib
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from itertools import takewhile
from tempfile import SpooledTemporaryFile

from fastapi import Request
from fastapi.requests import HTTPConnection
from starlette.requests import ClientDisconnect

from radiomap.domain.access import Key
from radiomap.domain.errors import Conflict, MalformedInput, TooLarge
from radiomap.domain.limits import MEGABYTE
from radiomap.domain.sites.site import Site, make_site_not_found_error
from radiomap.domain.validation import normalize_label
from radiomap.services.runtime import Runtime

ADMISSION_SCOPE_KEY = "radiomap.admission"
# A write whose body arrived within this time of the last cache refresh needs no second refresh.
_MAX_CACHE_AGE_S = 0.002
# A body up to this size is not queued: the server buffers as much for any connection.
_MAX_UNQUEUED_BODY_BYTES = 64 * 1024
# Once all open requests together have sent this much, further bodies are spooled to temporary files.
_MAX_IN_MEMORY_BYTES = 64 * MEGABYTE
# A gzip stream ends with ISIZE, its uncompressed size (RFC 1952).
_GZIP_ISIZE_BYTES = 4


class RequestAdmission:
    """The principal and site that a request was authorized for, and the resources that it holds."""

    __slots__ = (
        "_refreshed_at",
        "_site",
        "_slug",
        "_write_stack",
        "audited_site",
        "exit_stack",
        "previous_use_at",
        "principal",
        "runtime",
    )

    def __init__(
        self, runtime: Runtime, principal: Key, site_name: str | None, previous_use_at: float | None
    ) -> None:
        self.runtime = runtime
        self.principal = principal
        # When this process last saw the principal's key before this request.
        self.previous_use_at = previous_use_at
        # Holds a large body's share of the body budget. It must be closed before the response is sent,
        # so that a client that reads slowly does not block the queue.
        self.exit_stack: AsyncExitStack | None = None
        self._slug = site_name and normalize_label(site_name)
        # The site of the audit log entry. An endpoint whose path names no site may set it.
        self.audited_site = self._slug or principal.site
        self._site = self._get_cached_site()
        self._write_stack: AsyncExitStack | None = None
        self._refreshed_at = 0.0

    def _get_cached_site(self) -> Site | None:
        return self.runtime.metadata_cache.sites.get(self._slug) if self._slug else None

    @asynccontextmanager
    async def enter_write_scope(self) -> AsyncIterator[None]:
        """Enclose a request that changes stored data. Unlike a locate request, it may query the database."""
        await self.runtime.metadata_cache.try_refresh()
        self._site, self._refreshed_at = self._get_cached_site(), time.monotonic()
        async with AsyncExitStack() as self._write_stack:
            yield

    async def acquire_write_slot(self, request: Request | None) -> None:
        """In a write scope, wait for a write slot of the site, unless the client of `request` disconnects."""
        if self._write_stack and self._slug:
            async with cancel_on_disconnect(request) if request else nullcontext():
                await self._write_stack.enter_async_context(
                    self.runtime.site_write_limiter.acquire_write_slot(self._slug)
                )

    async def release_write_slot(self) -> None:
        """Release the slot early, so that the site's writes do not wait while this request calls out."""
        if self._write_stack:
            await self._write_stack.aclose()

    async def revalidate_access(self) -> None:
        """Raise if the principal was revoked or expired, or the site was deleted, since authorization."""
        cache = self.runtime.metadata_cache
        if self._write_stack and time.monotonic() - self._refreshed_at > _MAX_CACHE_AGE_S:
            await cache.try_refresh()
        cache.require_valid_key(self.principal)
        if self._site and not cache.has_site(self._site):
            if self._get_cached_site() is None:
                raise make_site_not_found_error(self._site.slug)
            raise Conflict(
                f"site: '{self._site.slug}' was deleted and recreated while this request was being received"
            )

    def open_exit_stack(self) -> AsyncExitStack:
        """Return `exit_stack`, which is created on first use because most requests need none."""
        self.exit_stack = self.exit_stack or AsyncExitStack()
        return self.exit_stack


def get_admission(connection: HTTPConnection) -> RequestAdmission:
    """Return what `authorize_request` stored for this request."""
    admission: RequestAdmission = connection.scope[ADMISSION_SCOPE_KEY]
    return admission


def get_header(connection: HTTPConnection, name: bytes) -> bytes | None:
    """Return the first header with the lower-case `name`, without building Starlette's `Headers`."""
    for header_name, value in connection.scope["headers"]:
        if header_name == name:
            return bytes(value)
    return None


async def read_body(request: Request, max_bytes: int) -> bytes:
    """Return the whole body, decompressed. `max_bytes` limits both its transmitted and decompressed size."""
    _validate_content_length(request, max_bytes)
    admission, is_gzip = get_admission(request), get_header(request, b"content-encoding") == b"gzip"
    body, has_more = await _receive_chunk(request)
    while has_more and len(body) <= _MAX_UNQUEUED_BODY_BYTES:
        chunk, has_more = await _receive_chunk(request)
        body += chunk
    if (
        has_more
        or len(body) > min(_MAX_UNQUEUED_BODY_BYTES, max_bytes)
        or (is_gzip and _get_gzip_size(body, max_bytes) > _MAX_UNQUEUED_BODY_BYTES)
    ):
        chunks = _iter_chunks(request, max_bytes, body, has_more)
        body = await _read_large_body(request, chunks, max_bytes, is_gzip)
    else:
        body = _decompress_gzip(body, max_bytes) if is_gzip and body else body
        await admission.acquire_write_slot(request)
    await admission.revalidate_access()
    return body


async def stream_body(request: Request, max_bytes: int) -> AsyncIterator[bytes]:
    """Yield the body's chunks. Store nothing until the iteration ends: access is revalidated only then."""
    _validate_content_length(request, max_bytes)
    async for chunk in _iter_chunks(request, max_bytes, *await _receive_chunk(request)):
        yield chunk
    admission = get_admission(request)
    await admission.acquire_write_slot(request)
    await admission.revalidate_access()


def _make_too_large_error(max_bytes: int) -> TooLarge:
    return TooLarge(f"the body is larger than this route's limit of {max_bytes // MEGABYTE} MB")


def _validate_content_length(request: Request, max_bytes: int) -> None:
    if int(get_header(request, b"content-length") or 0) > max_bytes:
        raise _make_too_large_error(max_bytes)


async def _receive_chunk(request: Request) -> tuple[bytes, bool]:
    """Return the next chunk of the body, and whether more follow."""
    message = await request.receive()
    if message["type"] != "http.request":
        raise ClientDisconnect
    return message.get("body", b""), message.get("more_body", False)


async def _iter_chunks(
    request: Request, max_bytes: int, chunk: bytes, has_more: bool
) -> AsyncIterator[bytes]:
    """Yield `chunk` and the chunks after it, charging them to the body budget until the response starts."""
    admission, received_bytes = get_admission(request), 0
    budget, principal_id = admission.runtime.body_budget, admission.principal.principal_id
    admission.open_exit_stack().callback(lambda: budget.release_received_bytes(principal_id, received_bytes))
    while True:
        if received_bytes + len(chunk) > max_bytes:
            raise _make_too_large_error(max_bytes)
        budget.reserve_received_bytes(principal_id, len(chunk))
        received_bytes += len(chunk)
        yield chunk
        if not has_more:
            return
        chunk, has_more = await _receive_chunk(request)


async def _read_large_body(
    request: Request, chunks: AsyncIterator[bytes], max_bytes: int, is_gzip: bool
) -> bytes:
    """Spool `chunks`, and only then acquire slots, so that a slow upload blocks no other request."""
    admission = get_admission(request)
    budget = admission.runtime.body_budget
    with SpooledTemporaryFile() as file:
        async for chunk in chunks:
            if budget.received_bytes > _MAX_IN_MEMORY_BYTES:
                file.rollover()
            file.write(chunk)
        size_bytes = file.tell()
        if is_gzip:
            file.seek(max(size_bytes - _GZIP_ISIZE_BYTES, 0))
            size_bytes = max(size_bytes, _get_gzip_size(file.read(), max_bytes))
        await admission.acquire_write_slot(request)
        async with cancel_on_disconnect(request):
            await admission.open_exit_stack().enter_async_context(
                budget.acquire_processing_slot(admission.principal.principal_id, size_bytes)
            )
        file.seek(0)
        if is_gzip:
            return await asyncio.to_thread(lambda: _decompress_gzip(file.read(), max_bytes))
        return file.read()


def _get_gzip_size(compressed: bytes, max_bytes: int) -> int:
    """Return the uncompressed size that the gzip trailer declares, capped at `max_bytes`."""
    return min(int.from_bytes(compressed[-_GZIP_ISIZE_BYTES:], "little"), max_bytes)


def _decompress_gzip(compressed: bytes, max_bytes: int) -> bytes:
    """Decompress no more than the declared size, which is what the body budget was charged for."""
    decompressor = zlib.decompressobj(wbits=31)
    try:
        body = decompressor.decompress(compressed, _get_gzip_size(compressed, max_bytes) + 1)
    except zlib.error:
        raise MalformedInput("the body is not valid gzip") from None
    if len(body) > max_bytes:
        raise _make_too_large_error(max_bytes)
    if not decompressor.eof or decompressor.unused_data:
        raise MalformedInput("the body is not exactly one complete gzip stream")
    return body


async def _wait_for_disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


@asynccontextmanager
async def cancel_on_disconnect(request: Request) -> AsyncIterator[None]:
    """Cancel the enclosed work with `ClientDisconnect` if the client disconnects. Read the body first."""

    async def expire_on_disconnect(timeout: asyncio.Timeout) -> None:
        await _wait_for_disconnect(request)
        timeout.reschedule(0)

    try:
        async with asyncio.timeout(None) as timeout:
            watcher = asyncio.create_task(expire_on_disconnect(timeout))
            try:
                yield
            finally:
                watcher.cancel()
    except TimeoutError:
        if timeout.expired():
            raise ClientDisconnect from None
        raise


async def collect_in_thread[T](request: Request, items: Iterable[T]) -> list[T]:
    """Run `list(items)` in a thread, which stops early if the client disconnects. Read the body first."""
    # Cancellation would leave the thread running, using memory that the body budget no longer counts.
    disconnect = asyncio.create_task(_wait_for_disconnect(request))
    try:
        collected: list[T] = await asyncio.to_thread(list, takewhile(lambda _: not disconnect.done(), items))
        if disconnect.done():
            raise ClientDisconnect
        return collected
    finally:
        disconnect.cancel()
