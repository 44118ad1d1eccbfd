import asyncio

import pytest

from radiomap.domain.errors import RateLimited, Unavailable
from radiomap.services.access import concurrency_limits
from radiomap.services.access.concurrency_limits import RequestBodyBudget, SiteWriteLimiter, WeightedSemaphore


def run_concurrently(*coroutines):
    async def gather_results():
        return await asyncio.gather(*coroutines, return_exceptions=True)

    return asyncio.run(gather_results())


def test_queue_is_bounded_and_served_round_robin():
    semaphore, order = WeightedSemaphore(10), []

    async def hold_semaphore(principal_id):
        async with semaphore.acquire(principal_id, 10):
            order.append(principal_id)
            await asyncio.sleep(0)

    results = run_concurrently(*(hold_semaphore("heavy") for _ in range(100)), hold_semaphore("light"))
    assert order.index("light") == 2
    assert order.count("heavy") == concurrency_limits.MAX_QUEUED_PER_PRINCIPAL + 1
    assert {type(result) for result in results} == {type(None), RateLimited}


def test_timed_out_wait_does_not_leak_capacity(monkeypatch):
    monkeypatch.setattr(concurrency_limits, "QUEUE_TIMEOUT_S", 0.05)
    semaphore = WeightedSemaphore(10)

    async def hold_semaphore(start_s, size, hold_s=0):
        await asyncio.sleep(start_s)
        async with semaphore.acquire("caller", size):
            await asyncio.sleep(hold_s)

    first, timed_out, last = run_concurrently(
        hold_semaphore(0, 6, 0.1), hold_semaphore(0, 6), hold_semaphore(0.3, 10)
    )
    assert (first, type(timed_out), last) == (None, Unavailable, None)


def test_received_bytes_are_bounded_per_principal_and_in_total():
    budget, max_bytes = RequestBodyBudget(), concurrency_limits.MAX_RECEIVED_BYTES_PER_PRINCIPAL
    budget.reserve_received_bytes("a", max_bytes)
    with pytest.raises(RateLimited):
        budget.reserve_received_bytes("a", 1)
    budget.reserve_received_bytes("b", max_bytes)
    with pytest.raises(Unavailable):
        budget.reserve_received_bytes("c", 1)
    budget.release_received_bytes("a", max_bytes)
    budget.reserve_received_bytes("c", 1)


def test_failed_write_fails_queued_writes_of_the_same_site_only():
    limiter, attempted_sites = SiteWriteLimiter(), []

    async def write_site(site):
        async with limiter.acquire_write_slot(site):
            attempted_sites.append(site)
            await asyncio.sleep(0.01)
            if site == "blocked":
                raise Unavailable("locked")

    results = run_concurrently(*(write_site(site) for site in ["blocked"] * 20 + ["healthy"] * 20))
    assert list(map(str, results)) == ["locked"] * 20 + ["None"] * 20
    assert attempted_sites.count("blocked") == concurrency_limits.MAX_WRITERS_PER_SITE
