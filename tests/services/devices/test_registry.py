"""Expiry and quotas of registered devices."""

import time

import pytest

from radiomap.domain.devices.device import DeviceFilter
from radiomap.domain.devices.registration import Registration
from radiomap.domain.errors import Conflict
from radiomap.domain.fix import Fix
from radiomap.services.devices import device_queries, registry, retention, state_writer
from radiomap.services.devices.feeds import DeviceFeed
from radiomap.services.devices.position_update import UpdateBatch
from radiomap.services.sites.sites import put_site
from tests.support.position_updates import make_update

TTL_S = 60


@pytest.fixture
def site(database):
    return put_site(database, "home", {})[0]


def make_batch(device, age_s=0):
    return UpdateBatch([make_update(Fix(room="hall"), device=device)], time.time() - age_s, "key")


def test_registered_device_becomes_absent_but_expires_only_once_unregistered(database, site):
    def expire_devices():
        retention.mark_inactive_devices_absent(database, site, TTL_S)
        retention.delete_expired_site_data(database, site, TTL_S)
        fixes = device_queries.list_last_fixes(database, site, TTL_S, DeviceFilter(), "", 10)
        return [(fix.device, fix.position.room, fix.present) for fix in fixes]

    writer = state_writer.DeviceStateWriter(database, TTL_S)
    writer.write_batches(site, [make_batch("phone", 100), make_batch("pump", 100)])
    for device in ("pump", "unseen"):
        registry.register_device(database, site, Registration(device))
    assert expire_devices() == [("pump", "hall", False), ("unseen", None, False)]
    assert [change.device for change in DeviceFeed(database, site, TTL_S).read_page(site)] == ["pump"]
    registry.unregister_device(database, site, "pump")
    assert expire_devices() == [("unseen", None, False)]


def test_registered_devices_count_toward_site_limit_and_not_key_quota(database, site, monkeypatch):
    monkeypatch.setattr(state_writer, "MAX_DEVICES_PER_KEY", 1)
    monkeypatch.setattr(registry, "MAX_REGISTRATIONS_PER_SITE", 2)
    writer = state_writer.DeviceStateWriter(database, TTL_S)
    assert writer.write_batches(site, [make_batch("a")]) == [None]
    for device in "ab":
        registry.register_device(database, site, Registration(device))
    errors = writer.write_batches(site, list(map(make_batch, "abcd")))
    assert [isinstance(error, Conflict) for error in errors] == [False, False, False, True]
    with pytest.raises(Conflict, match="limit is 2"):
        registry.register_device(database, site, Registration("c"))
