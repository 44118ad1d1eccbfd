import pytest

from tests.support.sites import (
    ATTIC_SIGNALS,
    HOME_SURVEY,
    ORIGIN,
    STUDY_SIGNALS,
    assert_problem,
    assert_status,
    make_scan_json,
)


def test_missing_or_invalid_filter_changes_nothing(site):
    for query, expected_detail in [
        ("", "filter"),
        ("dry_run=false", "filter"),
        ("room=", "room"),
        ("room=%20&floor=1", "room"),
        ("since=&floor=1", "since"),
        ("since=2026", "since"),
        ("since=203001021015", "since"),
        ("until=2026010210", "until"),
        ("rooom=kitchen&floor=1", "rooom"),
        ("floor=1&limit=1", "limit"),
        ("floor=1&dry_run=", "dry_run"),
        ("floor=1&dry_run=true&dry_run=false", "dry_run"),
        ("since=2026-01-03&since=2026-01-01", "since"),
    ]:
        assert_problem(site.delete(f"/scans?{query}"), 422, expected_detail)
        assert_problem(site.patch(f"/scans?{query}", {"room": "hall"}), 422, expected_detail)
    assert site.list_scans() == HOME_SURVEY


def test_dry_run_only_counts_matches(site):
    expected = {"matched": 2, "dry_run": True, "revision": 1}
    assert assert_status(site.delete("/scans", device="laptop", dry_run=True)) == expected
    assert assert_status(site.patch("/scans", {"room": "hall"}, device="laptop", dry_run=True)) == expected
    assert site.list_scans() == HOME_SURVEY


def test_map_is_rebuilt_after_deletion(site):
    assert site.get_calibrated_fix(ATTIC_SIGNALS)["room"] == "attic"
    assert assert_status(site.delete("/scans", survey="second")) == {
        "matched": 1,
        "dry_run": False,
        "revision": 2,
    }
    assert (
        assert_status(site.request_location(ATTIC_SIGNALS, min_revision=2, best_effort=True))["room"]
        == "study"
    )
    assert (site.list_scan_ids(), site.get_details()["scan_count"]) == (["kitchen", "study"], 2)
    assert_status(site.delete("/scans", survey="first"))
    assert assert_problem(site.request_location(min_revision=3), 404)["reason"] == "empty_survey"


def test_resending_scans_does_not_revert_room_merge(site):
    assert site.get_calibrated_fix(STUDY_SIGNALS)["room"] == "study"
    revision = assert_status(site.patch("/scans", {"room": "kitchen"}, room="study"))["revision"]
    assert assert_status(site.request_location(STUDY_SIGNALS, min_revision=revision))["room"] == "kitchen"
    assert site.store_scans(*HOME_SURVEY, *site.list_scans())["duplicates"] == 6
    assert site.list_scan_ids(room="kitchen") == ["kitchen", "study"]


def test_new_coordinates_replace_old_ones(site):
    degrees = {"latitude": 52.5, "longitude": 13.4}
    assert_problem(site.patch("/scans", degrees, id="attic"), 422, "origin")
    assert_status(site.put(json={"origin": ORIGIN}))
    assert_status(
        site.patch("/scans", {"location": degrees | {"building": None}, "survey": "moved"}, id="attic")
    )
    assert site.list_scans(survey="moved")[0]["location"] == degrees | {"floor": "2", "room": "attic"}


@pytest.mark.parametrize(
    ("changes", "expected_detail"),
    [({}, "field"), ({"x": 1}, "x and y"), ({"room": None}, "room"), ({"id": "b"}, "id")],
)
def test_relabeling_rejects_invalid_changes(empty_site, changes, expected_detail):
    empty_site.store_scans(make_scan_json(id="a"))
    assert_problem(empty_site.patch("/scans", changes, id="a"), 422, expected_detail)
    assert empty_site.list_scans() == [make_scan_json(id="a")]


def test_clearing_coordinates_requires_room(site):
    site.store_scans({"id": "bare", "location": {"x": 1, "y": 1}, "signals": {"ap": -50}})
    assert_problem(site.patch("/scans", {"x": None, "y": None}, id="bare"), 422, "no room")
    assert_status(site.patch("/scans", {"x": None, "y": None}, id="attic"))
    assert site.list_scans(id="attic")[0]["location"] == {"building": "annex", "floor": "2", "room": "attic"}


def test_delete_with_trailing_slash_returns_404(site):
    assert_problem(site.delete("/"), 404)


def test_max_revision_limits_change_to_scans_counted_by_dry_run(site):
    dry_run_result = assert_status(site.delete("/scans", survey="first", dry_run=True))
    site.store_scans(make_scan_json(id="added", survey="first"))
    assert_status(site.patch("/scans", {"survey": "first"}, id="attic"))
    filters = {"survey": "first", "max_revision": dry_run_result["revision"]}
    assert assert_status(site.patch("/scans", {"room": "hall"}, dry_run=True, **filters))["matched"] == 2
    assert assert_status(site.delete("/scans", **filters))["matched"] == dry_run_result["matched"] == 2
    assert site.list_scan_ids() == ["attic", "added"]
    assert_problem(site.delete("/scans", max_revision=99), 422, "filter")


def test_ids_in_body_select_more_scans_than_fit_in_url(site):
    ids = [*(f"missing-{number}" for number in range(15_000)), "study", "attic"]
    assert assert_status(site.patch("/scans", {"ids": ids, "room": "hall"}, floor=1))["matched"] == 1
    assert site.list_scan_ids(room="hall") == ["study"]
    for body in ({"ids": []}, {}, {"id": ["kitchen"]}):
        assert_problem(site.delete("/scans", body, floor=1), 422, "id")
    assert assert_status(site.delete("/scans", {"ids": ids}))["matched"] == 2
    assert site.list_scan_ids() == ["kitchen"]
