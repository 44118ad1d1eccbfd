"""The "Try it" view."""

import json
import os
import re
from pathlib import Path

from playwright.sync_api import expect

from radiomap.domain.scans.signals import signals_to_json
from radiomap.formats.scanner_output import parse_scanner_output
from radiomap.simulation.building import SimulatedPosition
from tests.console.helpers import click_button, fill_fields, make_square_zone, put_zones
from tests.formats.test_scanner_output import SAMPLES
from tests.support.sites import HOME_SURVEY, STUDY_SIGNALS, make_scan_json


def test_pasted_scan_is_located_without_recording_device(page, open_console, sqlite_server, site, building):
    open_console(site=site, view="try")
    scan = {
        "device": "pasted",
        "signals": signals_to_json(building.simulate_scan(SimulatedPosition(12, 4, 1))),
    }
    fill_fields(page, {"Scan": json.dumps(scan)})
    click_button(page, "Locate")
    expect(page.get_by_role("region", name="Fix")).to_contain_text("Floor 2")
    expect(page.get_by_role("button", pressed=True)).to_have_text("2")
    expect(page.get_by_role("list", name="neighbours")).to_contain_text(
        building.get_location(SimulatedPosition(12, 4, 1)).room
    )
    assert sqlite_server.admin_client.get(f"/v1/sites/{site}/devices").json()["devices"] == []

    page.get_by_role("textbox").fill("nonsense")
    click_button(page, "Locate")
    expect(page.get_by_role("alert")).to_contain_text("'nonsense' is not a reading")
    expect(page.get_by_role("region", name="Fix")).to_have_count(0)
    expect(page.locator(".pin")).to_have_count(0)

    page.get_by_role("textbox").fill("elsewhere -60")
    click_button(page, "Locate")
    expect(page.get_by_text("No fix:")).to_be_visible()

    click_button(page, "Use a survey scan")
    expect(page.get_by_role("region", name="Fix")).to_be_visible()


def test_fix_shows_its_zones_and_source(page, open_console, sqlite_server, site, building):
    zones = [("<b>Wing", -50, "2"), ("<b>Wing", -50, "1"), ("Yard", 200, "2")]
    put_zones(
        sqlite_server, site, *(make_square_zone(name, x, -50, 100, floor=floor) for name, x, floor in zones)
    )
    open_console(site=site, view="try")
    fill_fields(
        page, {"Scan": json.dumps(signals_to_json(building.simulate_scan(SimulatedPosition(12, 4, 1))))}
    )
    click_button(page, "Locate")
    fix_card = page.get_by_role("region", name="Fix")
    expect(fix_card).to_contain_text(re.compile(r"Zones<b>Wing · [\d.]+% sure.*SourceSurvey scans"))
    expect(page.locator(".zone-name")).to_have_text(["<b>Wing", "Yard"])
    expect(page.locator(".highlighted-zone")).to_have_count(1)

    page.get_by_role("textbox").fill("elsewhere -60")
    click_button(page, "Locate")
    expect(page.locator(".highlighted-zone")).to_have_count(0)


def test_fix_from_access_point_locations_names_that_source(page, open_console, sqlite_server):
    site = sqlite_server.create_site()
    access_points = [{"bssid": f"ap{x}", "x": x, "y": x % 20} for x in (0, 10, 20)]
    sqlite_server.admin_client.put(
        f"/v1/sites/{site}/access-point-locations", json={"access_points": access_points}
    ).raise_for_status()
    open_console(site=site, view="try")
    fill_fields(page, {"Scan": "ap0 -50, ap10 -60, ap20 -70"})
    click_button(page, "Locate")
    expect(page.get_by_role("region", name="Fix")).to_contain_text("SourceAccess point locations")


def iterate_scanner_outputs():
    """Yield (scanner, text) samples, plus files like `iw-office.txt` in $RADIOMAP_TEST_SCANNER_OUTPUT."""
    yield from ((scanner, text) for scanner, text, *_ in SAMPLES)
    yield "nmcli", "SSID  BSSID              SIGNAL\nhome  A4:2B:8C:10:22:F1  50\n"
    yield "nmcli", "[pi@host ~]$ nmcli -f SIGNAL,BSSID dev wifi\nSIGNAL  BSSID\n50      A4:2B:8C:10:22:F1\n"
    if directory := os.environ.get("RADIOMAP_TEST_SCANNER_OUTPUT"):
        yield from ((path.name.split("-")[0], path.read_text()) for path in Path(directory).glob("*-*.txt"))


def test_pasted_scanner_output_is_detected_and_parsed(page, open_console, sqlite_server):
    open_console(site=sqlite_server.create_site(HOME_SURVEY), view="try")
    for scanner, text in iterate_scanner_outputs():
        # `fill` inserts line by line, which is too slow for the 2,000 lines of a real iw scan.
        page.get_by_role("textbox").evaluate("(textarea, text) => { textarea.value = text; }", text)
        with page.expect_response("**/location?*"):
            click_button(page, "Locate")
        reading_count = len(parse_scanner_output(text, scanner).rssi)
        expect(page.get_by_text(re.compile(rf"^{reading_count} readings? ignored"))).to_be_visible()


def test_room_tile_sums_weights_of_its_reference_points(page, open_console, sqlite_server):
    room_weights = [("study", 0.4), ("kitchen", 0.35), ("kitchen", 0.25)]
    neighbors = [
        {"location": {"room": room}, "weight": weight, "distance": 1} for room, weight in room_weights
    ]
    fix = {"room": "kitchen", "zones": [], "source": "survey", "neighbors": neighbors}
    page.route("**/location?*", lambda route: route.fulfill(json=fix))
    open_console(
        site=sqlite_server.create_site([make_scan_json(), make_scan_json(STUDY_SIGNALS, "study")]), view="try"
    )
    fill_fields(page, {"Scan": "ap -50"})
    click_button(page, "Locate")
    expect(page.locator(".room")).to_contain_text(["60% of the vote", "40% of the vote"])


def test_key_bound_to_device_locates_without_neighbors(page, open_console, sqlite_server, site, building):
    open_console(sqlite_server.create_key("read", "locate", device="phone"), site=site, view="try")
    scan = {"signals": signals_to_json(building.simulate_scan(SimulatedPosition(12, 4, 1)))}
    fill_fields(page, {"Scan": json.dumps(scan)})
    click_button(page, "Locate")
    expect(page.get_by_role("region", name="Fix")).to_contain_text("Floor 2")
    expect(page.get_by_role("list", name="neighbours")).to_have_count(0)
