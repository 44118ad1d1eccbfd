"""Drawing, editing and importing zones."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.console.helpers import (
    click_button,
    click_on_plan,
    delay_write_request,
    fill_fields,
    get_site_json,
    make_file_payload,
    make_square_zone,
    put_zones,
    upload_plan,
)
from tests.support.sites import make_scan_json
from tests.support.zones import make_feature_collection


@pytest.fixture
def unsurveyed_site(sqlite_server):
    site = sqlite_server.create_site()
    upload_plan(sqlite_server, site, floor="G")
    return site


def list_zones(server, site):
    return get_site_json(server, site, "/zones", coordinates="metres")["features"]


def get_rounded_vertices(zone):
    return [(round(x), round(y)) for x, y in zone["geometry"]["coordinates"][0][:-1]]


def test_zone_can_be_drawn_reshaped_and_deleted(page, open_console, sqlite_server, unsurveyed_site):
    open_console(site=unsurveyed_site, view="zones")
    click_button(page, "Draw a zone")
    click_on_plan(page, (0.2, 0.75), (0.9, 0.9))
    click_button(page, "Undo")
    click_on_plan(page, (0.6, 0.75), (0.6, 0.25))
    fill_fields(page, {"Name": "<b>Ward"})
    click_button(page, "Save zone")
    expect(page.locator(".zone-name")).to_have_text("<b>Ward")
    [zone] = list_zones(sqlite_server, unsurveyed_site)
    assert (zone["properties"]["floor"], set(get_rounded_vertices(zone))) == (
        "G",
        {(10, 5), (30, 5), (30, 15)},
    )

    click_on_plan(page, (0.55, 0.65))
    box = page.get_by_alt_text("Floor plan").bounding_box()
    page.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + 0.5 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.2 * box["width"], box["y"] + 0.25 * box["height"], steps=4)
    page.mouse.up()
    click_button(page, "Save zone")
    expect(page.get_by_role("list", name="zones")).to_be_visible()
    assert set(get_rounded_vertices(list_zones(sqlite_server, unsurveyed_site)[0])) == {
        (10, 5),
        (30, 5),
        (30, 15),
        (10, 15),
    }

    page.get_by_role("list", name="zones").get_by_role("button").click()
    click_button(page, "Delete…")
    click_button(page, "Delete zone")
    expect(page.get_by_text("No zones yet")).to_be_visible()
    assert list_zones(sqlite_server, unsurveyed_site) == []


def list_zone_labels(server, site):
    return [
        (zone["properties"]["name"], zone["properties"].get("floor")) for zone in list_zones(server, site)
    ]


def choose_zone_file(page, *features, encoding="utf-8"):
    content = json.dumps(make_feature_collection(*features)).encode(encoding)
    page.locator("input[type=file]").set_input_files(make_file_payload("zones.geojson", content))
    return page.get_by_role("dialog")


def confirm_import(page):
    with page.expect_response("**/image"):
        click_button(page, "Import")


def test_zone_is_stored_on_the_floor_that_is_shown(page, open_console, sqlite_server, unsurveyed_site):
    upload_plan(sqlite_server, unsurveyed_site, floor="2")
    put_zones(sqlite_server, unsurveyed_site, make_square_zone("Stairs", 0, 0, 4))
    open_console(site=unsurveyed_site, view="zones", floor="G")
    floor_picker = page.get_by_role("group", name="Floor")
    click_button(page, "Draw a zone")
    click_on_plan(page, (0.2, 0.75))
    click_button(floor_picker, "2")
    click_on_plan(page, (0.6, 0.75), (0.6, 0.25))
    fill_fields(page, {"Name": "Ward"})
    click_button(page, "Save zone")
    expect(page.get_by_text("Saved “Ward” on Floor 2.")).to_be_visible()

    page.get_by_role("button", name="Stairs").click()
    click_button(floor_picker, "G")
    click_button(page, "Save zone")
    expect(page.get_by_text("Saved “Stairs” on every floor.")).to_be_visible()
    assert list_zone_labels(sqlite_server, unsurveyed_site) == [("Stairs", None), ("Ward", "2")]


def test_zone_keeps_its_building_after_a_floor_without_one(
    page, open_console, sqlite_server, unsurveyed_site
):
    upload_plan(sqlite_server, unsurveyed_site, building="East", floor="2")
    put_zones(sqlite_server, unsurveyed_site, make_square_zone("Ward", 0, 0, 4, building="East", floor="2"))
    open_console(site=unsurveyed_site, view="zones", building="East", floor="2")
    page.get_by_role("button", name="Ward").click()
    for building in ("", "East"):
        page.locator("select[aria-label=Building]").select_option(building)
        expect(page.locator("input[name=building]")).to_have_value(building)


def test_edit_keeps_the_building_of_other_zones(page, open_console, sqlite_server, unsurveyed_site):
    rooms = [make_square_zone(name, 0, 0, 4, indoor="room", level="G") for name in ("Lift", "Ward")]
    sqlite_server.admin_client.post(
        f"/v1/sites/{unsurveyed_site}/zones?building=main", json=make_feature_collection(*rooms)
    ).raise_for_status()
    open_console(site=unsurveyed_site, view="zones")
    page.get_by_role("button", name="Lift").click()
    click_button(page, "Delete…")
    click_button(page, "Delete zone")
    expect(page.get_by_text("Deleted “Lift”.")).to_be_visible()
    [zone] = list_zones(sqlite_server, unsurveyed_site)
    assert zone["properties"].get("building") == "main"


def test_clearing_the_floor_overrides_imported_levels(page, open_console, sqlite_server, unsurveyed_site):
    put_zones(
        sqlite_server,
        unsurveyed_site,
        make_square_zone("Lift", 0, 0, 4, Level="G", ref="L1"),
        make_square_zone("Stairs", 8, 0, 4, floor="G", level_id="L0"),
    )
    open_console(site=unsurveyed_site, view="zones")
    for name in ("Lift", "Stairs"):
        page.get_by_role("button", name=name).click()
        fill_fields(page.get_by_role("region", name="Zone"), {"Floor": ""})
        click_button(page, "Save zone")
        expect(page.get_by_text(f"Saved “{name}” on every floor.")).to_be_visible()
    assert [zone["properties"] for zone in list_zones(sqlite_server, unsurveyed_site)] == [
        {"name": "Lift", "ref": "L1"},
        {"name": "Stairs"},
    ]


def test_import_is_offered_only_with_a_current_preview(page, open_console, sqlite_server, unsurveyed_site):
    put_zones(sqlite_server, unsurveyed_site, make_square_zone("old", 0, 0, 8))
    open_console(site=unsurveyed_site, view="zones")
    dialog = choose_zone_file(page, make_square_zone(None, 0, 0, 8, ref="1.02"))
    import_button = dialog.get_by_role("button", name="Import")
    expect(dialog).to_contain_text("The file has no usable zone.")
    expect(import_button).to_have_count(0)
    dialog.get_by_label("Name the unnamed polygons by").select_option("ref")
    expect(import_button).to_be_visible()
    with delay_write_request(page, "**/zones?*"):
        dialog.get_by_label("The site’s other zones").select_option(label="Delete them")
        expect(import_button).to_have_count(0)
    expect(dialog).to_contain_text("It deletes 1 zone")
    expect(import_button).to_be_visible()


def test_import_keeps_floors_and_does_not_duplicate_zones(page, open_console, sqlite_server, unsurveyed_site):
    put_zones(sqlite_server, unsurveyed_site, make_square_zone("old", 0, 0, 8, floor="G"))
    open_console(site=unsurveyed_site, view="zones")
    features = make_square_zone("east", 0, 0, 8, Floor="3"), make_square_zone("west", 0, 0, 8)
    for encoding in ("utf-8-sig", "utf-16"):
        dialog = choose_zone_file(page, *features, encoding=encoding)
        expect(dialog).to_contain_text("1 zone without a floor")
        fill_fields(dialog, {"Floor": "G"})
        expect(dialog).to_contain_text("Floors: 3, G.")
        confirm_import(page)
        assert list_zone_labels(sqlite_server, unsurveyed_site) == [
            ("old", "G"),
            ("east", "3"),
            ("west", "G"),
        ]

    dialog = choose_zone_file(page, features[0])
    expect(dialog).to_contain_text("It replaces 1 zone")
    dialog.get_by_label("The site’s other zones").select_option(label="Delete them")
    expect(dialog).to_contain_text("It deletes 2 zones")
    click_button(page, "Import")
    expect(page.get_by_text("Deleted 2 zones.")).to_be_visible()
    assert list_zone_labels(sqlite_server, unsurveyed_site) == [("east", "3")]


def test_import_counts_skipped_features_and_unsurveyed_zones(page, open_console, sqlite_server):
    site = sqlite_server.create_site([{"location": {"x": 5, "y": 5, "floor": "1"}, "signals": {"ap": -50}}])
    open_console(site=site, view="zones")
    dialog = choose_zone_file(
        page,
        make_square_zone("Shop", 0, 0, 8, level="1"),
        make_square_zone(None, 10, 0, 8, level="1", ref="1.02"),
        make_square_zone("Door", 0, 0, 8) | {"geometry": {"type": "Point", "coordinates": [0, 0]}},
    )
    expect(dialog.locator("summary")).to_have_text(
        ["Skips 1 feature without a name", "Skips 1 feature without a polygon"]
    )
    dialog.get_by_label("Name the unnamed polygons by").select_option("ref")
    expect(dialog).to_contain_text("No survey scan lies in 1 zone")
    click_button(page, "Import")
    expect(page.get_by_text("Imported 2 zones, 1 of them unsurveyed. Skipped 1 feature.")).to_be_visible()
    expect(page.get_by_role("list", name="zones").get_by_role("button")).to_have_text(
        ["ShopFloor 1", "1.02Floor 1 · unsurveyed"]
    )


def test_features_of_one_zone_are_edited_and_deleted_together(
    page, open_console, sqlite_server, unsurveyed_site
):
    parts = [
        make_square_zone("Ward", x, 0, 8, floor="G") | {"id": index} for index, x in enumerate((0, 20, 0))
    ]
    put_zones(sqlite_server, unsurveyed_site, *parts, make_square_zone("Ward", 0, 0, 8, floor="2"))
    open_console(site=unsurveyed_site, view="zones")
    page.get_by_role("button", name="Ward Floor G").click()
    fill_fields(page, {"Name": "Clinic"})
    click_button(page, "Save zone")
    expect(page.get_by_role("heading", name="2 zones")).to_be_visible()
    assert [
        (zone.get("id"), zone["properties"]["name"], get_rounded_vertices(zone)[0])
        for zone in list_zones(sqlite_server, unsurveyed_site)
    ] == [(0, "Clinic", (0, 0)), (1, "Clinic", (20, 0)), (None, "Ward", (0, 0))]

    page.get_by_role("button", name="Clinic").click()
    click_button(page, "Delete…")
    click_button(page, "Delete zone")
    expect(page.get_by_text("Deleted “Clinic”.")).to_be_visible()
    assert list_zone_labels(sqlite_server, unsurveyed_site) == [("Ward", "2")]


def test_zone_errors_name_no_api_parameter(page, open_console, unsurveyed_site):
    open_console(site=unsurveyed_site, view="zones")
    dialog = choose_zone_file(page, make_square_zone("Ward", 13.4, 52.5, 0.0001))
    expect(dialog.get_by_role("alert").first).to_contain_text("require a site origin")
    expect(dialog).not_to_contain_text("coordinates=")
    click_button(page, "Cancel")

    click_button(page, "Draw a zone")
    click_on_plan(page, (0.2, 0.8), (0.6, 0.2), (0.6, 0.8), (0.1, 0.3))
    fill_fields(page, {"Name": "Ward"})
    click_button(page, "Save zone")
    expect(page.get_by_role("alert")).to_have_text(re.compile("^The outline crosses"))
    click_button(page, "Undo")
    fill_fields(page, {"Name": "w" * 1000})
    click_button(page, "Save zone")
    expect(page.get_by_role("alert")).to_have_text(re.compile("^Name: "))


def test_room_only_floor_explains_zones_and_links_to_plans(page, open_console, sqlite_server):
    open_console(site=sqlite_server.create_site([make_scan_json()]), view="zones")
    expect(page.get_by_text("This floor is surveyed by room")).to_be_visible()
    expect(page.get_by_role("button", name="Draw a zone")).to_be_hidden()
    page.get_by_role("link", name="Upload a plan").click()
    expect(page.get_by_role("button", name="Upload a plan…")).to_be_visible()
    expect(page.get_by_text("choose two points")).to_be_hidden()


def test_concurrent_zone_change_is_not_overwritten(page, open_console, sqlite_server, unsurveyed_site):
    open_console(site=unsurveyed_site, view="zones")
    click_button(page, "Draw a zone")
    put_zones(sqlite_server, unsurveyed_site, make_square_zone("theirs", 0, 0, 8))
    click_on_plan(page, (0.2, 0.75), (0.6, 0.75), (0.6, 0.25))
    fill_fields(page, {"Name": "mine"})
    click_button(page, "Save zone")
    expect(page.get_by_role("alert")).to_contain_text("changed elsewhere")
    assert [zone["properties"]["name"] for zone in list_zones(sqlite_server, unsurveyed_site)] == ["theirs"]


def test_map_key_gets_read_only_zones_view(page, open_console, sqlite_server, unsurveyed_site):
    put_zones(sqlite_server, unsurveyed_site, make_square_zone("Dock", 0, 0, 8))
    open_console(sqlite_server.create_key("map", site=unsurveyed_site))
    expect(page.locator(".zone-name")).to_have_text("Dock")
    expect(page.get_by_alt_text("Floor plan")).to_be_visible()
    expect(page.get_by_text("Changing zones needs the admin scope")).to_be_visible()
