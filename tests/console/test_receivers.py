"""The states of fixed receivers."""

import shlex

from playwright.sync_api import expect

from tests.support.sites import SiteClient, assert_status


def test_setup_command_adds_first_receiver(page, open_console, sqlite_server):
    site = sqlite_server.create_site()
    open_console(sqlite_server.create_key("devices", site=site), site=site, view="receivers")
    expect(page.get_by_text("No receivers yet")).to_be_visible()
    _, url, *_, body = shlex.split(page.locator(".command").inner_text())
    assert url == f"{sqlite_server.url}/v1/sites/{site}/sightings"
    sqlite_server.admin_client.post(url, content=body).raise_for_status()
    expect(page.get_by_role("list", name="receivers")).to_contain_text("kitchenOnline")
    expect(page.get_by_text("1 of 1 receiver online")).to_be_visible()


def test_receivers_that_need_attention_are_listed_first(page, open_console, sqlite_server):
    site = SiteClient.create(sqlite_server, ())
    locations = [{"bssid": "rx:hall", "x": 1, "y": 2}]
    assert_status(site.put("/access-point-locations", {"access_points": locations}))
    assert_status(site.post("/sightings", {"sightings": [], "receivers": ["node-10", "node-2", "porch"]}))

    # The server takes a minute to mark a receiver as offline.
    def mark_last_receiver_offline(route):
        body = route.fetch().json()
        body["receivers"][-1]["online"] = False
        route.fulfill(json=body)

    page.route("**/receivers", mark_last_receiver_offline)
    open_console(site=site.name, view="receivers")
    expect(page.get_by_role("list", name="receivers").get_by_role("listitem")).to_contain_text(
        ["porchOfflineLast message", "hallNever reported", "node-2Online", "node-10Online"]
    )
    expect(page.get_by_text("2 of 4 receivers online")).to_be_visible()
    page.unroute_all(behavior="ignoreErrors")
