"""The History view."""

import csv
import io
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from radiomap.domain.devices.device import StoredFix, StoredPosition
from radiomap.storage import sites
from radiomap.storage.database import Database
from radiomap.storage.devices import history
from tests.console.helpers import click_button, fill_fields
from tests.support.device_scans import format_time_ago, make_device_scans
from tests.support.server import ADMIN_KEY, ServerProcess, wait_until
from tests.support.sites import ATTIC_SIGNALS, KITCHEN_SIGNALS, STUDY_SIGNALS, SiteClient, assert_status


@pytest.fixture
def site(sqlite_server):
    return SiteClient.create(sqlite_server, history_days=1)


def report_at(site, signals, seconds_ago, device="pump"):
    site.locate_batch([{"device": device, "measured_at": format_time_ago(seconds_ago), "signals": signals}])


def get_visit_row(page, title):
    return page.get_by_role("list", name="visits").get_by_role("button", name=title)


def expect_current_fix(page, site, room):
    """Assert that the slider is at the time and in the room of the only visit to `room`."""
    [visit] = assert_status(site.get("/visits", name=room))["visits"]
    entry_time = page.evaluate("(time) => new Date(time).toLocaleTimeString()", visit["entered_at"])
    expect(page.get_by_role("slider").locator("+ p")).to_contain_text(f"{entry_time} · {room}")


def test_visit_beyond_position_limit_is_shown_at_its_entry(page, open_console, site):
    site.locate_batch(make_device_scans(KITCHEN_SIGNALS, STUDY_SIGNALS, ATTIC_SIGNALS, interval_s=900))
    start_time = time.time() - 2600
    fixes = [
        StoredFix("pump", start_time + index / 20, StoredPosition(room="hall")) for index in range(10_500)
    ]
    with closing(Database(site.server.database_url)) as database, database.write() as connection:
        history.insert_fixes(connection, sites.get_site(connection, site.name).id, fixes)

    open_console(site=site.name, view="history", device="pump")
    expect(page.get_by_role("heading", name="Path · 10,503 positions")).to_be_visible()
    for room in ("study", "kitchen"):
        get_visit_row(page, f"pump in {room}").click()
        expect_current_fix(page, site, room)
    expect(page.get_by_text("Only the 10,000 from")).to_be_visible()
    click_button(page, "Later positions")
    expect(page.get_by_text("Only the 504 from")).to_be_visible()
    expect(page.get_by_role("heading", name="Path · 10,503 positions")).to_be_visible()
    expect(page.get_by_role("button", name="Later positions")).to_have_count(0)


def test_visit_without_position_in_period_is_shown_at_its_entry(page, open_console, site):
    report_at(site, KITCHEN_SIGNALS, 7200)
    report_at(site, STUDY_SIGNALS, 600)
    open_console(site=site.name, view="history", device="pump")
    get_visit_row(page, "pump in kitchen").click()
    expect_current_fix(page, site, "kitchen")


def test_visit_without_stored_position_shows_no_other_position(page, open_console, sqlite_server):
    site = SiteClient.create(sqlite_server)
    report_at(site, KITCHEN_SIGNALS, 1200)
    assert_status(site.put(json={"history_days": 1}))
    report_at(site, STUDY_SIGNALS, 600)
    open_console(site=site.name, view="history", device="pump")
    get_visit_row(page, "pump in kitchen").click()
    expect(page.get_by_text("No position is kept from that visit.")).to_be_visible()
    expect(page.locator(".pin")).to_have_count(0)


def test_open_visit_of_silent_device_ends_at_its_last_position(page, open_console, site):
    for seconds_ago in (3000, 2400):
        report_at(site, KITCHEN_SIGNALS, seconds_ago)
    report_at(site, STUDY_SIGNALS, 0, device="cart")
    open_console(site=site.name, view="history")
    expect(get_visit_row(page, "cart in study")).to_contain_text("still there")
    silent_row = get_visit_row(page, "pump in kitchen")
    expect(silent_row).to_contain_text("last seen 40 min ago")
    expect(silent_row).not_to_contain_text("still there")
    expect(silent_row.locator(".row-end")).to_have_text("10 min")


