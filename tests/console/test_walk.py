"""Walks: the draft survives other captures, tabs, reloads and outages, and is stored once."""

import json
import re
import time
from datetime import datetime
from itertools import count

import pytest
from playwright.sync_api import expect

from tests.console.helpers import (
    click_button,
    click_on_plan,
    fill_fields,
    get_site_json,
    list_stored_scans,
    open_tab,
    press_map_keys,
    upload_plan,
)
from tests.support.server import wait_until

START, MIDDLE, END = (0.2, 0.5), (0.5, 0.5), (0.8, 0.5)


class WalkDriver:
    """Drives the Walk view of a new site with a plan, and reports scans as the device "surveyor"."""

    def __init__(self, page, server, open_console):
        self.page, self.server, self._open_console = page, server, open_console
        self.site = server.create_site()
        self.site_path = f"/v1/sites/{self.site}"
        self._scan_numbers = count()
        upload_plan(server, self.site, floor="3")

    def open_view(self, view="walk", tab=None):
        self._open_console(tab=tab or self.page, site=self.site, view=view)

    def submit_form(self, name):
        fill_fields(self.page, {"Device": "surveyor", "Name of the walk": name})
        click_button(self.page, "Start walk")

    def start_walk(self, name="corridor"):
        self.open_view()
        self.submit_form(name)
        expect(self.page.get_by_text("Tap where you stand")).to_be_visible()

    def add_tap(self, position, expected_count, tab=None):
        click_on_plan(tab or self.page, position)
        expect((tab or self.page).get_by_text(re.compile(f"^{expected_count} taps? ·"))).to_be_visible()

    def report_scans(self, scan_count, **fields):
        """Report distinct scans, and wait until the first running capture has collected them."""
        expected_count = self.list_captures()[0]["stored"] + scan_count
        scans = [
            {"device": "surveyor", "signals": {"ap": -50, f"ap{next(self._scan_numbers)}": -60}, **fields}
            for _ in range(scan_count)
        ]
        self.server.admin_client.post(f"{self.site_path}/locations", json={"scans": scans})
        wait_until(lambda: self.list_captures()[0]["stored"] == expected_count)

    def record_leg(self, scan_count=3):
        """Start a walk with `scan_count` scans between two taps, and wait until the page has them."""
        self.start_walk()
        self.add_tap(START, 1)
        self.report_scans(scan_count)
        expect(self.page.get_by_text(f"{scan_count} scans since the last")).to_be_visible()
        self.add_tap(END, 2)

    def finish_offline(self):
        self.page.context.set_offline(True)
        expect(self.page.get_by_text("Go on tapping")).to_be_visible()
        # A last tap older than 5 s would ask for confirmation.
        self.add_tap(MIDDLE, 3)
        click_button(self.page, "Finish")
        expect(self.page.get_by_text("The walk is stored once it is back")).to_be_visible()

    def list_captures(self):
        return get_site_json(self.server, self.site, "/captures")["captures"]

    def delete_capture(self):
        """Have the effect of the capture's expiry."""
        (capture,) = self.list_captures()
        self.server.admin_client.delete(f"{self.site_path}/captures/{capture['id']}").raise_for_status()

    def recreate_site(self):
        self.server.admin_client.delete(self.site_path).raise_for_status()
        self.server.admin_client.put(self.site_path).raise_for_status()

    def store_other_walk(self, name):
        scan = {"survey": name, "location": {"x": 1, "y": 1, "floor": "3"}, "signals": {"ap": -40}}
        self.server.admin_client.post(f"{self.site_path}/scans", json=scan).raise_for_status()

    def list_scans(self, **filters):
        return list_stored_scans(self.server, self.site, **filters)

    def expect_stored(self, scan_count, name="corridor"):
        expect(self.page.get_by_text(f"Stored {scan_count} scans as “{name}”")).to_be_visible()
        assert len(self.list_scans(survey=name)) == scan_count


@pytest.fixture
def walk(page, sqlite_server, open_console):
    return WalkDriver(page, sqlite_server, open_console)


