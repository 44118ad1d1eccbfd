"""Events, occupancy, history and webhooks."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from radiomap.domain.scans.signals import signals_to_json
from radiomap.simulation.building import SimulatedPosition
from tests.console.helpers import (
    click_button,
    fill_fields,
    get_selected_floor,
    get_site_json,
    make_square_zone,
    open_tab,
    put_zones,
)
from tests.support.server import ADMIN_KEY, ServerProcess


@pytest.fixture
def site_with_history(sqlite_server, site, building):
    """A site where the device "cart" has visited the zone "Dock" on floor 1 and is now on floor 2."""
    sqlite_server.admin_client.put(f"/v1/sites/{site}", json={"history_days": 1}).raise_for_status()
    put_zones(sqlite_server, site, make_square_zone("Dock", -5, -5, 18, floor="1"))
    positions = [SimulatedPosition(4, 4, 0)] * 8 + [SimulatedPosition(20, 16, 1)] * 8
    for index, position in enumerate(positions):
        measured_at = datetime.now(UTC) - timedelta(seconds=5 * (len(positions) - index))
        scan = {
            "device": "cart",
            "measured_at": measured_at.isoformat(),
            "signals": signals_to_json(building.simulate_scan(position)),
        }
        sqlite_server.admin_client.post(
            f"/v1/sites/{site}/location?settled=true&best_effort=true", json=scan
        ).raise_for_status()
    return site


def test_live_view_shows_events_and_occupancy(page, open_console, site_with_history):
    open_console(site=site_with_history)
    events = page.get_by_role("list", name="events").get_by_role("listitem").filter(has_text="Dock")
    expect(events).to_contain_text(["cart left Dock", "cart entered Dock"])
    occupancy = page.get_by_role("list", name="occupied places")
    expect(occupancy).to_contain_text("Floor 21 device")
    expect(occupancy).not_to_contain_text("Dock")


def test_device_bound_key_sees_events_and_visits_of_its_device(
    page, open_console, sqlite_server, site_with_history
):
    open_console(sqlite_server.create_key("read", site=site_with_history, device="cart"))
    expect(page.get_by_text("cart entered Dock")).to_be_visible()
    open_tab(page, "History")
    expect(page.get_by_role("button", name="cart in Dock")).to_be_visible()


def test_selecting_visit_seeks_path_to_entry_time(page, open_console, sqlite_server, site_with_history):
    get_site_json(sqlite_server, site_with_history, "/devices")
    open_console(site=site_with_history, view="history")
    page.get_by_role("button", name="cart in Dock").click()
    expect(page.get_by_role("heading", name="Path · 16 positions")).to_be_visible()
    expect(get_selected_floor(page)).to_have_text("1")
    expect(page.locator(".pin")).to_have_text("cart")
    page.get_by_role("button", name="cart on Floor 2").click()
    expect(get_selected_floor(page)).to_have_text("2")

    page.get_by_text("Export as CSV").click()
    for table, content in (("Positions", "cart"), ("Visits", "Dock"), ("Occupancy", "Dock")):
        with page.expect_download() as download:
            click_button(page, table)
        assert content in download.value.path().read_text()

    page.get_by_label("Time").select_option("custom")
    fill_fields(page, {"From": "2020-01-01T08:00", "To": "2020-01-01T09:00"})
    click_button(page, "Show")
    expect(page.locator(".pin")).to_have_count(0)
    page.reload()
    expect(page.get_by_role("heading", name="Path · 0 positions")).to_be_visible()


def test_webhook_can_be_created_tested_and_deleted(page, tmp_path):
    with ServerProcess(tmp_path, webhook_networks="127.0.0.0/8") as server:
        site = server.create_site()
        page.goto(f"{server.url}/console/#key={ADMIN_KEY}&site={site}")
        open_tab(page, "Settings")
        click_button(page, "New webhook…")
        fill_fields(page, {"URL": f"{server.url}/no-such-route"})
        page.get_by_label("Kind").select_option("zone")
        click_button(page, "Create webhook")
        assert page.get_by_label("Secret", exact=True).input_value().startswith("whsec_")
        click_button(page, "Done")
        expect(page.get_by_role("list", name="webhooks")).to_contain_text("kind zone · Nothing delivered yet")

        click_button(page, "Test")
        expect(page.get_by_text("The test did not arrive")).to_contain_text("404")
        click_button(page, "Delete…")
        click_button(page, "Delete webhook")
        expect(page.get_by_text("No webhooks found")).to_be_visible()
        assert get_site_json(server, site, "/webhooks")["webhooks"] == []
