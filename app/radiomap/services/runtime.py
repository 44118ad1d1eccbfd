"""The composition root of a serving process: it creates the services and runs their background tasks."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Concatenate

from radiomap.domain.errors import Unavailable
from radiomap.domain.limits import MEGABYTE
from radiomap.services.access import audit_log, key_usage
from radiomap.services.access.concurrency_limits import RequestBodyBudget, SiteWriteLimiter
from radiomap.services.access.metadata_cache import MetadataCache
from radiomap.services.access.rate_limit import RateLimiter
from radiomap.services.background import log_failure, run_periodically
from radiomap.services.delivery import DeliveryService
from radiomap.services.devices import retention
from radiomap.services.devices.captures import CaptureRecorder
from radiomap.services.devices.feeds import LocalPubSub, StreamManager
from radiomap.services.devices.stored_updates import apply_stored_updates
from radiomap.services.devices.write_queue import UpdateWriteQueue
from radiomap.services.maps import signal_counts
from radiomap.services.maps.cache import RadioMapCache
from radiomap.services.maps.locating import Locator
from radiomap.services.maps.reports import SiteReportService
from radiomap.services.maps.site_finder import SiteFinder
from radiomap.services.notifier import ChangeNotifier
from radiomap.services.receivers.espresense import EspresenseSubscriber
from radiomap.services.receivers.worker import SightingWorker
from radiomap.services.settings import Settings
from radiomap.services.warm_up import EstimatorWarmUp
from radiomap.storage.database import Database
from radiomap.storage.migrate import migrate_database

FAILURE_LOG_INTERVAL_S = 60.0
_SHUTDOWN_FLUSH_TIMEOUT_S = 2.0


class Runtime:
    """The services of one process. They are usable inside `lifespan`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.database_url)
        self.notifier = ChangeNotifier(settings.database_url, self.database)
        self.metadata_cache = MetadataCache(settings, self.notifier)
        self.warm_up = EstimatorWarmUp(lambda: self.is_stopping)
        self.map_cache = RadioMapCache(self.database, settings.map_memory_mb * MEGABYTE, self.warm_up)
        self.notifier.add_listener(lambda: self.map_cache.sync_sites(self.metadata_cache.sites))
        self.write_queue = UpdateWriteQueue(
            self.database, self.notifier, self.metadata_cache, settings.fix_ttl_s
        )
        self.stream_manager = StreamManager(self.notifier, self.metadata_cache, lambda: self.is_stopping)
        self.pubsub = LocalPubSub()
        self.delivery = DeliveryService(settings, self.database, self.notifier, self.metadata_cache)
        self._device_maintenance = retention.DeviceMaintenance(
            self.database, self.notifier, self.metadata_cache, self.write_queue, settings.fix_ttl_s
        )
        self.signal_count_buffer = signal_counts.SignalCountBuffer(self.database)
        capture_recorder = CaptureRecorder(self.database, self.metadata_cache)
        self.locator = Locator(
            self.metadata_cache, self.map_cache, self.write_queue, capture_recorder, self.signal_count_buffer
        )
        self._sighting_worker = SightingWorker(
            self.database, self.notifier, self.metadata_cache, self.map_cache, self.locator
        )
        self.site_finder = SiteFinder(self.database, self.metadata_cache)
        self.report_service = SiteReportService(self.database, self.map_cache, self.signal_count_buffer)
        self.rate_limiter = RateLimiter(settings.rate_limit)
        self.audit_log = audit_log.AuditLog(self.database, settings.audit_days)
        self.key_usage = key_usage.KeyUsageTracker(self.database)
        self.body_budget = RequestBodyBudget()
        self.site_write_limiter = SiteWriteLimiter()
        self.is_stopping = False
        self._next_failure_log_at = 0.0

    async def run_read[**P, T](
        self, use_case: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Return `use_case(database, *args, **kwargs)`, called in a worker thread."""
        return await asyncio.to_thread(partial(use_case, self.database, *args, **kwargs))

    async def run_write[**P, T](
        self, use_case: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `use_case` like `run_read`, then poll, so that this process's caches reflect the write."""
        try:
            result = await self.run_read(use_case, *args, **kwargs)
        except Unavailable as error:
            # A full disk fails only writes, so the poll does not detect and log it.
            if time.monotonic() >= self._next_failure_log_at:
                self._next_failure_log_at = time.monotonic() + FAILURE_LOG_INTERVAL_S
                log_failure("a write", error)
            raise
        with suppress(Unavailable):
            await self.notifier.refresh()
        return result

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        """Migrate, warm up the estimator and run the background tasks. On exit, flush buffers and close."""
        await asyncio.to_thread(migrate_database, self.database)
        await asyncio.to_thread(apply_stored_updates, self.database, self.settings.fix_ttl_s)
        async with self.warm_up.run_in_background(), self._run_services():
            yield

    @asynccontextmanager
    async def _run_services(self) -> AsyncIterator[None]:
        await self.notifier.refresh()
        self.write_queue.accepting_since = math.inf
        expiry_interval_s = min(retention.EXPIRY_INTERVAL_S, self.settings.fix_ttl_s)
        timers = [
            ("checking presence", self._device_maintenance.check_presence, retention.PRESENCE_INTERVAL_S),
            ("storing signal counts", self.signal_count_buffer.flush_if_due, signal_counts.FLUSH_INTERVAL_S),
            ("storing the last use of keys", self.key_usage.flush, key_usage.FLUSH_INTERVAL_S),
            ("retrying the audit log", self.audit_log.flush, audit_log.RETRY_INTERVAL_S),
            ("purging sites", self._device_maintenance.purge_deleted_sites, retention.PURGE_INTERVAL_S),
            ("deleting expired data", self._delete_expired_data, expiry_interval_s),
        ]
        tasks = [
            asyncio.create_task(self._start_presence_timeouts()),
            asyncio.create_task(self.notifier.run()),
            asyncio.create_task(self.delivery.run()),
            asyncio.create_task(self._sighting_worker.run()),
            *(asyncio.create_task(run_periodically(*timer)) for timer in timers),
        ]
        if url := self.settings.mqtt_url:
            subscriber = EspresenseSubscriber(url.get_secret_value(), self.database, self.metadata_cache)
            tasks.append(asyncio.create_task(subscriber.run()))
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self.write_queue.close()
            with suppress(Unavailable):
                await self.signal_count_buffer.flush()
            await self.audit_log.flush(_SHUTDOWN_FLUSH_TIMEOUT_S)
            with suppress(Unavailable, TimeoutError):
                await asyncio.wait_for(self.key_usage.flush(0), _SHUTDOWN_FLUSH_TIMEOUT_S)
            # Aborts hung queries first, because the calls below join the threads that run them.
            self.database.set_outage("the server is shutting down")
            self.report_service.close()
            self.map_cache.close()
            self.notifier.close()
            self.database.close()

    async def _start_presence_timeouts(self) -> None:
        """Updates wait for the warm-up, so its duration must not count toward `away_after_s`."""
        await self.warm_up.wait_until_ready()
        self.write_queue.accepting_since = time.time()

    async def _delete_expired_data(self) -> None:
        await self._device_maintenance.delete_expired_data()
        await asyncio.to_thread(self.signal_count_buffer.delete_expired_counts)
        await asyncio.to_thread(self.audit_log.delete_expired_entries)
