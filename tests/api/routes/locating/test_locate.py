import random

import pytest

from tests.support.server import wait_until
from tests.support.sites import (
    ACCESS_POINTS,
    ATTIC_SIGNALS,
    KITCHEN_SIGNALS,
    ORIGIN,
    STUDY_SIGNALS,
    SiteClient,
    assert_problem,
    assert_status,
    format_signal_pairs,
    make_scan_json,
    simulate_survey_and_queries,
    strip_volatile_fields,
)

UNKNOWN_SIGNALS = {f"unknown{number}": -45 for number in range(40)}


def test_get_post_and_batch_return_same_fix(server):
    site = SiteClient.create(server, origin=ORIGIN)
    fix = site.get_calibrated_fix(STUDY_SIGNALS)
    assert (fix["building"], fix["floor"], fix["room"], fix["revision"]) == ("house", "1", "study", 1)
    assert (fix["x"], fix["y"]) == pytest.approx((10, 2), abs=2)
    assert (fix["latitude"], fix["longitude"]) == pytest.approx((52.500018, 13.400147), abs=4e-5)
    assert 0 < fix["accuracy_m"] < fix["accuracy95_m"]
    assert 0 < fix["room_confidence"] <= fix["floor_confidence"] <= 1
    readings = [
        {"bssid": name.upper().replace(":", "-"), "rssi": rssi} for name, rssi in STUDY_SIGNALS.items()
    ]
    assert strip_volatile_fields(
        assert_status(site.post("/location", {"signals": readings}))
    ) == strip_volatile_fields(fix)
    assert strip_volatile_fields(
        assert_status(site.get(f"/location?signals={format_signal_pairs(STUDY_SIGNALS)}"))
    ) == strip_volatile_fields(fix)
    assert site.locate_batch([{"signals": STUDY_SIGNALS}]) == [strip_volatile_fields(fix)]


def test_room_only_survey_returns_null_coordinates(empty_site):
    empty_site.store_scans(make_scan_json(), make_scan_json(STUDY_SIGNALS, "study"))
    non_null_fields = {name for name, value in empty_site.get_calibrated_fix().items() if value is not None}
    assert non_null_fields == {"room", "room_confidence", "revision", "source", "track", "zones"}


def test_large_batch_preserves_query_order(site):
    cases = [
        ({"signals": KITCHEN_SIGNALS}, "kitchen"),
        ({"signals": {}}, None),
        ({"signals": ATTIC_SIGNALS}, "attic"),
    ] * 700
    queries, expected = zip(*cases, strict=True)
    assert tuple(result.get("room") for result in site.locate_batch(queries)) == expected
    assert site.locate_batch([]) == []


@pytest.mark.parametrize(
    ("signals", "reason", "has_best_effort_fix"),
    [
        ({}, "too_few_access_points", False),
        (UNKNOWN_SIGNALS, "too_few_access_points", False),
        ({ACCESS_POINTS[0]: -40} | UNKNOWN_SIGNALS, "too_few_access_points", True),
        (dict.fromkeys(ACCESS_POINTS, -95) | UNKNOWN_SIGNALS, "outside_survey", True),
    ],
)
def test_no_fix_has_reason_and_best_effort_overrides_it(site, signals, reason, has_best_effort_fix):
    no_fix = assert_problem(site.request_location(signals, settled=True), 404)
    assert (no_fix["code"], no_fix["reason"]) == ("no_fix", reason)
    assert site.locate_batch([{"signals": signals}]) == [strip_volatile_fields(no_fix)]
    assert site.request_location(signals, best_effort=True).status_code == (
        200 if has_best_effort_fix else 404
    )


def test_map_is_rebuilt_automatically_after_scan_is_stored(empty_site):
    assert assert_problem(empty_site.request_location(best_effort=True), 404)["reason"] == "empty_survey"
    empty_site.store_scans(make_scan_json())
    assert assert_status(empty_site.request_location())["room"] == "kitchen"
    empty_site.store_scans(make_scan_json(ATTIC_SIGNALS, "attic"))
    wait_until(lambda: empty_site.request_location(ATTIC_SIGNALS).json().get("room") == "attic")


