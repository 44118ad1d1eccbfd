"""Captures, which store the scans of a reporting device at one location."""

import re

import pytest
from playwright.sync_api import expect

from radiomap.simulation.building import SimulatedPosition
from tests.console.helpers import (
    click_button,
    click_on_plan,
    fill_fields,
    get_site_json,
    list_stored_scans,
    open_tab,
    report_scan,
    upload_plan,
)
from tests.support.server import wait_until


@pytest.fixture
def unsurveyed_site(sqlite_server):
    site = sqlite_server.create_site()
    upload_plan(sqlite_server, site, floor="3")
    return site


@pytest.fixture
def send_scan(sqlite_server, unsurveyed_site, building):
    return lambda: report_scan(
        sqlite_server, unsurveyed_site, "surveyor", building.simulate_scan(SimulatedPosition(10, 15, 0))
    )


@pytest.fixture
def active_capture(page, open_console, unsurveyed_site):
    open_console(site=unsurveyed_site, view="live")
    open_tab(page, "Survey")
    expect(page.get_by_text("No scans yet")).to_be_visible()
    click_on_plan(page, (0.2, 0.25))
    fill_fields(page, {"Device": "surveyor", "Seconds": 120})
    click_button(page, "Start capture")
    expect(page.get_by_text("Waiting for the first scan")).to_be_visible()


def list_captures(server, site):
    return get_site_json(server, site, "/captures")["captures"]


def test_capture_stores_scans_at_clicked_position_despite_failed_requests(
    page, active_capture, sqlite_server, unsurveyed_site, send_scan
):
    page.route("**/captures/*", lambda route: route.abort())
    expect(page.get_by_text("The capture may still be running")).to_be_visible()

    def send_and_list_scans():
        send_scan()
        return list_stored_scans(sqlite_server, unsurveyed_site)

    location = wait_until(send_and_list_scans)[0]["location"]
    assert location == {"x": pytest.approx(10, abs=0.2), "y": pytest.approx(15, abs=0.2), "floor": "3"}

    click_button(page, "Stop")
    page.unroute("**/captures/*")
    expect(page.get_by_text(re.compile(r"Stored \d+ scans?\."))).to_be_visible()
    expect(page.get_by_text("Walks (1)")).to_be_visible()
    assert list_captures(sqlite_server, unsurveyed_site) == []


@pytest.mark.parametrize("navigation_method", ["go_back", "reload"])
def test_navigating_away_stops_capture(
    page, active_capture, sqlite_server, unsurveyed_site, navigation_method
):
    getattr(page, navigation_method)()
    assert wait_until(lambda: not list_captures(sqlite_server, unsurveyed_site))


def test_cached_scan_is_not_stored_at_next_position(
    page, active_capture, sqlite_server, unsurveyed_site, building
):
    def send_and_list_x_coordinates(signals):
        report_scan(sqlite_server, unsurveyed_site, "surveyor", signals)
        return [round(scan["location"]["x"]) for scan in list_stored_scans(sqlite_server, unsurveyed_site)]

    first, second = (building.simulate_scan(SimulatedPosition(x, 15, 0)) for x in (10, 20))
    wait_until(lambda: send_and_list_x_coordinates(first))
    click_button(page, "Stop")
    expect(page.get_by_text("Walks (1)")).to_be_visible()
    click_button(page, "I am here…")
    fill_fields(page, {"x (m)": 20, "y (m)": 15})
    click_button(page, "Start capture")
    expect(page.get_by_text("Waiting for the first scan")).to_be_visible()
    for _ in range(10):
        send_and_list_x_coordinates(first)
        page.wait_for_timeout(150)
    wait_until(lambda: 20 in send_and_list_x_coordinates(second))
    assert send_and_list_x_coordinates(second) == [10, 20]


def test_capture_started_by_other_client_is_listed_and_can_be_stopped(
    page, open_console, sqlite_server, unsurveyed_site
):
    capture = {"device": "surveyor", "seconds": 120, "location": {"room": "hall"}}
    sqlite_server.admin_client.post(f"/v1/sites/{unsurveyed_site}/captures", json=capture).raise_for_status()
    open_console(site=unsurveyed_site)
    expect(page.get_by_text("are being stored at hall")).to_be_visible()
    click_button(page, "Stop that capture")
    assert wait_until(lambda: not list_captures(sqlite_server, unsurveyed_site))


def test_capture_replaced_by_other_client_says_so(page, active_capture, sqlite_server, unsurveyed_site):
    capture = {"device": "surveyor", "location": {"room": "hall"}}
    sqlite_server.admin_client.post(f"/v1/sites/{unsurveyed_site}/captures", json=capture).raise_for_status()
    expect(page.get_by_text("The capture was stopped elsewhere")).to_be_visible()


def test_capture_form_prefills_room_of_nearby_reference_point(page, open_console, sqlite_server):
    site = sqlite_server.create_site(
        [{"location": {"x": 12, "y": 15, "room": "hall"}, "signals": {"ap": -50}}]
    )
    upload_plan(sqlite_server, site)
    open_console(site=site, view="survey")
    click_on_plan(page, (0.2, 0.25))
    expect(page.get_by_role("textbox", name="Room")).to_have_value("hall")
