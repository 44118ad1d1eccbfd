"""Per-process rate limits for keys and tokens."""

import math
import time
from collections.abc import Callable

from radiomap.domain.access import Key, Token
from radiomap.domain.errors import RateLimited
from radiomap.domain.limits import MAX_BATCH_SCANS

# One token, or all tokens for one device, get at most the key's rate divided by this.
TOKEN_RATE_DIVISOR = 10
# Empty buckets are evicted only once there are at least this many buckets.
_MIN_EVICTION_BUCKET_COUNT = 1024


class RateLimitExceeded(RateLimited):
    """Carries the value of the `Retry-After` header."""

    def __init__(self, message: str, wait_s: float) -> None:
        super().__init__(message)
        self.retry_after_s = math.ceil(wait_s)


class _Bucket:
    """A leaky bucket: requests and scans fill it, and each level drains at `rate` per second.

    The request capacity is `rate`, and the scan capacity is `rate + MAX_BATCH_SCANS`. A single request is
    never rejected for the scan level, so a batch does not lock out other clients of the same key.
    """

    __slots__ = ("drained_at", "principal_type", "rate", "request_level", "scan_level")

    def __init__(self, principal_type: str, rate: int, now: float) -> None:
        self.principal_type, self.rate, self.drained_at = principal_type, rate, now
        self.request_level = self.scan_level = 0.0

    def drain(self, now: float) -> None:
        drained = (now - self.drained_at) * self.rate
        self.drained_at = now
        self.request_level = self.request_level - drained if self.request_level > drained else 0.0
        self.scan_level = self.scan_level - drained if self.scan_level > drained else 0.0

    def make_limit_error(self, excess: float, unit: str) -> RateLimitExceeded:
        return RateLimitExceeded(
            f"this {self.principal_type} is limited to {self.rate} {unit}", excess / self.rate
        )


class RateLimiter:
    """Applies each key's `rate_limit`, or else `default_rate`, in requests per second. 0 is unlimited."""

    def __init__(self, default_rate: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._default_rate = default_rate
        self._clock = clock
        self._buckets: dict[str, _Bucket] = {}
        self._eviction_threshold = _MIN_EVICTION_BUCKET_COUNT

    def admit_request(self, key: Key) -> None:
        """Charge one request, or raise. A rejected one is not charged, so a flood affects only its sender."""
        buckets = self._get_buckets(key)
        for bucket in buckets:
            if (excess := bucket.request_level + 1 - bucket.rate) > 0:
                raise bucket.make_limit_error(excess, "requests per second")
        for bucket in buckets:
            bucket.request_level += 1
            bucket.scan_level += 1

    def admit_batch(self, key: Key, scan_count: int) -> None:
        """Charge the scans of a batch, less the one that `admit_request` charged, or raise."""
        buckets, extra_scan_count = self._get_buckets(key), max(scan_count - 1, 0)
        for bucket in buckets:
            if (
                extra_scan_count
                and (excess := bucket.scan_level + extra_scan_count - bucket.rate - MAX_BATCH_SCANS) > 0
            ):
                raise bucket.make_limit_error(excess, "scans per second, and each scan of a batch counts")
        for bucket in buckets:
            bucket.scan_level += extra_scan_count

    def _get_buckets(self, key: Key) -> tuple[_Bucket, ...]:
        rate = self._default_rate if key.rate_limit is None else key.rate_limit
        if not rate:
            return ()
        now = self._clock()
        if len(self._buckets) >= self._eviction_threshold:
            self._evict_empty_buckets(now)
        if not isinstance(key, Token):
            is_exempt = key.rate_limit is None and "admin" in key.scopes
            return () if is_exempt else (self._get_drained_bucket(key.id, "key", rate, now),)
        token_bucket = self._get_drained_bucket(
            key.principal_id, "token", max(rate // TOKEN_RATE_DIVISOR, 1), now
        )
        is_exempt = key.rate_limit is None and key.is_admin_issued
        return (
            (token_bucket,)
            if is_exempt
            else (token_bucket, self._get_drained_bucket(key.id, "key", rate, now))
        )

    def _get_drained_bucket(self, bucket_id: str, principal_type: str, rate: int, now: float) -> _Bucket:
        bucket = self._buckets.get(bucket_id)
        if bucket is None:
            bucket = self._buckets[bucket_id] = _Bucket(principal_type, rate, now)
        bucket.drain(now)
        return bucket

    def _evict_empty_buckets(self, now: float) -> None:
        for bucket in self._buckets.values():
            bucket.drain(now)
        self._buckets = {
            bucket_id: bucket for bucket_id, bucket in self._buckets.items() if bucket.scan_level
        }
        self._eviction_threshold = max(2 * len(self._buckets), _MIN_EVICTION_BUCKET_COUNT)
