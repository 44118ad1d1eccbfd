"""Routes address exactly the device that the request names, whatever characters the name contains."""

from urllib.parse import quote

import pytest

from tests.support.device_scans import make_device_scans
from tests.support.sites import KITCHEN_SIGNALS, SiteClient, assert_problem, assert_status

# Each name precedes those that incorrect splitting or repeated decoding would turn it into.
DEVICE_NAMES = [
    "x%252Flocation",
    "x%2Flocation",
    "x/location/location",
    "x/location",
    "x/history",
    "x/",
    "/x",
    "x/../y",
    "%2E%2E",
    "..",
    ".",
    "/",
    "100%",
    "Zoë/#1?+",
    "location",
    "x",
    "y",
]


def format_device_path(name):
    return "/devices/" + quote(name, safe="").replace(".", "%2E")


@pytest.fixture
def site(server):
    site = SiteClient.create(server, history_days=1)
    site.locate_batch([make_device_scans(KITCHEN_SIGNALS, device=name)[0] for name in DEVICE_NAMES])
    assert site.get_device_rooms().keys() == set(DEVICE_NAMES)
    return site


def test_location_and_history_return_named_device(site):
    for name in DEVICE_NAMES:
        path = format_device_path(name)
        assert assert_status(site.get(f"{path}/location"))["device"] == name
        assert [fix["device"] for fix in assert_status(site.get(f"{path}/history"))["fixes"]] == [name]


@pytest.mark.parametrize("suffix", ["/location", "/history"])
def test_encoded_slash_does_not_start_route_suffix(site, suffix):
    assert_problem(site.get(format_device_path(f"x{suffix}")), 405)


@pytest.mark.parametrize("bound_name", ["x", "x/location", "x%2Flocation", ".."])
def test_bound_key_reads_only_its_device(site, bound_name):
    bound_client = site.with_new_key("read", device=bound_name)
    for name in DEVICE_NAMES:
        for suffix in ("/location", "/history"):
            assert_status(
                bound_client.get(format_device_path(name) + suffix), 200 if name == bound_name else 403
            )


@pytest.mark.parametrize("name_location", ["path", "query"])
def test_erasure_removes_only_named_device(site, name_location):
    for index, name in enumerate(DEVICE_NAMES):
        for expected_status in (204, 404):
            response = (
                site.delete(format_device_path(name))
                if name_location == "path"
                else site.delete("/devices", device=name)
            )
            assert_status(response, expected_status)
            assert site.get_device_rooms().keys() == set(DEVICE_NAMES[index + 1 :])


def test_erasure_accepts_unencoded_slash_and_lowercase_escape(site):
    site.get_calibrated_fix(device="cart/7")
    assert "cart/7" in site.get_device_rooms()
    for path in ("cart/7", "x%2flocation", "location"):
        assert_status(site.delete(f"/devices/{path}"), 204)
    assert site.get_device_rooms().keys() == set(DEVICE_NAMES) - {"x/location", "location"}


def test_ambiguous_or_nameless_erasure_deletes_nothing(site):
    for path, status, expected_detail in (
        ("/devices/x/location", 422, "%2F"),
        ("/devices/x/history", 422, "%2F"),
        ("/devices/x/%6Cocation", 422, "%2F"),
        ("/devices/x%2Flocation/location", 422, "%2F"),
        ("/devices", 422, "device"),
        ("/devices?device=", 422, "device"),
        ("/devices?device=x&device=y", 422, "once"),
        ("/devices?device=x&room=attic", 422, "room"),
        ("/devices/x?device=y", 422, "device"),
        ("%2Fdevices%2Fx", 404, ""),
        # A browser resolves "devices/." and "devices/.." to these two.
        ("/devices/", 422, "device"),
        ("/", 404, ""),
    ):
        assert_problem(site.delete(path), status, expected_detail)
    assert site.get_device_rooms().keys() == set(DEVICE_NAMES)


def test_access_point_rule_addresses_named_access_point(site):
    names = sorted(["..", "a/b", "a%2fb", "a/signal-map"])
    paths = ["/access-point-rules/" + quote(name, safe="").replace(".", "%2E") for name in names]
    for path in paths:
        assert_status(site.put(path, {"excluded": True}))
    for index, path in enumerate(paths):
        rules = assert_status(site.get("/access-point-rules"))["rules"]
        assert [rule["bssid"] for rule in rules] == names[index:]
        assert_status(site.delete(path))
