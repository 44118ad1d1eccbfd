"""Survey import, relabeling, deletion and export."""

import pytest
from playwright.sync_api import expect

from radiomap.simulation.building import SimulatedBuilding, SimulatedPosition
from tests.console.helpers import (
    click_button,
    delay_write_request,
    drop_files,
    fill_fields,
    get_floor_map,
    list_stored_scans,
    make_file_payload,
    press_map_keys,
)
from tests.support.sites import SiteClient, assert_status
from tests.support.walks import make_walk_json

SIGNALS = {"ap1": -50, "ap2": -60, "ap3": -70}


def test_import_options_correct_encoding_columns_and_date_order(page, open_console, sqlite_server):
    site = sqlite_server.create_site()
    open_console(site=site)
    sheet = "Zimmer;date;AP1;AP2\nKüche;01/02/2024;-50;-70\nBad;03/02/2024;-72;-48\n".encode("cp1252")
    page.locator("input[type=file]").set_input_files(make_file_payload("flat.csv", sheet))
    expect(page.get_by_role("alert")).to_contain_text("not UTF-8")

    fill_fields(page, {"Encoding": "cp1252", "Column in the file": "Zimmer"})
    page.get_by_label("Date order").select_option("dmy")
    click_button(page, "Preview again")
    expect(page.get_by_text("Zimmer → room")).to_be_visible()
    assert list_stored_scans(sqlite_server, site) == []

    click_button(page, "Import 2 scans")
    expect(page.get_by_role("list", name="Rooms").first).to_contain_text("Küche")
    expect(get_floor_map(page)).to_be_hidden()
    assert list_stored_scans(sqlite_server, site, room="Küche")[0]["measured_at"].startswith("2024-02-01")


def test_dropped_files_are_queued_and_import_can_be_deleted(page, open_console, sqlite_server):
    site = sqlite_server.create_site()
    open_console(site=site)
    drop_files(get_floor_map(page), {"a.csv": "x,y,AP1\n1,2,-50\n", "b.csv": "x,y,AP1\n3,2,-55\n5,2,-60\n"})
    drop_files(page.get_by_role("dialog"), {"c.csv": "x,y,AP1\n9,9,-70\n"})
    expect(page.get_by_text("Next: b.csv, c.csv.")).to_be_visible()
    for label in ("Import 1 scan", "Import 2 scans", "Import 1 scan"):
        click_button(page, label)
    page.get_by_text("Imports (3)").click()

    page.get_by_role("list", name="imports").get_by_role("button", name="b.csv").click()
    click_button(page, "Delete…")
    click_button(page, "Delete 2 scans")
    expect(page.get_by_text("Imports (2)")).to_be_visible()
    assert [scan["location"]["x"] for scan in list_stored_scans(sqlite_server, site)] == [1, 9]


def test_canceled_import_is_rolled_back(page, open_console, sqlite_server):
    site = sqlite_server.create_site()
    open_console(site=site)
    drop_files(get_floor_map(page), {"a.csv": "x,y,AP1\n1,2,-50\n"})
    expect(page.get_by_role("button", name="Import 1 scan")).to_be_visible()
    with delay_write_request(page, "**/imports?*"):
        click_button(page, "Import 1 scan")
        click_button(page, "Cancel")
    expect(page.get_by_text("Cancelled.")).to_be_visible()
    assert list_stored_scans(sqlite_server, site) == []


def test_walk_lists_floor_and_rooms_and_room_labels_can_be_cleared(page, open_console, sqlite_server):
    locations = [{"x": x, "y": 0, "floor": "G", "room": room} for x, room in enumerate(("hall", "porch"))]
    site = sqlite_server.create_site(
        [{"location": location, "survey": "monday", "signals": SIGNALS} for location in locations]
    )
    open_console(site=site, view="survey")
    page.get_by_text("Walks (1)").click()
    page.get_by_role("button", name="monday Floor G · hall, porch").click()
    click_button(page, "Relabel…")
    page.get_by_label("Clear the room").check()
    click_button(page, "Continue")
    click_button(page, "Relabel 2 scans")
    expect(page.get_by_text("Relabelled 2 scans.")).to_be_visible()
    assert [scan["location"] for scan in list_stored_scans(sqlite_server, site)] == [
        {"x": x, "y": 0, "floor": "G"} for x in (0, 1)
    ]


