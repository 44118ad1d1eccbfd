"""Partial and conditional writes of access point locations."""

import pytest

from tests.support.sites import ORIGIN, assert_problem, assert_status

PATH = "/access-point-locations"
HALL, DESK = {"bssid": "a", "x": 1, "y": 2, "floor": "G"}, {"bssid": "rx:desk/1", "room": "office"}


def list_locations(site, **query):
    return assert_status(site.get(PATH, **query))["access_points"]


def test_patch_and_delete_keep_other_locations(empty_site):
    assert_status(empty_site.put(PATH, {"access_points": [HALL, DESK]}))
    counts = assert_status(empty_site.patch(PATH, content="BSSID,x,y\nA,5,6\nB,7,8\n", floor="G"))
    assert [counts[name] for name in ("stored", "added", "changed", "removed")] == [2, 1, 1, 0]
    expected = [HALL | {"x": 5, "y": 6}, {"bssid": "b", "x": 7, "y": 8, "floor": "G"}]
    assert list_locations(empty_site) == [*expected, DESK]
    assert_status(empty_site.delete(f"{PATH}/RX:desk%2F1"))
    assert list_locations(empty_site) == expected
    assert_problem(empty_site.delete(f"{PATH}/c"), 404, "'c' has no location")


@pytest.mark.parametrize(("method", "suffix"), [("PUT", ""), ("PATCH", ""), ("DELETE", "/a")])
def test_write_with_outdated_etag_is_rejected(server, empty_site, method, suffix):
    def send_write(etag):
        body = None if suffix else {"access_points": [DESK]}
        url = empty_site.path + PATH + suffix
        return server.admin_client.request(method, url, json=body, headers={"If-Match": etag})

    outdated_etag = empty_site.get(PATH).headers["ETag"]
    assert_status(empty_site.put(PATH, {"access_points": [HALL]}))
    assert_problem(send_write(outdated_etag), 412, "has changed")
    assert list_locations(empty_site) == [HALL]
    assert_status(send_write(empty_site.get(PATH).headers["ETag"]))


def test_dry_run_counts_changes_and_stores_nothing(empty_site):
    revision = assert_status(empty_site.put(PATH, {"access_points": [HALL]}))["revision"]
    response = empty_site.put(PATH, {"access_points": [DESK]}, dry_run=True)
    assert response.json() == {"stored": 1, "added": 1, "changed": 0, "removed": 1, "revision": revision}
    assert response.headers["ETag"] == empty_site.get(PATH).headers["ETag"]
    assert list_locations(empty_site) == [HALL]


def test_degrees_are_listed_in_meters_on_request(empty_site):
    assert_status(empty_site.put("", {"origin": ORIGIN}))
    stored = {"bssid": "a", "latitude": 52.5001, "longitude": 13.4}
    assert_status(empty_site.put(PATH, {"access_points": [stored, DESK]}))
    assert list_locations(empty_site) == [stored, DESK]
    converted = {"bssid": "a", "x": 0, "y": pytest.approx(11.13, abs=0.01)}
    assert list_locations(empty_site, coordinates="metres") == [converted, DESK]