def test_walk_survives_clock_skew_undo_reload_and_connection_loss(page, walk):
    page.set_viewport_size({"width": 390, "height": 844})
    page.add_init_script("{ const now = Date.now; Date.now = () => now() - 600_000; }")
    walk.start_walk()
    walk.add_tap(START, 1)
    walk.report_scans(3)
    expect(page.get_by_text("3 scans since the last")).to_be_visible()
    walk.add_tap((0.5, 0.1), 2)
    click_button(page, "Undo tap")
    expect(page.get_by_text("1 tap ·")).to_be_visible()
    page.reload()
    walk.add_tap(END, 2)
    walk.finish_offline()
    page.context.set_offline(False)

    walk.expect_stored(3)
    expect(page.get_by_role("button", name="Start walk")).to_be_visible()
    scans = walk.list_scans()
    assert {(scan["device"], scan["location"]["floor"]) for scan in scans} == {("surveyor", "3")}
    assert all(9.5 < scan["location"]["x"] < 40.5 and abs(scan["location"]["y"] - 10) < 0.3 for scan in scans)
    assert walk.list_captures() == []


def test_capture_with_same_device_keeps_scans_of_walk(page, walk):
    walk.start_walk()
    walk.add_tap(START, 1)
    page.route("**/captures/*/scans?*", lambda route: route.abort())
    walk.report_scans(3)
    page.get_by_role("link", name="Leave").click()
    expect(page.get_by_text("“surveyor” is on a walk")).to_be_visible()
    click_button(page, "I am here…")
    fill_fields(page, {"Device": "surveyor", "Room": "hall"})
    click_button(page, "Start capture")
    click_button(page, "Stop")
    expect(page.get_by_text("reported no new scan")).to_be_visible()
    page.unroute("**/captures/*/scans?*")
    page.get_by_role("link", name="Open it").click()
    expect(page.get_by_text("3 scans since the last")).to_be_visible()
    walk.add_tap(END, 2)
    click_button(page, "Finish")
    walk.expect_stored(3)


def test_walk_finished_offline_is_stored_from_any_view_after_capture_expired(page, walk, open_console):
    walk.record_leg(scan_count=230)
    walk.finish_offline()
    page.goto("about:blank")
    walk.delete_capture()
    page.context.set_offline(False)
    open_console(view="keys")
    walk.expect_stored(230)
    expect(page.get_by_role("link", name="Open it")).to_have_count(0)


def test_unfinished_walk_shows_on_other_views_and_keeps_fetching_scans(page, walk):
    walk.start_walk()
    walk.add_tap(START, 1)
    page.get_by_role("link", name="Leave").click()
    for tab in ("Plans", "Sites"):
        open_tab(page, tab)
        expect(page.get_by_role("heading", name=tab, exact=True, level=1)).to_be_visible()
        expect(page.get_by_role("banner")).to_contain_text(re.compile("“corridor”.* is unfinished"))
    with page.expect_request(re.compile(r"/scans\?after=3")):
        walk.report_scans(3)
    walk.delete_capture()
    page.get_by_role("link", name="Open it").click()
    expect(page.get_by_text("Tap where you were at its last scan")).to_be_visible()
    walk.add_tap(END, 2)
    click_button(page, "Finish")
    walk.expect_stored(3)
    assert max(scan["location"]["x"] for scan in walk.list_scans()) == pytest.approx(40, abs=3)


@pytest.mark.parametrize(
    ("choice", "expected_count"), [("Back to the map", 5), ("Finish at the last tap", 3)]
)
def test_finish_without_last_tap_asks(page, walk, choice, expected_count):
    walk.record_leg()
    walk.report_scans(2)
    click_button(page, "Finish")
    expect(page.get_by_role("dialog")).to_contain_text("2 scans since the last tap would be left out")
    click_button(page, choice)
    if choice == "Back to the map":
        walk.add_tap((0.9, 0.2), 3)
        click_button(page, "Finish")
    walk.expect_stored(expected_count)


def test_scans_outside_taps_can_be_stored_without_positions(page, walk):
    walk.start_walk()
    walk.report_scans(3, steps=[{"age_ms": 100, "heading_deg": 90}])
    click_button(page, "Finish")
    click_button(page, "Store without positions")
    walk.expect_stored(3)
    assert [scan["location"] for scan in walk.list_scans()] == [{"floor": "3"}] * 3


