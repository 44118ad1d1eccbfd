"""Export and import of site archives."""

import io
import json
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import pytest

from tests.support.images import make_image
from tests.support.sites import (
    ACCESS_POINTS,
    HOME_SURVEY,
    KITCHEN_SIGNALS,
    ORIGIN,
    SiteClient,
    assert_problem,
    assert_status,
    make_scan_json,
    simulate_survey_and_queries,
)
from tests.support.zones import make_feature_collection, make_rectangle_ring, make_zone_feature

# Archives written by earlier releases. Never edit or regenerate them: they test backward compatibility.
RELEASES_DIRECTORY = Path(__file__).parents[3] / "storage" / "releases"
SHEET = b"room,wap5,wap6\nshed,-40,-50\nshed,-40,-50\n"
SETTINGS = {"name": "Clinic", "origin": ORIGIN | {"rotation_deg": 30}, "away_after_s": 300, "history_days": 7}
ZONE = make_zone_feature(
    "Cooking", make_rectangle_ring(13.3999, 52.4999, 13.4001, 52.5001), floor="1", fill="red"
)
GEOGRAPHIC_SCAN = {
    "id": "degrees",
    "location": {"latitude": 52.5002, "longitude": 13.4001},
    "signals": [{"bssid": "wap3", "rssi": -45.5, "age_ms": 420, "frequency": 5180}],
}


def populate_site(site):
    assert_status(site.put(json=SETTINGS))
    site.store_scans(GEOGRAPHIC_SCAN)
    assert_status(site.post("/imports", content=SHEET, survey="sheet"), 201)
    assert_status(site.patch("/scans", {"room": "Küche"}, room="shed"))
    plan = assert_status(site.post("/plans", content=make_image(), building="house", floor=1), 201)
    assert_status(site.patch(f"/plans/{plan['id']}", {"metres_per_pixel": 0.25, "x": -3, "rotation_deg": 15}))
    assert_status(site.put("/zones", make_feature_collection(ZONE)))
    assert_status(site.patch("/floors", {"floors": [{"building": "annex", "floor": 2, "level": -4}]}))
    assert_status(site.put(f"/access-point-rules/{ACCESS_POINTS[3]}", {"excluded": True}))
    assert_status(site.put("/access-point-rules/wap9", {"replaces": "wap5"}))
    return site


def export_archive(site):
    return site.get("/export", format="site").raise_for_status().content


def omit_fields(fields, *names):
    return {name: value for name, value in fields.items() if name not in names}


def get_site_snapshot(site):
    plans = assert_status(site.get("/plans"))["plans"]
    return {
        "details": omit_fields(site.get_details(), "site", "instance_id", "revision", "map"),
        "scans": site.list_scans(),
        "walks": assert_status(site.get("/surveys")),
        "plans": [
            (omit_fields(plan, "id"), site.get(f"/plans/{plan['id']}/image").content) for plan in plans
        ],
        "floors": [omit_fields(floor, "plan_id") for floor in assert_status(site.get("/floors"))["floors"]],
        "zones": omit_fields(assert_status(site.get("/zones")), "revision"),
        "rules": assert_status(site.get("/access-point-rules"))["rules"],
    }


def import_archive(site, archive, **options):
    return site.post("/imports", content=archive, **options)


def repack_archive(archive, changes, compression=ZIP_DEFLATED):
    """Rewrite `archive`. `changes` maps a member's name to a function of its content; None removes it."""
    file = io.BytesIO()
    with ZipFile(io.BytesIO(archive)) as old, ZipFile(file, "w", compression) as new:
        for name in reversed(old.namelist()):
            if (content := changes.get(name, bytes)(old.read(name))) is not None:
                new.writestr(name, content)
    return file.getvalue()


def make_manifest_change(**fields):
    return {"site.json": lambda content: json.dumps(json.loads(content) | fields)}


def test_imported_copy_has_same_contents_and_fixes(sqlite_server, server):
    survey, queries = simulate_survey_and_queries(10)
    source = populate_site(SiteClient.create(sqlite_server, [*survey, *HOME_SURVEY]))
    copy = SiteClient(server, f"{source.name}-copy")
    result = assert_status(import_archive(copy, export_archive(source), create=True), 201)
    assert result["stored"] == len(source.list_scans())
    assert result["archive"] == {
        "plans": 1,
        "zones": 1,
        "rules": 2,
        "new_scans": result["stored"],
        "overwritten_scans": 0,
        "removed_scans": 0,
        "changed_parts": ["plans", "levels", "zones", "rules"],
        "changed_settings": SETTINGS,
        "kept": [],
    }
    assert get_site_snapshot(copy) == get_site_snapshot(source)
    assert copy.locate_batch(queries) == source.locate_batch(queries)
    assert assert_status(copy.post("/imports", content=SHEET, survey="sheet"), 201)["duplicates"] == 2
    repeated_result = assert_status(import_archive(copy, export_archive(source)), 201)
    assert (repeated_result["stored"], repeated_result["revision"], repeated_result["archive"]["kept"]) == (
        0,
        result["revision"],
        [],
    )


