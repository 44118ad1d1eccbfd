"""The audit log's filters, paging and action labels."""

from datetime import datetime

from playwright.sync_api import expect

from radiomap.api.auditing import get_audit_mode
from radiomap.api.authorization import AccessPolicy, Binding
from tests.console.helpers import click_button, fill_fields
from tests.support.sites import SiteClient, assert_status


def get_entry_titles(page):
    return page.get_by_role("list", name="entries").locator("strong")


def test_entries_are_filtered_and_paged(page, open_console, sqlite_server):
    site = SiteClient.create(sqlite_server, ())
    operator = site.with_new_key("admin", name="<b>operator", site=site.name)
    for index in range(105):
        assert_status(operator.put(f"/devices/tag-{index}"), 201)
    open_console(view="audit", site_id=site.name)
    expect(page.get_by_text("Showing 100 of 107")).to_be_visible()
    click_button(page, "Show more")
    expected = [
        "Created or changed a site",
        "Created a key: <b>operator",
        *(f"Registered or edited a device: tag-{index}" for index in range(105)),
    ]
    expect(get_entry_titles(page)).to_have_text(expected[::-1])

    page.get_by_label("Action").select_option("Created a key")
    expect(get_entry_titles(page)).to_have_text(["Created a key: <b>operator"])
    page.get_by_role("combobox", name="Key").select_option("<b>operator")
    expect(page.get_by_text("No entries match")).to_be_visible()
    page.get_by_label("Action").select_option("All actions")
    expect(page.get_by_text("Showing 100 of 105")).to_be_visible()
    expect(page.get_by_role("listitem").first).to_contain_text(f"by <b>operator · site {site.name}")


def test_time_range_includes_its_last_minute(page, open_console, sqlite_server):
    site = sqlite_server.create_site()
    [entry] = assert_status(sqlite_server.admin_client.get("/v1/audit-log", params={"site": site}))["entries"]
    minute = datetime.fromisoformat(entry["at"]).astimezone().strftime("%Y-%m-%dT%H:%M")
    open_console(view="audit", site_id=site, until="2020-01-01T00:00")
    expect(page.get_by_text("No entries match")).to_be_visible()
    fill_fields(page, {"From": minute})
    click_button(page, "Search")
    expect(page.get_by_role("alert")).to_have_text("From must not be after To.")
    fill_fields(page, {"To": minute})
    click_button(page, "Search")
    expect(get_entry_titles(page)).to_have_text(["Created or changed a site"])


def test_time_outside_api_range_is_not_submitted(page, open_console):
    open_console(view="audit")
    for time in ("0202-01-01T00:00", "20270-01-01T00:00"):
        fill_fields(page, {"From": time})
        page.get_by_label("Action").select_option("Created a key")
        expect(page.locator("input:invalid")).to_have_attribute("name", "since")
        assert "since=" not in page.url


def test_key_links_to_its_own_entries(page, open_console, sqlite_server):
    site = SiteClient.create(sqlite_server)
    operator = site.with_new_key("admin", site=site.name)
    assert_status(operator.put("/devices/pump-7"), 201)
    open_console(operator.key, view="keys")
    page.get_by_role("link", name="Activity").click()
    expect(get_entry_titles(page)).to_have_text(["Registered or edited a device: pump-7"])


def make_access_policy(operation):
    return AccessPolicy(tuple(operation.get("x-scopes", ())), Binding.DENIED, Binding.DENIED, None)


def test_every_audited_route_has_action_label(page, open_console, sqlite_server):
    paths = sqlite_server.admin_client.get("/openapi.json").json()["paths"]
    audited_actions = {
        operation["operationId"]
        for path, operations in paths.items()
        for method, operation in operations.items()
        if get_audit_mode(make_access_policy(operation), method.upper(), path)
    }
    open_console(view="audit")
    select = page.get_by_label("Action")
    labeled_actions = select.evaluate("(select) => [...select.options].map(({value}) => value)")
    assert set(labeled_actions) == audited_actions | {"", "back_up_database"}