def test_keyboard_selects_point_and_relabels_only_its_scans(page, open_console, sqlite_server):
    position = {"x": -7541.264, "y": 4864920.778}
    locations = [position, position, {**position, "floor": "2"}, {"x": -7530, "y": 4864910}]
    site = sqlite_server.create_site([{"location": location, "signals": SIGNALS} for location in locations])
    open_console(site=site, view="survey", floor="")
    press_map_keys(page, "n", "Enter")
    expect(page.get_by_role("region", name="Selection")).to_be_focused()
    click_button(page, "Relabel…")
    fill_fields(page, {"Room": "Pantry"})
    page.keyboard.press("Enter")
    click_button(page, "Relabel 2 scans")
    expect(page.get_by_text("Rooms (1)")).to_be_visible()
    relabeled = {**position, "room": "Pantry"}
    assert [scan["location"] for scan in list_stored_scans(sqlite_server, site)] == [
        relabeled
    ] * 2 + locations[2:]


def test_delete_affects_only_scans_counted_in_confirmation(page, open_console, sqlite_server, site):
    open_console(site=site, view="survey")
    page.get_by_text("Walks (4)").click()
    page.get_by_role("button", name="floor 2, walk 1").click()
    click_button(page, "Delete…")
    expect(page.get_by_role("dialog", name="Delete 120 scans?")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert len(list_stored_scans(sqlite_server, site)) == 480

    click_button(page, "Delete…")
    expect(page.get_by_role("dialog", name="Delete 120 scans?")).to_be_visible()
    late_scan = {"id": "late", "location": {"x": 1, "y": 1}, "survey": "floor 2, walk 1", "signals": SIGNALS}
    sqlite_server.admin_client.post(f"/v1/sites/{site}/scans", json=late_scan).raise_for_status()
    click_button(page, "Delete 120 scans")
    expect(page.get_by_text("Deleted 120 scans.")).to_be_visible()
    assert len(list_stored_scans(sqlite_server, site)) == 361
    assert [scan["id"] for scan in list_stored_scans(sqlite_server, site, survey=late_scan["survey"])] == [
        "late"
    ]


def test_survey_exports_as_json_lines(page, open_console, site):
    open_console(site=site, view="survey")
    page.get_by_text("Export", exact=True).click()
    with page.expect_download() as download:
        click_button(page, "JSON Lines")
    assert len(download.value.path().read_text().splitlines()) == 480


def test_each_colocated_point_can_be_selected(page, open_console, sqlite_server):
    rooms = ("hall", "porch")
    site = sqlite_server.create_site(
        [{"location": {"x": 1, "y": 2, "room": room}, "signals": SIGNALS} for room in rooms]
    )
    open_console(site=site, view="survey")
    for room in rooms:
        press_map_keys(page, "n", "Enter")
        page.get_by_role("list", name="points").get_by_role("button", name=room).click()
        expect(page.get_by_role("region", name="Selection").get_by_role("heading")).to_have_text(room)


@pytest.mark.parametrize(
    ("scopes", "expected_views", "expected_buttons"),
    [
        (["admin"], ["plans", "walk", "mapping", "settings"], ["Import a file…", "I am here…"]),
        (["read", "survey"], ["walk"], ["Import a file…", "I am here…"]),
        (["read"], [], []),
    ],
)
def test_empty_site_offers_the_permitted_ways_to_start(
    page, open_console, sqlite_server, scopes, expected_views, expected_buttons
):
    key = assert_status(
        sqlite_server.admin_client.post("/v1/keys", json={"name": "k", "scopes": scopes}), 201
    )
    open_console(key["key"], site=sqlite_server.create_site())
    expect(page.get_by_role("heading", name="No scans yet")).to_be_visible()
    options = page.get_by_role("list", name="Ways to start")
    hrefs = [link.get_attribute("href") for link in options.get_by_role("link").all()]
    assert [href.rpartition("view=")[2] for href in hrefs] == expected_views
    assert options.get_by_role("button").all_inner_texts() == expected_buttons


def test_site_with_only_access_point_locations_shows_them_and_their_floors(page, open_console, sqlite_server):
    site = SiteClient.create(sqlite_server, ())
    locations = [{"bssid": f"ap{floor}", "x": 0, "y": 0, "floor": floor} for floor in "12"]
    assert_status(site.put("/access-point-locations", {"access_points": locations}))
    open_console(site=site.name, view="survey")
    expect(page.get_by_text("Positions come from 2 access point locations.")).to_be_visible()
    expect(page.get_by_role("group", name="Floor").get_by_role("button")).to_have_text(["1", "2"])


def test_unplaced_walk_is_listed_with_its_placement_and_scan_count(page, open_console, sqlite_server):
    site = SiteClient.create(sqlite_server, ())
    walk = make_walk_json(SimulatedBuilding(3), "monday", [SimulatedPosition(x, 10, 0) for x in (1, 3, 5, 7)])
    assert_status(site.post("/walks", walk, settled=True), 201)
    open_console(site=site.name, view="survey")
    page.get_by_text("Walks (1)").click()
    expect(page.get_by_text("No scans yet")).to_have_count(0)
    page.get_by_role("list", name="walks").get_by_role("button", name="Pending").click()
    expect(page.get_by_role("region", name="Selection")).to_contain_text(
        "3 scansIt does not overlap the survey"
    )


def test_import_errors_name_options_by_their_labels(page, open_console, sqlite_server):
    open_console(site=sqlite_server.create_site())
    drop_files(get_floor_map(page), {"a.csv": "x,y,AP1\n1,2,-50\n"})
    page.get_by_text("Options", exact=True).click()
    for label, expected in ("Not heard", "must be a number"), ("Column in the file", "'nil' is not in"):
        fill_fields(page, {"Not heard": "", label: "nil"})
        click_button(page, "Preview again")
        expect(page.get_by_role("alert").first).to_contain_text(f"{label}: {expected}")


def test_import_options_are_locked_during_the_write(page, open_console, sqlite_server):
    open_console(site=sqlite_server.create_site())
    drop_files(get_floor_map(page), {"a.csv": "x,y,AP1\n1,2,-50\n"})
    page.get_by_text("Options", exact=True).click()
    floor_field = page.get_by_role("dialog").locator("[name=floor]")
    expect(page.get_by_role("button", name="Import 1 scan")).to_be_visible()
    with delay_write_request(page, "**/imports?*"):
        click_button(page, "Import 1 scan")
        floor_field.focus()
        page.keyboard.type("2")
        expect(floor_field).to_have_value("")
    expect(page.get_by_text("Imports (1)")).to_be_visible()


def test_error_of_the_write_names_no_request_field(page, open_console, sqlite_server):
    site = SiteClient.create(sqlite_server, ())
    open_console(site=site.name)
    drop_files(get_floor_map(page), {"a.csv": "id,x,y,AP1\nfirst,1,2,-50\n"})
    expect(page.get_by_role("button", name="Import 1 scan")).to_be_visible()
    site.store_scans({"id": "first", "location": {"x": 5, "y": 5}, "signals": SIGNALS})
    click_button(page, "Import 1 scan")
    expect(page.get_by_role("alert").first).to_contain_text("“Column in the file: id” with “Read as: ignore”")
