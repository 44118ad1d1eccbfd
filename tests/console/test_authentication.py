"""Sign-in, key management and scope checks."""

import re

from playwright.sync_api import expect

from radiomap.domain.scans.signals import signals_to_json
from radiomap.simulation.building import SimulatedPosition
from tests.console.helpers import click_button, delay_write_request, fill_fields, get_floor_map, open_tab
from tests.support.programs import RADIOMAP_EXECUTABLE
from tests.support.server import ADMIN_KEY, ServerProcess, wait_until
from tests.support.sites import SiteClient


def test_demo_link_shows_moving_devices_and_removes_key_from_url_and_history(page, tmp_path):
    with ServerProcess(tmp_path, command=(RADIOMAP_EXECUTABLE, "demo")) as demo:
        link = wait_until(lambda: re.search(r"http://\S+#key=(\S+)", demo.log), timeout_s=120)
        page.goto(link[0])
        expect(page.get_by_alt_text("Floor plan")).to_be_visible()
        marker = page.locator(".leaflet-marker-icon", has_text="trolley-1")
        expect(marker).not_to_have_attribute("style", marker.get_attribute("style"))

        assert link[1] not in page.url
        assert page.evaluate("[Object.values(sessionStorage), localStorage.length]") == [[link[1]], 0]
        page.go_back()
        assert page.url == "about:blank"


