"""The Live view."""

from playwright.sync_api import expect

from radiomap.simulation.building import SimulatedPosition
from tests.console.helpers import click_button, get_selected_floor, make_png, open_tab, report_scan
from tests.support.sites import SiteClient, assert_status

FLOOR_1_POSITION, FLOOR_2_POSITION = SimulatedPosition(4, 4, 0), SimulatedPosition(20, 16, 1)


def test_live_view_opens_occupied_floor_and_follows_device_across_floors(
    page, open_console, sqlite_server, site, building
):
    report_scan(sqlite_server, site, "cart", building.simulate_scan(FLOOR_2_POSITION))
    open_console(site=site)
    expect(get_selected_floor(page)).to_have_text("2")
    page.get_by_role("button", name="cart").click()
    for _ in range(5):
        report_scan(sqlite_server, site, "cart", building.simulate_scan(FLOOR_1_POSITION))
    expect(get_selected_floor(page)).to_have_text("1")
    expect(page.locator(".pin")).to_have_text("cart")


def test_device_can_be_searched_and_erased_without_changing_other_colors(
    page, open_console, sqlite_server, site, building
):
    for index in range(12):
        report_scan(sqlite_server, site, f"cart/{index:02}", building.simulate_scan(FLOOR_1_POSITION))
    open_console(site=site)
    last_pin = page.locator(".pin", has_text="cart/11")
    color = last_pin.get_attribute("style")
    page.get_by_role("searchbox", name="devices").fill("cart/03")
    expect(page.locator(".pin")).to_have_text(["cart/03"])

    page.get_by_role("list", name="devices").get_by_role("button").click()
    click_button(page, "Erase…")
    click_button(page, "Erase device")
    expect(page.get_by_text("Connected · 11 devices")).to_be_visible()
    expect(page.locator(".pin")).to_have_count(0)
    page.reload()
    expect(last_pin).to_have_attribute("style", color)


def test_live_view_reconnects_and_shows_new_plan_and_site_deletion(page, open_console, sqlite_server, site):
    page.route("**/devices*", lambda route: route.abort())
    open_console(site=site)
    expect(page.get_by_text("Connection lost")).to_be_visible()
    page.unroute("**/devices*")
    expect(page.get_by_text("No device has reported")).to_be_visible()

    sqlite_server.admin_client.post(
        f"/v1/sites/{site}/plans?floor=1", content=make_png(50, 20)
    ).raise_for_status()
    expect(page.get_by_alt_text("Floor plan")).to_be_visible()

    sqlite_server.admin_client.delete(f"/v1/sites/{site}").raise_for_status()
    expect(page.get_by_role("alert")).to_contain_text(site)
    expect(page.get_by_text("Connected")).to_have_count(0)


def test_live_tabs_do_not_exhaust_browser_connection_limit(page, open_console, site):
    tabs = [page, *(page.context.new_page() for _ in range(6))]
    for tab in tabs:
        open_console(tab=tab, site=site)
        expect(tab.get_by_text("Connected")).to_be_visible()
    open_tab(page, "Survey")
    expect(page.get_by_text("Walks (4)")).to_be_visible()


def test_room_only_site_lists_devices_per_room(page, open_console, sqlite_server):
    signals_by_room = {
        "hall": {"ap1": -40, "ap2": -80, "ap3": -70},
        "loft": {"ap1": -80, "ap2": -40, "ap3": -50},
    }
    site = sqlite_server.create_site(
        [{"location": {"room": room}, "signals": signals_by_room[room]} for room in signals_by_room]
    )
    open_console(site=site)
    report_scan(sqlite_server, site, "tablet", signals_by_room["loft"])
    expect(page.locator(".room")).to_have_text(["hallNo devices", "lofttablet"])


def test_device_in_route_is_followed_in_any_letter_case(page, open_console, sqlite_server, site, building):
    report_scan(sqlite_server, site, "pump", building.simulate_scan(FLOOR_1_POSITION))
    report_scan(sqlite_server, site, "Cart", building.simulate_scan(FLOOR_2_POSITION))
    open_console(site=site, view="live", device="cart")
    expect(page.get_by_role("region", name="Followed device")).to_contain_text("Floor 2")
    expect(page.locator(".pin")).to_have_text("Cart")


def test_registered_device_is_followed_before_its_first_position(page, open_console, sqlite_server):
    site = SiteClient.create(sqlite_server)
    assert site.put("/devices/pump", {}).is_success
    open_console(site=site.name, view="live", device="pump")
    card = page.get_by_role("region", name="Followed device")
    expect(card).to_contain_text("It is registered, and has had no position yet.")
    expect(page.get_by_text("1 registered device has had no position yet.")).to_be_visible()
    expect(page.get_by_text("Connected · 0 devices")).to_be_visible()

    site.get_calibrated_fix(device="pump")
    expect(card).to_contain_text("kitchen")
    expect(page.get_by_text("no position yet")).to_have_count(0)


def test_unknown_device_in_route_is_explained(page, open_console, sqlite_server, site, building):
    report_scan(sqlite_server, site, "cart", building.simulate_scan(FLOOR_2_POSITION))
    open_console(site=site, view="live", device="pump")
    expect(page.get_by_role("region", name="Followed device")).to_contain_text("It has no recent position.")
    expect(page.locator(".pin")).to_have_text("cart")


def test_exit_event_shows_its_reason(page, open_console, sqlite_server):
    site = SiteClient.create(sqlite_server, away_after_s=1)
    site.get_calibrated_fix(device="pump")
    open_console(site=site.name, view="live")
    events = page.get_by_role("list", name="events").get_by_role("listitem")
    expect(events.filter(has_text="pump left kitchen")).to_contain_text("stopped reporting")


def test_deleting_history_clears_event_list(page, open_console, sqlite_server):
    site = SiteClient.create(sqlite_server, history_days=1)
    site.get_calibrated_fix(device="pump")
    open_console(site=site.name, view="live")
    expect(page.get_by_text("pump entered kitchen")).to_be_visible()
    assert_status(site.put(json={"history_days": 0}))
    expect(page.get_by_role("list", name="events")).to_have_text("No events found.")
    site.get_calibrated_fix(device="cart")
    expect(page.get_by_text("cart entered kitchen")).to_be_visible()
