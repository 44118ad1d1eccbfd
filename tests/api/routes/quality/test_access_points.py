from tests.support.sites import (
    ACCESS_POINTS,
    HOME_SURVEY,
    KITCHEN_SIGNALS,
    STUDY_SIGNALS,
    assert_problem,
    assert_status,
    make_scan_json,
    strip_volatile_fields,
)

BSSID = ACCESS_POINTS[0]
RULES_PATH = "/access-point-rules"


def get_access_point_names(site):
    return {entry["bssid"] for entry in assert_status(site.get("/access-points"))["access_points"]}


def test_access_point_list_and_signal_map(site, empty_site):
    assert (get_access_point_names(site), get_access_point_names(empty_site)) == (set(ACCESS_POINTS), set())
    points = assert_status(site.get(f"/access-points/{BSSID.upper()}/signal-map"))["points"]
    assert sorted(point["rssi"] for point in points) == [-88, -72, -40]
    assert_problem(site.get("/access-points/unheard/signal-map"), 404, "unheard")


def test_exclusion_is_reversible(site):
    original_fix = strip_volatile_fields(site.get_calibrated_fix())
    assert_status(site.put(f"{RULES_PATH}/{BSSID}", {"excluded": True}))
    assert assert_status(site.get(RULES_PATH)) == {
        "rules": [{"bssid": BSSID, "excluded": True, "replaces": None}]
    }
    assert site.get_calibrated_fix(explain=True)["used"] == ACCESS_POINTS[1:]
    assert (get_access_point_names(site), site.list_scans()) == (set(ACCESS_POINTS[1:]), HOME_SURVEY)
    assert_status(site.delete(f"{RULES_PATH}/{BSSID}"))
    assert strip_volatile_fields(site.get_calibrated_fix()) == original_fix
    assert_problem(site.delete(f"{RULES_PATH}/{BSSID}"), 404, BSSID)


def test_replacement_chain_resolves_to_original_and_rejects_cycle(site):
    original_fix = strip_volatile_fields(site.get_calibrated_fix())
    assert_status(site.put(f"{RULES_PATH}/second", {"replaces": BSSID}))
    assert_status(site.put(f"{RULES_PATH}/third/1", {"replaces": "SECOND"}))
    signals = {"third/1" if name == BSSID else name: rssi for name, rssi in KITCHEN_SIGNALS.items()}
    assert strip_volatile_fields(site.get_calibrated_fix(signals)) == original_fix
    assert_problem(site.put(f"{RULES_PATH}/{BSSID}", {"replaces": "third/1"}), 422, "itself")


def test_excluding_all_access_points_empties_map(site):
    for name in ACCESS_POINTS:
        assert_status(site.put(f"{RULES_PATH}/{name}", {"excluded": True}))
    assert assert_problem(site.request_location(settled=True), 404)["reason"] == "empty_survey"
    assert assert_status(site.get("/health"))["suspect_scans"] == []


def test_rule_requires_exactly_one_of_excluded_and_replaces(site):
    for rule in ({}, {"excluded": False}, {"excluded": True, "replaces": "other"}):
        assert_problem(site.put(f"{RULES_PATH}/{BSSID}", rule), 422, "either")


def test_excluded_access_point_cannot_be_replaced(site):
    assert_status(site.put("/access-point-rules/old", {"excluded": True}))
    assert_problem(site.put("/access-point-rules/new", {"replaces": "old"}), 409, "excluded")


def test_signal_map_of_excluded_access_point_reports_exclusion(site):
    assert_status(site.put(f"{RULES_PATH}/{BSSID}", {"excluded": True}))
    assert_problem(site.get(f"/access-points/{BSSID}/signal-map"), 404, "is excluded")


def test_signal_map_aggregates_all_scans_of_room(empty_site):
    doorway_scans = [make_scan_json({**STUDY_SIGNALS, "porch": -60 - 2 * step}) for step in range(3)]
    interior_scans = [
        make_scan_json({name: rssi - step % 4 for name, rssi in KITCHEN_SIGNALS.items()})
        for step in range(47)
    ]
    assert_status(empty_site.post("/scans", {"scans": doorway_scans + interior_scans}), 201)
    points = assert_status(empty_site.get("/access-points/porch/signal-map"))["points"]
    assert points == [{"location": {"room": "kitchen"}, "rssi": -62, "share": 0.06}]