def test_sign_in_rejects_invalid_key_and_persists_until_sign_out(page, sqlite_server):
    page.goto(f"{sqlite_server.url}/console/")
    fill_fields(page, {"Key": "not-a-kéy-✓"})
    click_button(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("key")

    fill_fields(page, {"Key": ADMIN_KEY})
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    page.reload()
    click_button(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in to radiomap")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_key_can_be_created_and_revoked(page, open_console, sqlite_server):
    site = sqlite_server.create_site()
    open_console(view="keys")
    click_button(page, "New key")
    fill_fields(page, {"Name": f"kiosk of {site}"})
    page.get_by_role("checkbox", name="read").check()
    page.get_by_role("combobox", name="Site").select_option(site)
    click_button(page, "Create key")
    client = sqlite_server.create_client(page.get_by_label("Key", exact=True).input_value())
    details = client.get("/v1/keys/self").json()
    assert (details["scopes"], details["site"]) == (["read"], site)

    click_button(page, "Done")
    expect(page.get_by_role("list", name="keys")).to_be_visible()
    if (search := page.get_by_role("searchbox")).count():
        search.fill(site)
    click_button(page.get_by_role("listitem").filter(has_text=site), "Revoke…")
    click_button(page, "Revoke key")
    assert wait_until(lambda: client.get("/v1/keys/self").status_code == 401)


def test_canceled_key_creation_is_rolled_back(page, open_console, sqlite_server):
    open_console(view="keys")
    click_button(page, "New key")
    fill_fields(page, {"Name": "canceled key"})
    page.get_by_role("checkbox", name="locate").check()
    with delay_write_request(page, "**/v1/keys"):
        click_button(page, "Create key")
        click_button(page, "Cancel")
    expect(page.get_by_text("Cancelled.")).to_be_visible()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert "canceled key" not in sqlite_server.admin_client.get("/v1/keys").text


def test_revoking_last_admin_key_shows_warning(page, open_console, sqlite_server):
    site = sqlite_server.create_site()
    open_console(sqlite_server.create_key("admin", site=site), view="keys")
    click_button(page, "Revoke…")
    expect(page.get_by_role("dialog")).to_contain_text("last admin key")
    click_button(page, "Cancel")
    sqlite_server.create_key("admin", site=site)
    click_button(page, "Revoke…")
    expect(page.get_by_role("dialog")).not_to_contain_text("last admin key")


def test_revoked_key_is_signed_out(page, open_console, sqlite_server):
    key = sqlite_server.create_key("read", site=sqlite_server.create_site())
    open_console(key)
    expect(page.get_by_text("No scans yet")).to_be_visible()
    sqlite_server.admin_client.delete(
        f"/v1/keys/{sqlite_server.create_client(key).get('/v1/keys/self').json()['id']}"
    )
    page.get_by_role("link", name="Watch").click()
    expect(page.get_by_text("You were signed out")).to_be_visible()


def test_read_key_gets_read_only_survey_view(page, open_console, sqlite_server, site):
    open_console(sqlite_server.create_key("read", site=site))
    open_tab(page, "Survey")
    expect(page.get_by_text("Adding scans needs the survey scope")).to_be_visible()
    get_floor_map(page).press("n")
    get_floor_map(page).press("Enter")
    expect(page.get_by_role("region", name="Selection").get_by_role("button")).to_have_text(["Close"])
    open_tab(page, "Plans")
    expect(page.get_by_text("Plans needs the admin scope")).to_be_visible()


def test_locate_key_opens_site_by_id_and_gets_fix(page, open_console, sqlite_server, site, building):
    open_console(sqlite_server.create_key("locate"))
    fill_fields(page, {"Site id": site})
    click_button(page, "Open")
    signals = signals_to_json(building.simulate_scan(SimulatedPosition(4, 4, 0)))
    fill_fields(page, {"Scan": ",".join(f"{name}:{rssi}" for name, rssi in signals.items())})
    click_button(page, "Locate")
    expect(page.get_by_role("region", name="Fix")).to_contain_text("Office 101")
    expect(page.get_by_text("neighbours need the read scope")).to_be_visible()


def test_console_works_behind_proxy_path_prefix(page, sqlite_server, site):
    prefix, requested_urls = f"{sqlite_server.url}/wifi/", []

    def forward_request(route):
        requested_urls.append(route.request.url)
        route.fulfill(response=route.fetch(url=route.request.url.replace(prefix, f"{sqlite_server.url}/")))

    page.route(re.compile("^http:"), forward_request)
    page.goto(f"{prefix}console/#key={ADMIN_KEY}&site={site}&view=survey")
    expect(page.get_by_text("Walks (4)")).to_be_visible()
    assert f"{prefix}v1/sites/{site}/points" in requested_urls
    assert [url for url in requested_urls if not url.startswith(prefix)] == []


def test_expiring_devices_key_opens_live_and_history_views(page, open_console, sqlite_server):
    site = SiteClient.create(sqlite_server)
    site.get_calibrated_fix(device="pump-7")
    open_console(view="keys")
    click_button(page, "New key")
    fill_fields(page, {"Name": "finder", "Expires (optional)": "2199-06-15T12:00"})
    page.get_by_role("checkbox", name=re.compile("^devices")).check()
    page.get_by_role("combobox", name="Site").select_option(site.name)
    click_button(page, "Create key")
    key = page.get_by_label("Key", exact=True).input_value()
    assert sqlite_server.create_client(key).get("/v1/keys/self").json()["expires_at"].startswith("2199-06")
    click_button(page, "Done")
    open_console(key, site=site.name, view="live")
    expect(page.get_by_text("Connected · 1 device")).to_be_visible()
    with page.expect_response("**/visits?*") as visits:
        open_tab(page, "History")
    assert visits.value.ok


def test_keys_show_expiry_and_last_use(page, open_console, sqlite_server):
    site = sqlite_server.create_site()
    open_console(sqlite_server.create_key("admin", site=site, expires_at="2190-06-15T12:00:00Z"), view="keys")
    expect(page.get_by_role("listitem")).to_contain_text(re.compile("expires Jun 1., 2190.*last used"))
    click_button(page, "New key")
    fill_fields(page, {"Name": "kiosk", "Expires (optional)": "2020-01-01T00:00"})
    page.get_by_role("checkbox", name="locate").check()
    click_button(page, "Create key")
    expect(page.get_by_role("alert")).to_have_text("Expires (optional): must be in the future")
    fill_fields(page, {"Expires (optional)": ""})
    click_button(page, "Create key")
    click_button(page, "Done")
    expect(page.get_by_role("listitem").filter(has_text="kiosk")).to_contain_text(
        re.compile("expires Jun 1., 2190.*no recorded use")
    )
