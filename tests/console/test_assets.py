"""The device registry: registration, attributes, sheets and search."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.helpers import click_button, fill_fields, make_file_payload, make_square_zone, put_zones
from tests.support.sites import SiteClient, assert_status


@pytest.fixture
def site(sqlite_server):
    return SiteClient.create(sqlite_server)


def register_device(site, device, **attributes):
    site.put(f"/devices/{device}", {"attributes": attributes}).raise_for_status()


def get_attributes(site):
    devices = assert_status(site.get("/devices", registered=True))["devices"]
    return {entry["device"]: entry["attributes"] for entry in devices}


def get_device_names(page):
    return page.get_by_role("list", name="devices").locator("strong")


def fill_attribute(dialog, index, name, value):
    dialog.get_by_label("Attribute", exact=True).nth(index).fill(name)
    dialog.get_by_label("Value", exact=True).nth(index).fill(value)


@pytest.mark.parametrize("device", ["ward 7/<b>pump?", ".."])
def test_device_can_be_registered_edited_and_unregistered(page, open_console, site, device):
    open_console(site=site.name, view="assets")
    expect(page.get_by_text("No devices yet")).to_be_visible()
    click_button(page, "Register a device")
    dialog = page.get_by_role("dialog")
    fill_fields(dialog, {"Device": device})
    fill_attribute(dialog, 0, "type", "pump")
    click_button(dialog, "Add attribute")
    fill_attribute(dialog, 1, "Type", "bed")
    click_button(dialog, "Register")
    expect(dialog.get_by_role("alert")).to_have_text("The attribute “Type” is listed twice.")
    fill_attribute(dialog, 1, "owner", "<b>ICU")
    click_button(dialog, "Register")
    expect(page.get_by_role("listitem")).to_contain_text(f"{device}Has never reportedtype: pumpowner: <b>ICU")
    assert get_attributes(site) == {device: {"type": "pump", "owner": "<b>ICU"}}

    click_button(page, "Edit…")
    dialog.get_by_role("button", name="Remove").last.click()
    fill_attribute(dialog, 0, "Type", "bed")
    click_button(dialog, "Save attributes")
    expect(page.get_by_role("listitem")).to_contain_text("Type: bed")
    assert get_attributes(site) == {device: {"Type": "bed"}}

    click_button(page, "Unregister…")
    click_button(dialog, "Unregister")
    expect(page.get_by_text("No devices yet")).to_be_visible()
    assert get_attributes(site) == {}


def test_stale_forms_preserve_changes_made_elsewhere(page, open_console, site):
    register_device(site, "pump-7", status="free", owner="ICU", color="red")
    open_console(site=site.name, view="assets")
    click_button(page, "Edit…")
    register_device(site, "pump-7", status="free", owner="ER", serial="12")
    dialog = page.get_by_role("dialog")
    fill_attribute(dialog, 0, "status", "in use")
    click_button(dialog, "Save attributes")
    expect(page.get_by_role("listitem")).to_contain_text("status: in use")
    expected = {"pump-7": {"status": "in use", "owner": "ER", "serial": "12"}}
    assert get_attributes(site) == expected

    click_button(page, "Register a device")
    fill_fields(dialog, {"Device": "PUMP-7"})
    click_button(dialog, "Register")
    expect(dialog.get_by_role("alert")).to_contain_text("is registered already")
    assert get_attributes(site) == expected

    click_button(dialog, "Cancel")
    click_button(page, "Edit…")
    assert_status(site.delete("/registrations/pump-7"), 204)
    click_button(dialog, "Save attributes")
    expect(dialog.get_by_role("alert")).to_contain_text("is no longer registered")
    assert get_attributes(site) == {}


def test_sheet_is_previewed_then_imported(page, open_console, site):
    register_device(site, "a", type="chair")
    open_console(site=site.name, view="assets")
    sheet = make_file_payload("pumps.csv", b"serial,type\na,pump\nb,bed\n007,bed\n")
    page.locator("input[type=file]").set_input_files(sheet)
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("alert")).to_contain_text("as in “Device column: HEADER”")
    fill_fields(dialog, {"Device column": "serial"})
    expect(dialog).to_contain_text("New2Changed1Unchanged0")
    assert get_attributes(site) == {"a": {"type": "chair"}}
    click_button(dialog, "Import 3 devices")
    expect(get_device_names(page)).to_have_text(["007", "a", "b"])
    assert get_attributes(site) == {"007": {"type": "bed"}, "a": {"type": "pump"}, "b": {"type": "bed"}}


def test_search_is_filtered_and_paged_by_server(page, open_console, site):
    rows = "".join(f'tag-{index:03},{("pump", "bed")[index % 2]},"{index}, east"\n' for index in range(300))
    assert_status(site.post("/devices", content=f"device,type,ward\n{rows}".encode()))
    open_console(site=site.name, view="assets")
    expect(page.get_by_text("Showing 100; there are more")).to_be_visible()

    fill_fields(page, {"Attributes": "Type: BED"})
    click_button(page, "Search")
    expect(get_device_names(page).first).to_have_text("tag-001")
    click_button(page, "Show more")
    expect(get_device_names(page)).to_have_text([f"tag-{index:03}" for index in range(1, 300, 2)])
    expect(page.get_by_role("button", name="Show more")).to_be_hidden()

    fill_fields(page, {"Attributes": "ward: 299, east, type: bed"})
    click_button(page, "Search")
    expect(get_device_names(page)).to_have_text(["tag-299"])
    page.reload()
    expect(get_device_names(page)).to_have_text(["tag-299"])

    for invalid_filter in ("pump", f"type: {'x' * 201}"):
        fill_fields(page, {"Attributes": invalid_filter})
        click_button(page, "Search")
        expect(page.get_by_role("alert")).to_contain_text("give a name and a value")
        click_button(page, "Clear")
    expect(get_device_names(page)).to_have_count(100)

    fill_fields(page, {"Name": "G-29"})
    click_button(page, "Search")
    expect(get_device_names(page)).to_have_text([f"tag-{index}" for index in range(290, 300)])


def test_search_by_zone_and_silence_links_to_live_and_history(page, open_console, site):
    put_zones(site.server, site.name, make_square_zone("Cooking", -8, -8, 16))
    register_device(site, "spare")
    for _ in range(3):
        site.get_calibrated_fix(device="cart")
    open_console(site.server.create_key("devices", site=site.name), site=site.name, view="assets")
    expect(get_device_names(page)).to_have_text(["cart", "spare"])
    expect(page.get_by_role("button", name=re.compile("egister|Edit|Import"))).to_have_count(0)
    page.get_by_label("Silent for").select_option("1 hour or more")
    expect(page.get_by_text("No device matches")).to_be_visible()

    click_button(page, "Clear")
    fill_fields(page, {"Zone": "cooking"})
    click_button(page, "Search")
    expect(get_device_names(page)).to_have_text(["cart"])
    row = page.get_by_role("list", name="devices").get_by_role("listitem")
    expect(row).to_contain_text("Not registered · kitchen")
    expect(row.get_by_role("link", name="History")).to_have_attribute(
        "href", f"#site={site.name}&view=history&device=cart"
    )
    row.get_by_role("link", name="Live").click()
    expect(page.get_by_role("region", name="Followed device")).to_contain_text("cart")
    page.go_back()
    expect(page.get_by_label("Zone")).to_have_value("cooking")