def test_visit_shows_why_it_ended(page, open_console, site):
    site.locate_batch(make_device_scans(KITCHEN_SIGNALS, STUDY_SIGNALS, interval_s=600))
    assert_status(site.put(json={"away_after_s": 1}))
    wait_until(lambda: assert_status(site.get("/devices", present=False))["devices"])
    open_console(site=site.name, view="history")
    expect(get_visit_row(page, "pump in study")).to_contain_text("stopped reporting")
    expect(get_visit_row(page, "pump in kitchen")).not_to_contain_text("stopped reporting")


@pytest.mark.parametrize("period", [{}, {"period": "custom", "from": "2020-01-01T00:00"}])
def test_occupancy_export_counts_only_chosen_device(page, open_console, site, period):
    report_at(site, KITCHEN_SIGNALS, 60)
    report_at(site, STUDY_SIGNALS, 60, device="cart")
    open_console(site=site.name, view="history", device="pump", **period)
    page.get_by_text("Export as CSV").click()
    with page.expect_download() as download:
        click_button(page, "Occupancy")
    rows = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert {(row["name"], row["count"]) for row in rows if row["kind"] != "floor"} == {
        (site.name, "1"),
        ("kitchen", "1"),
    }


@pytest.mark.parametrize(("width", "height"), [(1280, 800), (390, 844), (844, 390)])
def test_from_and_to_fields_fit_without_overlap(page, open_console, site, width, height):
    page.set_viewport_size({"width": width, "height": height})
    open_console(site=site.name, view="history", period="custom")
    fields = [page.get_by_label(label, exact=True) for label in ("From", "To")]
    first, second = (field.bounding_box() for field in fields)
    assert first["x"] + first["width"] <= second["x"] or first["y"] + first["height"] <= second["y"]
    assert second["x"] + second["width"] <= width
    content_width = fields[0].evaluate(
        "(input) => { input.style.width = 'max-content'; return input.getBoundingClientRect().width; }"
    )
    assert first["width"] >= content_width


def test_reversed_period_in_route_can_be_corrected(page, open_console, site):
    period = {"period": "custom", "from": "2020-01-02T00:00", "to": "2020-01-01T00:00"}
    open_console(site=site.name, view="history", **period)
    expect(page.get_by_text("“From” must come before “To”.")).to_be_visible()
    fill_fields(page, {"To": "2020-01-03T00:00"})
    click_button(page, "Show")
    expect(page.get_by_role("heading", name="0 visits")).to_be_visible()


def test_device_without_position_in_period_is_explained(page, open_console, site):
    assert site.put("/devices/spare", {}).is_success
    open_console(site=site.name, view="history", device="spare")
    expect(page.get_by_text("It is registered, and has had no position yet.")).to_be_visible()

    report_at(site, KITCHEN_SIGNALS, 7200)
    open_console(site=site.name, view="history", device="pump")
    click_button(page, "Show its last hour")
    expect(page.get_by_role("heading", name="Path · 1 position")).to_be_visible()
    expect_current_fix(page, site, "kitchen")


def test_expired_device_can_be_erased(page, tmp_path):
    with ServerProcess(tmp_path, fix_ttl_s=1) as server:
        site = SiteClient.create(server, history_days=1)
        report_at(site, KITCHEN_SIGNALS, 600)
        report_at(site, STUDY_SIGNALS, 600, device="cart")
        wait_until(lambda: not site.get_device_rooms())
        page.goto(f"{server.url}/console/#key={ADMIN_KEY}&site={site.name}&view=history")
        get_visit_row(page, "pump in kitchen").click()
        click_button(page, "Erase…")
        click_button(page, "Erase device")
        expect(page.get_by_role("heading", name="Path · 0 positions")).to_be_visible()
        assert [fix["device"] for fix in assert_status(site.get("/history"))["fixes"]] == ["cart"]