def test_replace_overwrites_contents_and_preserves_keys_and_devices(site):
    target = populate_site(SiteClient.create(site.server))
    report_client = target.with_new_key("report", site=target.name)
    report_client.get_calibrated_fix(device="cart")
    assert_status(site.patch("/scans", {"room": "Pantry"}, room="kitchen"))
    assert_status(site.patch("/scans", {"building": "House"}, building="house"))
    before = get_site_snapshot(target)
    preview = assert_status(import_archive(target, export_archive(site), replace=True, dry_run=True), 201)
    assert (preview["stored"], preview["archive"]["removed_scans"]) == (3, 3)
    assert get_site_snapshot(target) == before

    revision = assert_status(import_archive(target, export_archive(site), replace=True), 201)["revision"]
    assert_status(site.put(json={"name": "Clinic", "history_days": SETTINGS["history_days"]}))
    assert get_site_snapshot(target) == get_site_snapshot(site)
    assert target.get_device_rooms() == {"cart": "kitchen"}
    assert report_client.get_calibrated_fix(min_revision=revision)["room"] == "Pantry"


def get_changes(response):
    """Return the nonempty fields of `archive` that describe a change."""
    archive = omit_fields(assert_status(response, 201)["archive"], "plans", "zones", "rules")
    return {name: value for name, value in archive.items() if value}


def test_replace_from_own_archive_reports_no_change(site):
    archive = export_archive(populate_site(site))
    assert get_changes(import_archive(site, archive, replace=True, dry_run=True)) == {}
    assert get_changes(import_archive(site, archive, replace=True)) == {}
    assert site.get_details()["scan_count"] == 6


def test_replace_reports_each_change_since_export(site):
    archive = export_archive(populate_site(site))
    assert_status(site.delete("/scans", room="Küche"))
    assert_status(site.patch("/scans", {"room": "pantry"}, room="kitchen"))
    site.store_scans(*(GEOGRAPHIC_SCAN | {"id": f"later-{index}"} for index in range(3)))
    assert_status(site.put(json={"away_after_s": 60, "home_assistant_discovery": False}))
    assert_status(site.put("/zones", make_feature_collection()))
    expected = {
        "new_scans": 2,
        "overwritten_scans": 1,
        "removed_scans": 3,
        "changed_parts": ["zones"],
        "changed_settings": {"away_after_s": 300, "home_assistant_discovery": True},
    }
    assert get_changes(import_archive(site, archive, replace=True, dry_run=True)) == expected
    assert get_changes(import_archive(site, archive, replace=True)) == expected
    assert site.get_details()["scan_count"] == 6


def test_merge_retains_existing_parts_and_reports_them(site):
    target = SiteClient.create(site.server)
    assert_status(target.put("/access-point-rules/own", {"excluded": True}))
    assert_status(target.patch("/scans", {"room": "pantry"}, room="kitchen"))
    result = assert_status(import_archive(target, export_archive(populate_site(site))), 201)
    assert (result["stored"], result["duplicates"]) == (3, 3)
    assert result["archive"]["kept"] == [
        "away_after_s",
        "history_days",
        "rules",
        "the labels of 1 of the scans",
    ]
    snapshot = get_site_snapshot(target)
    assert (snapshot["plans"], snapshot["details"]["history_days"]) == (get_site_snapshot(site)["plans"], 0)
    assert [rule["bssid"] for rule in snapshot["rules"]] == ["own"]
    assert target.list_scan_ids(room="pantry") == ["kitchen"]


def test_conflicting_archive_stores_nothing_and_suggests_replace(site):
    archive = export_archive(populate_site(site))
    for target in (
        SiteClient.create(site.server, (), origin=ORIGIN),
        SiteClient.create(site.server, [make_scan_json(id="attic")]),
    ):
        before = target.get_details()
        assert_problem(import_archive(target, archive), 409, "replace")
        assert (target.get_details(), assert_status(target.get("/plans"))["plans"]) == (before, [])


