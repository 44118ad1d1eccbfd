"""Access point locations, walks without waypoints and coverage in the Mapping view."""

import pytest
from playwright.sync_api import expect

from radiomap.simulation.building import SimulatedBuilding, SimulatedPosition
from tests.console.helpers import (
    click_button,
    click_on_plan,
    fill_fields,
    get_floor_map,
    get_selected_floor,
    get_site_json,
    make_file_payload,
    open_tab,
    press_map_keys,
    upload_plan,
)
from tests.support.sites import SiteClient, assert_status
from tests.support.walks import make_walk_json, simulate_end_surveys

PATH = "/access-point-locations"
CORRIDOR = [SimulatedPosition(x, 10, 0) for x in range(1, 55, 2)]


def make_location(bssid, x, y=0, **labels):
    return {"bssid": bssid, "x": x, "y": y, **labels}


def create_site(server, *locations, scans=()):
    site = SiteClient.create(server, scans)
    assert_status(site.put(PATH, {"access_points": locations}))
    return site


def list_locations(site):
    return assert_status(site.get(PATH))["access_points"]


def select_access_point(page, name):
    page.get_by_role("list", name="access points", exact=True).get_by_role("button", name=name).click()


def get_area(page, name):
    return get_floor_map(page).get_by_label(name, exact=True)


def find_top_area_on_plan(page, x, y):
    """Return the name of the coverage area drawn on top at (`x`, `y`) meters on a plan of 50 m by 20 m."""
    box = page.get_by_alt_text("Floor plan").bounding_box()
    point = box["x"] + box["width"] * x / 50, box["y"] + box["height"] * (1 - y / 20)
    script = """([x, y]) => [...document.querySelectorAll(".leaflet-coverage-pane path")].findLast(
        (path) => path.isPointInStroke(new DOMPoint(x, y).matrixTransform(path.getScreenCTM().inverse())),
    )?.ariaLabel"""
    return page.evaluate(script, list(point))


def test_receiver_is_placed_moved_and_removed_on_a_plan(page, open_console, sqlite_server):
    site = create_site(sqlite_server)
    upload_plan(sqlite_server, site.name, floor="G")
    open_console(site=site.name, view="mapping")
    click_on_plan(page, (0.2, 0.5))
    fill_fields(page, {"Address": "rx:Hall/1", "Room": "hall"})
    click_button(page, "Place")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expected = make_location(
        "rx:hall/1", pytest.approx(10, abs=0.2), pytest.approx(10, abs=0.2), floor="G", room="hall"
    )
    assert list_locations(site) == [expected]

    click_on_plan(page, (0.2, 0.5))
    click_button(page, "Move")
    click_on_plan(page, (0.8, 0.5))
    expect(page.get_by_text("Moved rx:hall/1.")).to_be_visible()
    assert list_locations(site) == [expected | {"x": pytest.approx(40, abs=0.2)}]

    select_access_point(page, "rx:hall/1")
    click_button(page, "Remove…")
    click_button(page, "Remove")
    expect(page.get_by_text("Removed rx:hall/1.")).to_be_visible()
    expect(get_area(page, "Access points only")).to_have_count(0)
    assert list_locations(site) == []


def test_first_access_point_is_placed_on_an_empty_site_only_once(page, open_console, sqlite_server):
    site = create_site(sqlite_server)
    open_console(site=site.name, view="mapping")
    press_map_keys(page, "Enter")
    fill_fields(page, {"Address": "rx:"})
    click_button(page, "Place")
    expect(page.get_by_role("alert")).to_contain_text("name after “rx:”")
    fill_fields(page, {"Address": "a4:2b:8c:10:22:f1", "x (m)": 3, "y (m)": 4, "Floor": "2"})
    click_button(page, "Place")
    expect(get_selected_floor(page)).to_have_text("2")
    click_button(page, "Add…")
    fill_fields(page, {"Address": "A4-2B-8C-10-22-F1", "Room": "attic"})
    click_button(page, "Place")
    expect(page.get_by_role("alert")).to_contain_text("is placed already")
    assert list_locations(site) == [make_location("a4:2b:8c:10:22:f1", 3, 4, floor="2")]


