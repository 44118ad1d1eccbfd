"""Markup in labels, aborted and failed requests, and narrow viewports."""

from playwright.sync_api import expect

from tests.console.helpers import (
    TAB_GROUPS,
    click_button,
    fill_fields,
    get_floor_map,
    open_tab,
    press_map_keys,
    report_scan,
)

MARKUP = "<img src=x onerror=alert(1)><b>&amp;"
TABS = [name for names in TAB_GROUPS.values() for name in names]


def wait_for_view(page, title):
    expect(page.get_by_role("heading", name=title, exact=True, level=1)).to_be_visible()
    expect(page.locator(".loading")).to_have_count(0)


def test_labels_containing_markup_are_rendered_as_text(page, open_console, sqlite_server):
    labels = {"building": MARKUP, "floor": MARKUP, "room": MARKUP}
    scans = [
        {
            "location": {"x": x, "y": 0, **labels},
            "survey": MARKUP,
            "signals": {MARKUP: -40 - 3 * x, "ap2": -80 + 3 * x, "ap3": -60},
        }
        for x in range(12)
    ]
    site = sqlite_server.create_site(scans, name=MARKUP)
    report_scan(sqlite_server, site, MARKUP, scans[4]["signals"]).raise_for_status()
    injected = page.locator("b, img[src=x]")

    open_console(sqlite_server.create_key("admin", name=MARKUP, site=site))
    expect(page.locator(".pin")).to_have_text(MARKUP)
    expect(injected).to_have_count(0)
    for tab in (*TABS[1:], "Keys", "Audit log"):
        open_tab(page, tab)
        wait_for_view(page, tab)
        expect(injected).to_have_count(0)

    open_console(site=site, view="survey")
    press_map_keys(page, "n", "Enter")
    expect(page.locator(".readout")).to_contain_text(MARKUP)
    click_button(page, "Delete…")
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
    expect(injected).to_have_count(0)


def test_views_fit_mobile_viewport_width(page, open_console, site):
    page.set_viewport_size({"width": 390, "height": 844})
    open_console(site=site)
    for tab in (*TABS, "Keys", "Audit log", "Sites"):
        open_tab(page, tab)
        wait_for_view(page, tab)
        assert page.evaluate("document.documentElement.scrollWidth") == 390, tab


def test_navigation_aborts_pending_view_request(page, open_console, site):
    page.route("**/surveys", lambda route: None)
    with page.expect_request("**/surveys"):
        open_console(site=site, view="survey")
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/surveys")):
        open_tab(page, "Settings")
    wait_for_view(page, "Settings")


def test_selecting_access_point_aborts_pending_signal_map_request(page, open_console, site, building):
    slow_bssid, selected_bssid = building.access_points[:2]
    slow_url = f"**/{slow_bssid.replace(':', '%3A')}/signal-map"
    page.route(slow_url, lambda route: None)
    with page.expect_request(slow_url):
        open_console(site=site, view="signals", ap=slow_bssid)
    with page.expect_event("requestfailed"):
        page.get_by_role("button", name=selected_bssid).click()
    expect(page.get_by_role("region", name="Access point")).to_contain_text(selected_bssid)


def test_failed_view_load_can_be_retried(page, open_console, site):
    page.route("**/points", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"), times=1)
    open_console(site=site, view="survey")
    expect(page.get_by_role("alert")).to_contain_text("502")
    click_button(page, "Try again")
    expect(get_floor_map(page)).to_be_visible()


def test_group_link_opens_first_view_that_the_key_can_use(page, open_console, sqlite_server, site):
    open_console(sqlite_server.create_key("read"), site=site)
    page.get_by_role("link", name="Set up").click()
    wait_for_view(page, "Zones")
    expect(page.get_by_role("navigation", name="Site").get_by_role("link")).to_have_text(TAB_GROUPS["Set up"])


def test_server_error_names_a_field_by_its_label(page, open_console):
    open_console(view="sites")
    click_button(page, "New site")
    fill_fields(page, {"Site id": "north", "Name to show (optional)": "n" * 1000})
    click_button(page, "Create site")
    expect(page.get_by_role("alert")).to_contain_text("Name to show (optional): ")
