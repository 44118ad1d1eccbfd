import pytest

from radiomap.domain.scans.signals import signals_to_json
from radiomap.simulation.building import SimulatedBuilding
from tests.support.renaming import rename_access_point
from tests.support.sites import SiteClient, assert_problem, assert_status, simulate_survey_and_queries


def test_report_and_holdouts_reflect_survey_changes(server):
    survey, _ = simulate_survey_and_queries()
    site = SiteClient.create(server, survey)
    report = assert_status(site.get("/report", holdout="devices"))
    assert (report["tested_on"], report["survey_scans"]) == ("held-out devices", len(survey))
    assert report["mean_error_m"] < 5
    assert report["floor_hit_rate"] > 0.9
    assert assert_status(site.get("/holdouts"))["holdouts"] == ["places", "walks", "devices"]
    assert_status(site.delete("/scans", device="phone-b"))
    assert assert_status(site.get("/holdouts"))["holdouts"] == ["places", "walks"]
    assert assert_status(site.get("/report"))["survey_scans"] == len(survey) / 2
    assert_problem(site.get("/report", holdout="devices"), 422, "device")


def test_empty_site_has_no_report_and_no_findings(empty_site):
    assert_problem(empty_site.get("/report"), 422, "two places")
    assert not any(assert_status(empty_site.get("/health")).values())


def test_health_reports_mislabeled_scan(server):
    survey, _ = simulate_survey_and_queries()
    site = SiteClient.create(
        server, [*survey, survey[0] | {"id": "wrong", "location": survey[-1]["location"]}]
    )
    suspects = {scan["id"]: scan for scan in assert_status(site.get("/health"))["suspect_scans"]}
    assert (suspects["wrong"]["location"]["floor"], suspects["wrong"]["sounds_like"]["floor"]) == ("2", "1")


def test_suspect_stays_dismissed_until_relabeled(server):
    survey, _ = simulate_survey_and_queries()
    site = SiteClient.create(server, [*survey, survey[0] | {"id": "a/b", "location": survey[-1]["location"]}])

    def get_listed_kinds():
        health = assert_status(site.get("/health"))
        assert health["suspect_scan_count"] == len(health["suspect_scans"])
        return [
            kind
            for kind in ("suspect", "dismissed")
            for scan in health[f"{kind}_scans"]
            if scan["id"] == "a/b"
        ]

    for _ in range(2):
        assert_status(site.put("/dismissed-suspects", id="a/b"), 204)
    assert get_listed_kinds() == ["dismissed"]
    assert_status(site.delete("/dismissed-suspects", id="a/b"), 204)
    assert get_listed_kinds() == ["suspect"]
    assert_status(site.put("/dismissed-suspects", id="a/b"), 204)
    assert_status(site.patch("/scans", {"room": "another"}, id="a/b"))
    assert get_listed_kinds() == ["suspect"]
    assert_status(site.delete("/scans", id="a/b"))
    assert_problem(site.put("/dismissed-suspects", id="a/b"), 404, "a/b")


def test_health_detects_replaced_access_point_and_then_monitors_replacement(server):
    survey, queries = simulate_survey_and_queries(200)
    site = SiteClient.create(server, survey)
    old_name = max(survey[0]["signals"], key=survey[0]["signals"].get)
    fix_count = 0

    def locate_with_renamed_access_point(new_name):
        nonlocal fix_count
        results = site.locate_batch(rename_access_point(queries, old_name, new_name))
        fix_count += sum("room" in result for result in results)

    def get_findings():
        health = assert_status(site.get("/health"))
        assert health["live_fixes"] == fix_count
        return [[entry["bssid"] for entry in health[f"{kind}_access_points"]] for kind in ("silent", "new")]

    for silent_name, new_name in ((old_name, "new"), ("new", "newer")):
        locate_with_renamed_access_point(new_name)
        assert get_findings() == [[silent_name], [new_name]]
        assert assert_status(site.get("/health"))["silent_access_points"][0]["likely_successor"] == new_name
        assert_status(site.put(f"/access-point-rules/{new_name}", {"replaces": silent_name}))
        assert get_findings() == [[], []]


@pytest.mark.parametrize(("method", "body"), [("DELETE", None), ("PUT", {"excluded": True})])
def test_undoing_replacement_restores_silent_access_point(server, method, body):
    survey, queries = simulate_survey_and_queries(200)
    site = SiteClient.create(server, survey)
    old_name = max(survey[0]["signals"], key=survey[0]["signals"].get)

    def list_silent_access_points():
        entries = assert_status(site.get("/health"))["silent_access_points"]
        return [(entry["bssid"], entry["scans"], entry["floors"]) for entry in entries]

    expected_findings = {}
    for silent_name, new_name in ((old_name, "new"), ("new", "newer")):
        renamed_queries = rename_access_point(queries, old_name, new_name)
        site.locate_batch(renamed_queries)
        expected_findings[new_name] = list_silent_access_points()
        assert [name for name, *_ in expected_findings[new_name]] == [silent_name]
        for _ in range(2):
            assert_status(site.put(f"/access-point-rules/{new_name}", {"replaces": silent_name}))
        assert list_silent_access_points() == []
        site.locate_batch(renamed_queries)

    for new_name in ("newer", "new"):
        assert_status(site.request(method, f"/access-point-rules/{new_name}", body))
        assert list_silent_access_points() == expected_findings[new_name]
    site.locate_batch(queries)
    assert list_silent_access_points() == []


def test_health_lists_access_point_that_moved_after_survey(sqlite_server):
    building = SimulatedBuilding(floor_count=2)
    moved, target = building.access_points[0], building.access_points[-1]
    site = SiteClient.create(sqlite_server, building.simulate_survey(spacing_m=3))
    queries = [signals_to_json(building.simulate_scan(building.sample_position(1))) for _ in range(300)]
    for signals in queries:
        signals.pop(moved, None)
        if target in signals:
            signals[moved] = signals.pop(target)
    site.locate_batch([{"signals": signals} for signals in queries])
    (entry,) = assert_status(site.get("/health"))["moving_access_points"]
    assert (entry["bssid"], entry["usual_location"]["floor"]) == (moved, "1")
    assert entry["far_location"] == {"floor": "2"}