def test_edit_keeps_concurrent_changes(page, open_console, sqlite_server):
    site = create_site(sqlite_server, make_location("ap1", 0), make_location("ap2", 10))
    open_console(site=site.name, view="mapping")

    def edit_after_concurrent_write(name, concurrent_location):
        select_access_point(page, name)
        click_button(page, "Edit…")
        assert_status(site.patch(PATH, {"access_points": [concurrent_location]}))
        fill_fields(page, {"x (m)": 5})
        click_button(page, "Save")

    edit_after_concurrent_write("ap1", make_location("ap3", 30))
    expect(page.get_by_text("Saved ap1.")).to_be_visible()
    edit_after_concurrent_write("ap2", make_location("ap2", 20))
    expect(page.get_by_role("alert")).to_contain_text("ap2 was changed elsewhere")
    assert list_locations(site) == [make_location(f"ap{n}", x) for n, x in enumerate((5, 20, 30), 1)]


def test_radios_at_one_spot_move_together(page, open_console, sqlite_server):
    site = create_site(sqlite_server, make_location("ap1", 25, 10), make_location("ap2", 25, 10))
    upload_plan(sqlite_server, site.name)
    open_console(site=site.name, view="mapping")
    click_on_plan(page, (0.5, 0.5))
    click_button(page, "Move")
    click_on_plan(page, (0.1, 0.5))
    expect(page.get_by_text("Moved 2 access points.")).to_be_visible()
    assert [location["x"] for location in list_locations(site)] == [pytest.approx(5, abs=0.2)] * 2


def test_sheet_is_merged_or_replaces_only_what_was_previewed(page, open_console, sqlite_server):
    existing = make_location("ap1", 0, floor="G")
    site, imported = create_site(sqlite_server, existing), make_location("ap2", 7, 8, floor="G")
    sheet = make_file_payload("aps.csv", b"Kennung;x;y\nap2;7;8\n")
    open_console(site=site.name, view="mapping")
    page.locator("input[type=file]").set_input_files(sheet)
    expect(page.get_by_role("alert")).to_contain_text("“Column in the file: HEADER” with “Read as: bssid”")
    fill_fields(page, {"Column in the file": "Kennung"})
    click_button(page, "Preview again")
    click_button(page, "Import 1 access point")
    expect(page.get_by_role("button", name="ap2")).to_be_visible()
    assert list_locations(site) == [existing, imported]

    page.locator("input[type=file]").set_input_files(sheet)
    fill_fields(page, {"Column in the file": "Kennung"})
    page.get_by_label("Replace").check()
    click_button(page, "Preview again")
    expect(page.get_by_role("dialog")).to_contain_text("Removed1")
    assert_status(site.patch(PATH, {"access_points": [make_location("ap3", 1)]}))
    click_button(page, "Import 1 access point")
    expect(page.get_by_text("were changed elsewhere")).to_be_visible()
    click_button(page, "Preview again")
    expect(page.get_by_role("dialog")).to_contain_text("Removed2")
    click_button(page, "Import 1 access point")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert list_locations(site) == [imported]