def test_changing_more_than_scans_requires_admin_scope(site, empty_site):
    surveyor = empty_site.with_new_key("survey")
    assert_problem(import_archive(surveyor, export_archive(site), replace=True), 403, "admin")
    assert assert_status(import_archive(surveyor, export_archive(site)), 201)["stored"] == 3
    assert_problem(import_archive(surveyor, export_archive(populate_site(site))), 403, "admin")
    bound_client = site.with_new_key("read", "survey", device="phone")
    assert_problem(bound_client.get("/export", format="site"), 403, "bound")
    assert_problem(import_archive(bound_client, export_archive(site)), 403, "bound")


def test_invalid_archive_is_rejected_atomically(site):
    archive, before = export_archive(populate_site(site)), get_site_snapshot(site)
    for invalid_archive, status, expected_detail in (
        (archive[: len(archive) // 2], 400, "cut short"),
        (repack_archive(archive, make_manifest_change(version=3, novelty=1)), 422, "newer radiomap"),
        (repack_archive(archive, make_manifest_change(scan_count=10**8)), 413, "5,000,000 scans"),
        (repack_archive(archive, make_manifest_change(settings={})), 422, "origin"),
        (
            repack_archive(archive, make_manifest_change(access_point_rules={"a": "b", "B": "a"})),
            422,
            "replace itself",
        ),
        (repack_archive(archive, {"plans/1.png": lambda _: None}), 422, "plans/1.png: is missing"),
        (repack_archive(archive, {"plans/1.png": lambda _: b"<svg/>"}), 422, "PNG or JPEG"),
        (
            repack_archive(archive, {"scans.jsonl": lambda lines: lines[: lines.index(b"\n") + 1]}),
            422,
            "6 scans",
        ),
        (
            repack_archive(archive, {"scans.jsonl": lambda lines: lines.replace(b"-45.5", b'"x"')}),
            422,
            "line 4",
        ),
        (repack_archive(archive, {"scans.jsonl": lambda _: b" " * 9_000_000}), 413, "line 1"),
        (repack_archive(archive, {}, ZIP_BZIP2), 400, "plain zip"),
        (SHEET, 422, "replace"),
    ):
        assert_problem(import_archive(site, invalid_archive, replace=True), status, expected_detail)
    assert_problem(import_archive(site, archive, survey="other"), 422, "survey")
    assert get_site_snapshot(site) == before


def test_archive_contains_no_keys_or_tracked_devices(site):
    report_client = site.with_new_key("report", site=site.name)
    report_client.get_calibrated_fix(device="cart")
    with ZipFile(io.BytesIO(export_archive(site))) as archive:
        assert json.loads(archive.read("site.json"))["settings"].keys() == SETTINGS.keys() - {"name"}
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"kitchen" in content
    assert not any(secret in content for secret in (b"cart", report_client.key.encode()))


@pytest.mark.parametrize("release", ["0.2.0"])
def test_archive_of_earlier_release_imports_completely(empty_site, release):
    site = empty_site
    assert_status(import_archive(site, (RELEASES_DIRECTORY / f"{release}.site.zip").read_bytes()), 201)
    assert site.get_details().items() >= SETTINGS.items()
    assert site.list_scans()[:4] == [*HOME_SURVEY, GEOGRAPHIC_SCAN]
    assert len(site.list_scan_ids(room="Küche")) == 2
    assert assert_status(site.post("/imports", content=SHEET, survey="sheet"), 201)["duplicates"] == 2
    (plan,) = assert_status(site.get("/plans"))["plans"]
    assert plan.items() >= {"floor": "1", "width_m": 50, "x": -3, "rotation_deg": 15}.items()
    assert assert_status(site.get("/zones"))["features"] == [ZONE]
    assert {floor["floor"]: floor["level"] for floor in assert_status(site.get("/floors"))["floors"]}[
        "2"
    ] == -4
    assert [rule["replaces"] for rule in assert_status(site.get("/access-point-rules"))["rules"]] == [
        None,
        "wap5",
    ]
    assert site.get_calibrated_fix(KITCHEN_SIGNALS, best_effort=True)["room"] == "kitchen"


def test_discovery_setting_is_archived(site, empty_site):
    default_archive = site.get("/export", format="site").content
    assert_status(site.put("", {"home_assistant_discovery": False}))
    assert_status(empty_site.post("/imports", content=site.get("/export", format="site").content), 201)
    assert empty_site.get_details()["home_assistant_discovery"] is False
    merged = assert_status(empty_site.post("/imports", content=default_archive), 201)
    assert merged["archive"]["kept"] == ["home_assistant_discovery"]
    assert_status(empty_site.post("/imports", content=default_archive, replace=True), 201)
    assert empty_site.get_details()["home_assistant_discovery"] is True