def test_walk_without_positions_omits_scans_after_offline_finish(page, walk):
    walk.start_walk()
    walk.report_scans(3)
    click_button(page, "Finish")
    expect(page.get_by_role("dialog")).to_contain_text("the 3 scans")
    page.context.set_offline(True)
    walk.report_scans(1)
    expect(page.get_by_text("Go on tapping")).to_be_visible()
    click_button(page, "Store without positions")
    expect(page.get_by_text("The walk is stored once it is back")).to_be_visible()
    # Exceeds the error of the measured clock offset.
    page.wait_for_timeout(500)
    walk.report_scans(2)
    page.context.set_offline(False)
    expect(page.get_by_role("button", name="Start walk")).to_be_visible()
    assert len(walk.list_scans()) == 4


def test_key_of_another_device_is_told_who_can_continue_walk(page, walk, open_console):
    walk.record_leg()
    key = walk.server.create_key("read", "survey", site=walk.site, device="other")
    open_console(key, site=walk.site, view="walk")
    expect(page.get_by_text("Sign in with a key that may use “surveyor”")).to_be_visible()
    walk.open_view()
    expect(page.get_by_text("2 taps · 3 scans")).to_be_visible()


def test_walk_without_scans_is_reopened(page, walk):
    walk.start_walk()
    walk.add_tap(START, 1)
    walk.add_tap(END, 2)
    click_button(page, "Finish")
    expect(page.get_by_text("No scan has arrived")).to_be_visible()
    click_button(page, "Discard…")
    click_button(page, "Discard walk")
    expect(page.get_by_role("button", name="Start walk")).to_be_visible()
    assert wait_until(lambda: not walk.list_captures())


def test_invalid_or_used_name_fails_at_start(page, walk):
    walk.store_other_walk("Corridor")
    walk.open_view()
    for name, message in (
        ("corridor", "A walk named “corridor” exists already"),
        ("x" * 201, "longer than 200 characters"),
        ("a\tb", "control character"),
    ):
        walk.submit_form(name)
        expect(page.get_by_role("alert")).to_contain_text(message)
    assert walk.list_captures() == []


def test_name_taken_during_walk_gets_number_even_if_upload_is_repeated(page, walk):
    def drop_response(route):
        route.fetch()
        route.abort()

    walk.record_leg()
    walk.store_other_walk("corridor")
    page.route("**/walks", drop_response, times=1)
    click_button(page, "Finish")
    walk.expect_stored(3, "corridor (2)")
    assert len(walk.list_scans()) == 4


def test_refused_walk_can_be_downloaded_and_imported(page, walk):
    walk.record_leg()
    page.route("**/walks", lambda route: route.fulfill(status=413, json={"detail": "too large"}))
    click_button(page, "Finish")
    expect(page.get_by_text("The server refused the walk: too large")).to_be_visible()
    with page.expect_download() as download:
        click_button(page, "Download")
    content = download.value.path().read_bytes()
    walk.server.admin_client.post(f"{walk.site_path}/imports", content=content).raise_for_status()
    assert len(walk.list_scans(survey="corridor")) == 3


def test_walk_is_stored_although_browser_storage_is_full(page, walk):
    page.add_init_script("""{
        const add = IDBObjectStore.prototype.add;
        IDBObjectStore.prototype.add = function (...parameters) {
            if (this.name === "scans") throw new DOMException("", "QuotaExceededError");
            return add.apply(this, parameters);
        };
    }""")
    walk.start_walk()
    walk.add_tap(START, 1)
    walk.report_scans(3)
    expect(page.get_by_text("storage is full")).to_be_visible()
    walk.add_tap(END, 2)
    click_button(page, "Finish")
    walk.expect_stored(3)


def test_double_tap_adds_one_waypoint(page, walk):
    walk.start_walk()
    expect(page.get_by_alt_text("Floor plan")).to_be_visible()
    page.mouse.dblclick(400, 300)
    page.mouse.click(800, 300)
    page.mouse.click(808, 305)
    expect(page.get_by_text("2 taps ·")).to_be_visible()
    # A later tap on the same spot marks the end of a pause.
    page.wait_for_timeout(600)
    page.mouse.click(808, 305)
    expect(page.get_by_text("3 taps ·")).to_be_visible()
    page.reload()
    expect(page.get_by_text("3 taps ·")).to_be_visible()


