import gzip
import json

import googlemaps
import pytest

from tests.support.server import ADMIN_KEY
from tests.support.sites import (
    HOME_SURVEY,
    KITCHEN_SIGNALS,
    ORIGIN,
    SiteClient,
    assert_status,
    make_scan_json,
)


def make_wifi_access_points(signals):
    return [{"macAddress": name.upper(), "signalStrength": rssi} for name, rssi in signals.items()]


def post_geolocate(server, key, signals=KITCHEN_SIGNALS, **request):
    request = request or {"json": {"wifiAccessPoints": make_wifi_access_points(signals), "considerIp": False}}
    return server.admin_client.post("/v1/geolocate", params={"key": key}, **request)


def get_error_reason(response, status):
    error = assert_status(response, status)["error"]
    assert error["code"] == status
    return error["errors"][0]["domain"], error["errors"][0]["reason"]


def create_site_at(server, latitude):
    """Create a site at `latitude` with unique access points. Returns the site and a scan of them."""
    site = SiteClient.create(server, (), origin=ORIGIN | {"latitude": latitude})
    signals = {f"06{site.name[-8:]}0{number}": -50 - number for number in range(4)}
    site.store_scans(make_scan_json(signals) | {"location": {"x": 0, "y": 0}})
    return site, signals


def test_site_is_selected_by_access_points_among_sites_visible_to_key(server):
    (north, north_signals), (south, south_signals) = create_site_at(server, 60), create_site_at(server, -30)
    key = server.create_key("locate")
    assert assert_status(post_geolocate(server, key, north_signals))["location"] == {"lat": 60, "lng": 13.4}
    assert assert_status(post_geolocate(server, key, south_signals))["location"] == {"lat": -30, "lng": 13.4}
    assert get_error_reason(
        post_geolocate(server, server.create_key("locate", site=north.name), south_signals), 404
    )
    assert_status(south.delete(), 204)
    assert_status(north.put(json={"origin": None}))
    for signals in (north_signals, south_signals):
        assert get_error_reason(post_geolocate(server, key, signals), 404) == ("geolocation", "notFound")


def test_gzipped_body_without_content_type_returns_95_percent_radius(server):
    site = SiteClient.create(server, HOME_SURVEY, origin=ORIGIN)
    fix, body = (
        site.get_calibrated_fix(),
        gzip.compress(json.dumps({"wifiAccessPoints": make_wifi_access_points(KITCHEN_SIGNALS)}).encode()),
    )
    key = server.create_key("locate", site=site.name)
    result = assert_status(post_geolocate(server, key, content=body, headers={"Content-Encoding": "gzip"}))
    assert result["location"] == {"lat": fix["latitude"], "lng": fix["longitude"]}
    assert result["accuracy"] == fix["accuracy95_m"]


def test_errors_use_geolocation_api_format(server):
    for key in ("", "unknown", "AIza", server.create_key("read")):
        assert get_error_reason(post_geolocate(server, key), 400) == ("usageLimits", "keyInvalid")
    for body in (b"", b"{}", b'{"wifiAccessPoints": [{"macAddress": "no address"}, {}]}'):
        assert get_error_reason(post_geolocate(server, ADMIN_KEY, content=body), 404) == (
            "geolocation",
            "notFound",
        )
    for body in (b"{", b"[]", b'{"wifiAccessPoints": [{"signalStrength": NaN}]}'):
        assert get_error_reason(post_geolocate(server, ADMIN_KEY, content=body), 400) == (
            "global",
            "parseError",
        )


def test_googlemaps_client_is_compatible(server, monkeypatch):
    monkeypatch.setattr(googlemaps.geolocation, "_GEOLOCATION_BASE_URL", server.url)
    _, signals = create_site_at(server, 10)
    client = googlemaps.Client(f"AIza{server.create_key('locate')}", base_url=server.url)
    client.session.trust_env = False
    assert client.geolocate(wifi_access_points=make_wifi_access_points(signals))["location"] == {
        "lat": 10,
        "lng": 13.4,
    }
    client.key = "unknown"
    with pytest.raises(googlemaps.exceptions.ApiError, match="keyInvalid"):
        client.geolocate(wifi_access_points=make_wifi_access_points(signals))


def test_bluetooth_beacons_select_the_site_and_unknown_ones_do_not_prevent_a_fix(server):
    site = SiteClient.create(server, (), origin=ORIGIN | {"latitude": 20})
    beacons = {f"c6{site.name[-8:]}0{number}": -50 - number for number in range(4)}
    signals = {f"ble:{address}": rssi for address, rssi in beacons.items()}
    site.store_scans(make_scan_json(signals) | {"location": {"x": 0, "y": 0}})
    key, body = server.create_key("locate"), {"bluetoothBeacons": make_wifi_access_points(beacons)}
    assert assert_status(post_geolocate(server, key, json=body))["site"] == site.name

    wifi_site, wifi_signals = create_site_at(server, 30)
    unknown_beacons = {f"d600000000{number:02}": -35 - number for number in range(40)}
    body = {
        "wifiAccessPoints": make_wifi_access_points(wifi_signals),
        "bluetoothBeacons": make_wifi_access_points(unknown_beacons),
    }
    assert assert_status(post_geolocate(server, key, json=body))["site"] == wifi_site.name
