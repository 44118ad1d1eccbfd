from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomap.domain.access import Key, TokenFields, issue_token
from radiomap.domain.errors import RateLimited
from radiomap.domain.limits import MAX_BATCH_SCANS
from radiomap.services.access.rate_limit import RateLimiter


class FakeClock:
    now = 1000.0

    def __call__(self):
        return self.now


def make_key(scope="locate", rate_limit=None):
    return Key("id", "name", (scope,), rate_limit=rate_limit)


def make_token(issuer, device=None):
    return issue_token(issuer, TokenFields(scopes=["locate"], expires_in=60, device=device), 0)


def count_admitted_requests(limiter, principal, attempt_count):
    count = 0
    for _ in range(attempt_count):
        with suppress(RateLimited):
            limiter.admit_request(principal)
            count += 1
    return count


@pytest.mark.parametrize(
    ("scope", "key_limit", "expected"),
    [("locate", None, 3), ("locate", 5, 5), ("locate", 0, 10), ("admin", None, 10), ("admin", 2, 2)],
)
def test_default_rate_exempts_admin_keys_and_is_overridden_per_key(scope, key_limit, expected):
    assert count_admitted_requests(RateLimiter(3, FakeClock()), make_key(scope, key_limit), 10) == expected


def test_largest_batch_is_admitted_once_without_blocking_single_requests():
    clock = FakeClock()
    limiter, key = RateLimiter(100, clock), make_key()
    limiter.admit_request(key)
    limiter.admit_batch(key, MAX_BATCH_SCANS)
    assert count_admitted_requests(limiter, key, 200) == 99
    with pytest.raises(RateLimited, match="scans") as rejection:
        limiter.admit_batch(key, 1001)
    assert rejection.value.retry_after_s == 10
    clock.now += 10
    limiter.admit_batch(key, 1001)


def test_tokens_get_a_tenth_per_device_and_share_the_key_rate():
    limiter, backend_key = RateLimiter(100, FakeClock()), make_key()
    assert [
        count_admitted_requests(limiter, make_token(backend_key, name), 500) for name in ("Greedy", "greedy")
    ] == [10, 0]
    assert [count_admitted_requests(limiter, make_token(backend_key), 500) for _ in range(10)] == [10] * 9 + [
        0
    ]
    assert count_admitted_requests(limiter, backend_key, 1) == 0


def test_admin_tokens_are_limited_individually():
    limiter = RateLimiter(100, FakeClock())
    assert {count_admitted_requests(limiter, make_token(make_key("admin")), 20) for _ in range(20)} == {10}


def test_eviction_retains_non_empty_buckets():
    clock = FakeClock()
    limiter, busy_key = RateLimiter(10, clock), make_key()
    limiter.admit_batch(busy_key, MAX_BATCH_SCANS)
    for _ in range(3000):
        clock.now += 0.01
        limiter.admit_request(make_token(make_key("admin")))
    with pytest.raises(RateLimited):
        limiter.admit_batch(busy_key, 1000)


@given(st.lists(st.tuples(st.floats(0, 2), st.integers(1, MAX_BATCH_SCANS)), max_size=30))
def test_admitted_scans_never_exceed_rate_plus_burst_capacity(requests):
    clock = FakeClock()
    limiter, started_at, scan_count = RateLimiter(2000, clock), clock.now, 0
    for delay_s, size in requests:
        clock.now += delay_s
        with suppress(RateLimited):
            limiter.admit_request(make_key())
            limiter.admit_batch(make_key(), size)
            scan_count += size
    assert scan_count <= MAX_BATCH_SCANS + 2000 * (1 + clock.now - started_at) + len(requests)