def test_two_tabs_share_taps_and_store_walk_once(page, walk):
    walk.start_walk()
    other_tab = page.context.new_page()
    walk.open_view(tab=other_tab)
    expect(other_tab.get_by_text("0 taps ·")).to_be_visible()
    walk.add_tap(START, 1)
    walk.report_scans(3)
    expect(page.get_by_text("3 scans since the last")).to_be_visible()
    walk.add_tap(MIDDLE, 2, tab=other_tab)
    walk.add_tap(END, 3)
    click_button(page, "Finish")
    for tab in (page, other_tab):
        expect(tab.get_by_role("button", name="Start walk")).to_be_visible()
    assert [scan["survey"] for scan in walk.list_scans()] == ["corridor"] * 3


def test_stale_start_form_does_not_replace_walk_of_other_tab(page, walk):
    other_tab = page.context.new_page()
    walk.open_view(tab=other_tab)
    fill_fields(other_tab, {"Device": "surveyor"})
    walk.record_leg()
    click_button(other_tab, "Start walk")
    expect(other_tab.get_by_role("alert")).to_contain_text("Another tab has started a walk")
    assert len(walk.list_captures()) == 1
    other_tab.reload()
    expect(other_tab.get_by_text("2 taps · 3 scans")).to_be_visible()


def test_draft_of_deleted_site_is_neither_stored_nor_shown_in_new_site(page, walk):
    walk.record_leg()
    walk.finish_offline()
    walk.recreate_site()
    page.context.set_offline(False)
    expect(page.get_by_text("The site of this walk has been deleted")).to_be_visible()
    page.reload()
    walk.submit_form("lobby")
    expect(page.get_by_text("0 taps ·")).to_be_visible()
    assert walk.list_scans() == []


def test_draft_in_local_storage_is_migrated(page, walk):
    fields = {"device": "surveyor", "location": None, "seconds": 3600}
    capture = walk.server.admin_client.post(f"{walk.site_path}/captures", json=fields).json()
    draft = {
        "capture": capture["id"],
        "labels": {"survey": "corridor", "device": "surveyor", "building": None, "floor": "3"},
        "taps": [{"x": 10, "y": 10, "at": 1000 * (time.time() - 5)}],
        "endsAt": 1000 * datetime.fromisoformat(capture["ends_at"]).timestamp(),
        "isFinished": False,
    }
    walk.report_scans(3)
    walk.open_view("plans")
    page.evaluate(
        "(item) => localStorage.setItem(...item)", [f"radiomap-walk:{walk.site}", json.dumps(draft)]
    )
    page.get_by_role("link", name="Open it").click()
    expect(page.get_by_text("3 scans since the last")).to_be_visible()
    walk.add_tap(END, 2)
    click_button(page, "Finish")
    walk.expect_stored(3)
    assert page.evaluate("localStorage.length") == 0


@pytest.mark.parametrize(("width", "height"), [(844, 390), (568, 320), (390, 844)])
def test_buttons_fit_phone_screen(page, walk, width, height):
    page.set_viewport_size({"width": width, "height": height})
    walk.start_walk()
    for name in ("Discard…", "Undo tap", "Finish"):
        expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)


def test_rotation_refits_map_that_was_only_tapped(page, walk):
    page.set_viewport_size({"width": 844, "height": 390})
    walk.start_walk()
    walk.add_tap(MIDDLE, 1)
    page.set_viewport_size({"width": 390, "height": 844})
    assert wait_until(lambda: page.get_by_alt_text("Floor plan").bounding_box()["width"] < 390)


def test_reload_keeps_zoom_until_fit(page, walk):
    plan = page.get_by_alt_text("Floor plan")
    walk.start_walk()
    fitted_box = plan.bounding_box()
    press_map_keys(page, "+", "+")
    zoomed_box = plan.bounding_box()
    assert zoomed_box["width"] == pytest.approx(2 * fitted_box["width"], abs=2)
    page.reload()
    expect(plan).to_be_visible()
    assert plan.bounding_box() == pytest.approx(zoomed_box, abs=2)
    click_button(page, "Fit")
    assert plan.bounding_box() == pytest.approx(fitted_box, abs=2)
