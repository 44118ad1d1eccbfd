import asyncio
from contextlib import closing

import pytest

from radiomap.domain.errors import NotFound, Unavailable
from radiomap.domain.scans.scan import parse_survey_scan
from radiomap.services.maps import live_map
from radiomap.services.maps.cache import RadioMapCache
from radiomap.services.sites.sites import get_site
from radiomap.services.surveys.ingestion import store_scans
from tests.support.sites import make_scan_json


def add_scan_and_get_site(database):
    store_scans(database, "home", [parse_survey_scan(make_scan_json())], create=True)
    return get_site(database, "home")


def run_with_map_cache(database, check_cache):
    async def run_with_cache():
        with closing(RadioMapCache(database, 1e9)) as map_cache:
            await check_cache(map_cache)

    asyncio.run(run_with_cache())


def test_failed_calibration_blocks_only_calibrated_requests(database, monkeypatch):
    monkeypatch.setattr(live_map, "calibrate_survey", lambda survey: 1 / 0)

    async def check_cache(map_cache):
        site = add_scan_and_get_site(database)
        with pytest.raises(Unavailable, match="ZeroDivisionError"):
            await map_cache.wait_for_estimator(site, 1, calibrated=True)
        assert (await map_cache.wait_for_estimator(add_scan_and_get_site(database), 2)).revision == 2
        assert map_cache.get_loaded_map(site).error_message == "ZeroDivisionError"

    run_with_map_cache(database, check_cache)


def test_wait_for_estimator_times_out(database, monkeypatch):
    monkeypatch.setattr(live_map, "BUILD_TIMEOUT_S", 0.05)

    async def check_cache(map_cache):
        with pytest.raises(Unavailable, match="too long"):
            await map_cache.wait_for_estimator(add_scan_and_get_site(database), 2)

    run_with_map_cache(database, check_cache)


def test_wait_for_estimator_raises_not_found_when_site_is_deleted(database):
    async def check_cache(map_cache):
        asyncio.get_running_loop().call_soon(map_cache.sync_sites, {})
        with pytest.raises(NotFound):
            await map_cache.wait_for_estimator(add_scan_and_get_site(database), 2)

    run_with_map_cache(database, check_cache)