def test_walks_show_their_placement_and_fill_the_survey_gap(page, open_console, sqlite_server):
    building = SimulatedBuilding(3, floor_count=1)
    site = create_site(sqlite_server, scans=simulate_end_surveys(building))
    upload_plan(sqlite_server, site.name, floor="1")
    for walk in (
        make_walk_json(building, "corridor", CORRIDOR),
        make_walk_json(SimulatedBuilding(4), "mall", CORRIDOR),
        make_walk_json(building, "upstairs", CORRIDOR) | {"floor": "9"},
    ):
        assert_status(site.post("/walks", walk), 201)
    scan_count = len(get_site_json(sqlite_server, site.name, "/estimated-scans", settled=True)["scans"])
    open_console(site=site.name, view="mapping")
    walks = page.get_by_role("list", name="walks").get_by_role("listitem")
    expect(walks.filter(has_text="corridor")).to_contain_text(f"uses {scan_count} of its 26 scans.Estimated")
    expect(walks.filter(has_text="mall")).to_contain_text("hears no access point that the survey uses")
    expect(walks.filter(has_text="upstairs")).to_contain_text("its floor has no survey")
    areas = [find_top_area_on_plan(page, x, y) for x, y in ((5, 10), (27, 10), (27, 1))]
    assert areas == ["Surveyed", "Estimated", None]


def test_suggestions_are_farthest_from_the_survey_and_ignore_excluded(page, open_console, sqlite_server):
    scans = [{"location": {"x": 2, "y": 10, "floor": "G"}, "signals": {"ap3": -50}}]
    locations = [make_location(f"ap{x}", x, 10, floor="G") for x in (3, 12, 22, 48)]
    site = create_site(sqlite_server, *locations, make_location("ap9", 0, floor="2"), scans=scans)
    assert_status(site.put("/access-point-rules/ap48", {"excluded": True}))
    upload_plan(sqlite_server, site.name, floor="G")
    open_console(site=site.name, view="mapping", floor="G")
    expect(page.get_by_role("list", name="suggested waypoints").get_by_role("button")).to_have_text(
        ["1. x 22.0, y 10.020.0 m from the survey", "2. x 12.0, y 10.010.0 m from the survey"]
    )
    expect(page.get_by_text("No survey yet: Floor 2.")).to_be_visible()
    areas = [find_top_area_on_plan(page, x, 10) for x in (4.5, 5.5, 36.5, 48)]
    assert areas == ["Surveyed", "Access points only", "Access points only", None]


def test_read_key_sees_rooms_but_cannot_edit(page, open_console, sqlite_server):
    scans = [{"location": {"room": "hall"}, "signals": {"ap1": -50}}]
    locations = {"bssid": "ap1", "room": "hall"}, {"bssid": "ap2", "room": "attic"}
    site = create_site(sqlite_server, *locations, scans=scans)
    key = assert_status(
        sqlite_server.admin_client.post("/v1/keys", json={"name": "r", "scopes": ["read"]}), 201
    )
    open_console(key["key"], site=site.name, view="mapping")
    tiles = page.get_by_role("list", name="Rooms").get_by_role("button")
    expect(tiles).to_have_text(["hallSurveyed", "atticAccess points only"])
    tiles.last.click()
    expect(page.get_by_role("region", name="Selection")).to_contain_text("ap2")
    expect(page.get_by_role("region", name="Selection").get_by_role("button")).to_have_text(["Close"])
    expect(page.get_by_role("button", name="Add…")).to_have_count(0)


def test_device_key_is_not_told_that_a_surveyed_floor_has_no_survey(page, open_console, sqlite_server):
    scans = [{"location": {"x": 2, "y": 10, "floor": "G"}, "device": "other", "signals": {"ap1": -50}}]
    site = create_site(sqlite_server, make_location("ap1", 2, 10, floor="G"), scans=scans)
    key_fields = {"name": "phone", "scopes": ["read"], "site": site.name, "device": "phone"}
    key = assert_status(sqlite_server.admin_client.post("/v1/keys", json=key_fields), 201)["key"]
    open_console(key, site=site.name, view="mapping")
    expect(page.get_by_text("This key shows only the scans of “phone”")).to_be_visible()
    expect(page.get_by_text("No survey yet")).to_have_count(0)
    open_tab(page, "Survey")
    expect(page.get_by_text("This key lists only the scans of “phone”")).to_be_visible()
    expect(page.get_by_text("Positions come from")).to_have_count(0)
