"""Names that a browser would resolve as part of a URL's path."""

import pytest
from playwright.sync_api import expect

from tests.console.helpers import click_button
from tests.support.sites import HOME_SURVEY, KITCHEN_SIGNALS, SiteClient, assert_status


@pytest.mark.parametrize("name", ["..", "x/location"])
def test_device_history_is_shown_and_only_named_device_is_erased(page, open_console, sqlite_server, name):
    site = SiteClient.create(sqlite_server, history_days=1)
    for device in (name, "x"):
        site.get_calibrated_fix(device=device)
    with page.expect_response("**/history?*") as history:
        open_console(site=site.name, view="history", device=name)
    assert [fix["device"] for fix in history.value.json()["fixes"]] == [name]

    open_console(site=site.name, view="live")
    page.get_by_role("list", name="devices").get_by_role("button", name=name).click()
    click_button(page, "Erase…")
    click_button(page, "Erase device")
    expect(page.get_by_text(f"Erased “{name}”.")).to_be_visible()
    assert site.get_device_rooms().keys() == {"x"}


def test_access_point_named_as_dot_segment_can_be_excluded_and_restored(page, open_console, sqlite_server):
    site = SiteClient.create(sqlite_server, [HOME_SURVEY[0] | {"signals": KITCHEN_SIGNALS | {"..": -50}}])
    open_console(site=site.name, view="signals")
    with page.expect_response("**/signal-map") as signal_map:
        page.get_by_role("list", name="access points").get_by_role("button", name="..").click()
    assert signal_map.value.ok
    click_button(page, "Exclude")
    expect(page.get_by_role("heading", name="4 access points")).to_be_visible()
    assert [rule["bssid"] for rule in assert_status(site.get("/access-point-rules"))["rules"]] == [".."]

    open_console(site=site.name, view="health")
    click_button(page, "Undo")
    expect(page.get_by_text("counts as itself again.")).to_be_visible()
    assert assert_status(site.get("/access-point-rules"))["rules"] == []