def test_min_revision_waits_for_write_and_rejects_future_revision(site):
    site.get_calibrated_fix()
    for number in range(3):
        signals = {f"room{number}-{name}": -50 for name in "abc"}
        revision = site.store_scans(make_scan_json(signals, number))["revision"]
        assert assert_status(site.request_location(signals, min_revision=revision))["room"] == str(number)
    assert_problem(site.request_location(min_revision=revision + 1), 422, "min_revision")


def test_explain_lists_neighbors_and_readings_and_requires_read_scope(site):
    fix = site.get_calibrated_fix(KITCHEN_SIGNALS | {"unknown": -90, "00:00:00:00:00:00": -50}, explain=True)
    distances = [neighbor["distance"] for neighbor in fix["neighbors"]]
    assert fix["neighbors"][0]["location"]["room"] == "kitchen"
    assert distances == sorted(distances)
    assert fix["used"] == ACCESS_POINTS
    assert {reading["bssid"] for reading in fix["ignored"]} == {"unknown", "00:00:00:00:00:00"}
    locate_client = site.with_new_key("locate")
    assert_problem(locate_client.request_location(explain=True), 403, "read")
    assert_problem(locate_client.post("/location", {"signals": KITCHEN_SIGNALS}, explain=True), 403, "read")
    assert_problem(locate_client.post("/locations", {"scans": []}, explain=True), 403, "read")


def test_stale_reading_is_ignored(empty_site):
    fresh = dict.fromkeys("abcdefgh", -60)
    empty_site.store_scans(make_scan_json(fresh | {"stale": -60}))
    signals_with_ages = dict.fromkeys(fresh, "-60@100") | {"stale": "-60@600000"}
    assert empty_site.get_calibrated_fix(signals_with_ages, explain=True)["used"] == list(fresh)


def test_classic_distances_are_euclidean(empty_site):
    empty_site.store_scans(make_scan_json({"a": -80, "b": -80}), make_scan_json({"a": -95, "b": -85}))
    fix = empty_site.get_calibrated_fix({"a": -85, "b": -75}, method="classic", k=2, explain=True)
    assert [neighbor["distance"] for neighbor in fix["neighbors"]] == pytest.approx([7.07, 14.14], abs=0.01)


def test_classic_returns_majority_room_of_k_neighbors(empty_site):
    empty_site.store_scans(
        make_scan_json({"a": -50}, "red"), *(make_scan_json({"a": -60 - step}, "green") for step in range(4))
    )
    assert [empty_site.get_calibrated_fix({"a": -51}, method="classic", k=k)["room"] for k in (1, 5)] == [
        "red",
        "green",
    ]


def test_track_token_filters_fix_and_invalid_token_is_ignored(server):
    survey, queries = simulate_survey_and_queries()
    site, other_site = SiteClient.create(server, survey), SiteClient.create(server, survey)
    first_signals = queries[0]["signals"]
    second_signals = {
        name: rssi - 4 * (index % 2) for index, (name, rssi) in enumerate(first_signals.items())
    }
    first_options = {"measured_at": "2026-01-01T10:00:00Z", "best_effort": True}
    second_options = first_options | {"measured_at": "2026-01-01T10:00:02Z"}
    untracked_fix, token = (
        strip_volatile_fields(site.get_calibrated_fix(second_signals, **second_options)),
        site.get_calibrated_fix(first_signals, **first_options)["track"],
    )
    assert (
        strip_volatile_fields(site.get_calibrated_fix(second_signals, track=token, **second_options))
        != untracked_fix
    )
    for invalid_token in (
        other_site.get_calibrated_fix(first_signals, **first_options)["track"],
        token[::-1],
        "",
        "é\0",
    ):
        assert (
            strip_volatile_fields(
                site.get_calibrated_fix(second_signals, track=invalid_token, **second_options)
            )
            == untracked_fix
        )


def test_calibrated_results_are_independent_of_write_order(server):
    survey, queries = simulate_survey_and_queries()
    bulk_site, incremental_site = SiteClient.create(server, survey), SiteClient.create(server)
    random.Random(0).shuffle(survey)
    assert_status(incremental_site.delete("/scans", survey=["first", "second"]))
    for start in range(3):
        incremental_site.store_scans(*survey[start::3])
        incremental_site.locate_batch(queries)
    results = bulk_site.locate_batch(queries)
    assert incremental_site.locate_batch(queries) == results
    assert sum("room" in result for result in results) > len(queries) / 2
