import pytest

from tests.support.sites import (
    HOME_SURVEY,
    KITCHEN_SIGNALS,
    ORIGIN,
    SiteClient,
    assert_problem,
    assert_status,
    make_scan_json,
)


def make_geographic_scan(latitude, longitude):
    return {"location": {"latitude": latitude, "longitude": longitude}, "signals": KITCHEN_SIGNALS}


def test_put_creates_site_and_preserves_omitted_fields(empty_site):
    site = SiteClient(empty_site.server, f"{empty_site.name}-B")
    created = assert_status(site.put(json={"origin": ORIGIN}), 201)
    assert (created["site"], created["name"], created["scan_count"]) == (site.name.lower(), site.name, 0)
    assert (created["away_after_s"], created["history_days"]) == (None, 0)
    changes = {"name": "Clinic", "away_after_s": 300, "history_days": 7}
    changed = assert_status(site.put(json=changes))
    assert changed == created | changes | {"revision": created["revision"] + 1}
    assert (
        assert_status(site.put(json={}))
        == assert_status(site.put())
        == assert_status(site.put(json=changes))
        == site.get_details()
        == changed
    )
    assert (
        assert_status(site.put(json={"away_after_s": None, "origin": None})).items()
        >= {"away_after_s": None, "origin": None, "history_days": 7}.items()
    )
    assert site.get_details() in assert_status(site.server.admin_client.get("/v1/sites"))["sites"]


def test_put_rejects_invalid_settings(empty_site):
    for name, value in (
        ("away_after_s", 0),
        ("history_days", -1),
        ("history_days", None),
        ("history_days", "7"),
    ):
        assert_problem(empty_site.put(json={name: value}), 422, name)


def test_put_honors_if_match_and_if_none_match(empty_site):
    site = SiteClient(empty_site.server, f"{empty_site.name}-b")
    create_only_headers, update_only_headers = {"If-None-Match": "*"}, {"If-Match": "*"}
    assert_problem(site.put(json={"name": "stale"}, headers=update_only_headers), 412, "does not exist")
    assert_problem(site.get(), 404)
    assert_status(site.put(json={"name": "first"}, headers=create_only_headers), 201)
    assert_problem(site.put(json={"name": "second"}, headers=create_only_headers), 412, "exists already")
    assert assert_status(site.put(json={"history_days": 1}, headers=update_only_headers))["name"] == "first"


def test_site_names_are_case_insensitive(empty_site):
    lower, upper = (
        SiteClient(empty_site.server, empty_site.name + suffix)
        for suffix in (" büro straße", " BÜRO STRASSE")
    )
    assert_status(lower.put(), 201)
    upper.store_scans(*HOME_SURVEY)
    assert lower.with_new_key("locate", site=upper.name).get_calibrated_fix()["room"] == "kitchen"


def test_recreated_site_inherits_no_scans_devices_or_keys(site):
    bound_client = site.with_new_key("locate", site=site.name)
    site.get_calibrated_fix(device="phone")
    assert_status(site.delete(), 204)
    for response in (
        site.get(),
        site.request_location(),
        site.post("/scans", make_scan_json()),
        site.delete(),
    ):
        assert assert_problem(response, 404, site.name)["code"] == "not_found"
    assert_status(site.put(), 201)
    assert (site.list_scans(), site.get_device_rooms()) == ([], {})
    assert assert_problem(site.request_location(), 404)["reason"] == "empty_survey"
    assert_problem(bound_client.request_location(), 401)


def test_instance_id_changes_only_when_site_is_recreated(empty_site):
    instance_id = empty_site.get_details()["instance_id"]
    empty_site.store_scans(*HOME_SURVEY)
    assert assert_status(empty_site.put(json={"name": "renamed"}))["instance_id"] == instance_id
    assert_status(empty_site.delete(), 204)
    assert assert_status(empty_site.put(), 201)["instance_id"] != instance_id


def test_first_geographic_scan_sets_origin_and_is_stored_unchanged(empty_site):
    scans = [make_geographic_scan(39.992941234, -0.067612345), make_geographic_scan(39.993, -0.067)]
    empty_site.store_scans(*scans)
    assert empty_site.get_details()["origin"] == scans[0]["location"] | {"rotation_deg": 0}
    assert [stored["location"] for stored in empty_site.list_scans()] == [
        posted["location"] for posted in scans
    ]
    assert_problem(empty_site.put(json={"origin": None}), 409, "origin")


def test_mixing_meters_and_degrees_requires_origin(site, empty_site):
    assert_problem(site.post("/scans", make_geographic_scan(52.5, 13.4)), 422, "origin")
    assert_problem(
        empty_site.post("/scans", {"scans": [make_geographic_scan(52.5, 13.4), HOME_SURVEY[0]]}),
        422,
        "origin",
    )
    assert_status(site.put(json={"origin": ORIGIN}))
    assert site.store_scans(make_geographic_scan(52.5, 13.4))["stored"] == 1


def test_origin_change_moves_fixes_without_modifying_scans(empty_site):
    empty_site.store_scans(make_geographic_scan(52.5, 13.4))
    original_scans = empty_site.list_scans()
    assert_status(
        empty_site.put(json={"origin": {"latitude": 52.499, "longitude": 13.4, "rotation_deg": 90}})
    )
    fix = empty_site.get_calibrated_fix()
    assert (fix["x"], fix["y"]) == pytest.approx((-111.3, 0), abs=0.1)
    assert (fix["latitude"], fix["longitude"]) == pytest.approx((52.5, 13.4), abs=1e-6)
    assert empty_site.list_scans() == original_scans
