"""Sites and their settings."""

import pytest
from playwright.sync_api import expect

from radiomap.domain.sites.site import SiteChanges
from tests.console.helpers import (
    click_button,
    fill_fields,
    get_site_json,
    list_stored_scans,
    make_file_payload,
    open_tab,
    upload_plan,
)
from tests.support.server import ADMIN_KEY, ServerProcess
from tests.support.sites import HOME_SURVEY, ORIGIN, SiteClient, assert_status
from tests.support.webhook_receiver import WebhookReceiver


def test_site_picker_disambiguates_duplicate_names(page, open_console, sqlite_server):
    sites = [sqlite_server.create_site(name="Depot") for _ in range(2)]
    open_console(site=sites[0])
    for site in sites:
        expect(page.get_by_role("combobox", name="Site")).to_contain_text(f"Depot ({site})")


@pytest.mark.parametrize(("text", "expected"), [("\u221233.86", -33.86), ("12,5", 12.5), ("48,137", 48.137)])
def test_number_field_parses_decimal_comma_and_unicode_minus(
    page, open_console, sqlite_server, text, expected
):
    site = sqlite_server.create_site()
    open_console(site=site, view="settings")
    page.get_by_label("Latitude", exact=True).press_sequentially(text)
    fill_fields(page, {"Longitude": "11 east"})
    click_button(page, "Save origin")
    expect(page.get_by_role("alert")).to_contain_text("Longitude: “11 east” is not a number")
    fill_fields(page, {"Longitude": 11})
    click_button(page, "Save origin")
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert sqlite_server.admin_client.get(f"/v1/sites/{site}").json()["origin"]["latitude"] == expected


def test_site_can_be_created_given_origin_and_deleted(page, open_console, sqlite_server):
    open_console(view="sites")
    click_button(page, "New site")
    fill_fields(page, {"Site id": "East Wing", "Name to show (optional)": "The east wing"})
    click_button(page, "Create site")
    expect(page.get_by_text("No scans yet")).to_be_visible()

    open_tab(page, "Settings")
    fill_fields(page, {"Latitude": 48.5, "Longitude": -11, "Rotation (°)": 20})
    click_button(page, "Save origin")
    expect(page.get_by_text("Saved.")).to_be_visible()
    stored_site = sqlite_server.admin_client.get("/v1/sites/east wing").json()
    assert stored_site["name"] == "The east wing"
    assert stored_site["origin"] == {"latitude": 48.5, "longitude": -11, "rotation_deg": 20}

    click_button(page, "Delete site…")
    click_button(page, "Delete site")
    expect(page.get_by_role("heading", name="Sites", exact=True)).to_be_visible()
    assert sqlite_server.admin_client.get("/v1/sites/east wing").status_code == 404


def test_creating_site_with_existing_id_is_rejected(page, open_console, sqlite_server):
    open_console(view="sites")
    click_button(page, "New site")
    site = sqlite_server.create_site(name="First")
    fill_fields(page, {"Site id": site.upper(), "Name to show (optional)": "Second"})
    click_button(page, "Create site")
    expect(page.get_by_role("alert")).to_contain_text("has this id already")
    assert get_site_json(sqlite_server, site)["name"] == "First"


def test_saving_form_preserves_other_forms_and_does_not_recreate_deleted_site(
    page, open_console, sqlite_server
):
    site = sqlite_server.create_site(origin=ORIGIN)
    open_console(site=site, view="settings")
    fill_fields(page, {"Name to show": "Depot 9", "Latitude": 12, "Days to keep positions": 7})
    click_button(page, "Save name")
    expect(page).to_have_title("Settings · Depot 9 · radiomap")
    expect(page.get_by_label("Latitude")).to_have_value("12")

    click_button(page, "Remove origin…")
    click_button(page, "Remove origin")
    expect(page.get_by_label("Latitude")).to_have_value("")
    with page.expect_response(lambda response: response.request.method == "PUT"):
        click_button(page, "Save history")
    assert [get_site_json(sqlite_server, site)[name] for name in ("name", "origin", "history_days")] == [
        "Depot 9",
        None,
        7,
    ]

    fill_fields(page, {"Days to keep positions": 0})
    click_button(page, "Save history")
    expect(page.get_by_role("dialog")).to_contain_text("All past positions are deleted")
    click_button(page, "Cancel")

    sqlite_server.admin_client.delete(f"/v1/sites/{site}").raise_for_status()
    click_button(page, "Save name")
    expect(page.get_by_role("alert")).to_contain_text("This site has been deleted")
    assert sqlite_server.admin_client.get(f"/v1/sites/{site}").status_code == 404


def test_site_can_be_restored_from_archive_of_other_site(page, open_console, sqlite_server, tmp_path):
    source, target = sqlite_server.create_site(HOME_SURVEY[:2]), sqlite_server.create_site(HOME_SURVEY[2:])
    upload_plan(sqlite_server, source, floor="1")
    open_console(site=source, view="settings")
    with page.expect_download() as download:
        click_button(page, "Download archive")
    download.value.save_as(tmp_path / "site.zip")

    open_console(site=target, view="settings")
    expect(page.get_by_text(f"by its id, “{target}”")).to_be_visible()
    page.locator("input[type=file]").set_input_files(tmp_path / "site.zip")
    expect(page.get_by_role("dialog").get_by_text("1 plan")).to_be_visible()
    page.get_by_label("Replace:").check()
    expect(page.get_by_text("This deletes 1 scan")).to_be_visible()
    click_button(page, "Replace this site")
    expect(page.get_by_text("Imported the archive.")).to_be_visible()
    assert [scan["id"] for scan in list_stored_scans(sqlite_server, target)] == ["kitchen", "study"]


def choose_archive(page, content):
    page.locator("input[type=file]").set_input_files(make_file_payload("site.zip", content))
    return page.get_by_role("dialog")


def test_replace_preview_lists_only_actual_changes(page, open_console, sqlite_server):
    site = SiteClient.create(sqlite_server, away_after_s=300, history_days=1)
    archive = site.get("/export", format="site").content
    open_console(site=site.name, view="settings")
    dialog = choose_archive(page, archive)
    dialog.get_by_label("Replace:").check()
    expect(dialog.get_by_role("button", name="Replace this site")).to_be_visible()
    expect(dialog).to_contain_text("New scans0Overwritten0Deleted0No setting, plan, zone")
    click_button(dialog, "Cancel")

    assert_status(site.put(json={"away_after_s": 60, "history_days": 7, "origin": ORIGIN}))
    assert_status(site.patch("/scans", {"room": "pantry"}, room="kitchen"))
    upload_plan(sqlite_server, site.name, floor="1")
    choose_archive(page, archive).get_by_label("Replace:").check()
    for text in (
        "New scans0Overwritten1Deleted0",
        "Originis removed",
        "Away afterbecomes 300 seconds",
        "Plansare deleted",
        "keeps its own: Days to keep positions.",
    ):
        expect(dialog).to_contain_text(text)
    click_button(dialog, "Replace this site")
    expect(page.get_by_label("Away after (seconds)")).to_have_value("300")


def test_restoring_survey_file_is_refused(page, open_console, sqlite_server):
    open_console(site=sqlite_server.create_site(), view="settings")
    dialog = choose_archive(page, b"room,wap1\nshed,-40\n")
    expect(dialog).to_contain_text("This file is not a site archive")
    dialog.get_by_label("Replace:").check()
    expect(dialog.get_by_role("alert")).to_contain_text("This file is not a site archive")


def save_form(page, label):
    with page.expect_response(lambda response: response.request.method == "PUT"):
        click_button(page, label)


def test_stale_tab_saves_only_changed_fields(page, open_console, sqlite_server):
    site = SiteClient.create(sqlite_server, (), name="Old", origin=ORIGIN, away_after_s=60)
    open_console(site=site.name, view="settings")
    fill_fields(page, {"Rotation (°)": 45, "Days to keep positions": 7})
    changes = {"name": "New", "origin": ORIGIN | {"latitude": 10}, "away_after_s": 900}
    assert_status(site.put(json=changes))
    save_form(page, "Save history")
    save_form(page, "Save origin")
    expect(page.get_by_label("Latitude")).to_have_value("10")
    click_button(page, "Save name")
    expect(page.get_by_label("Name to show")).to_have_value("New")
    click_button(page, "Save presence")
    expect(page.get_by_label("Away after (seconds)")).to_have_value("900")
    expected = changes | {"history_days": 7, "origin": changes["origin"] | {"rotation_deg": 45}}
    assert site.get_details().items() >= expected.items()


def test_every_site_setting_can_be_changed(page, open_console, sqlite_server):
    site = SiteClient.create(sqlite_server, ())
    open_console(site=site.name, view="settings")
    fill_fields(
        page,
        {
            "Name to show": "Depot",
            "Latitude": "48.137, 11.575",
            "Days to keep positions": 3,
            "Away after (seconds)": 0,
        },
    )
    click_button(page, "Save presence")
    expect(page.get_by_role("alert")).to_have_text("Away after (seconds): it must be at least 1.")
    fill_fields(page, {"Away after (seconds)": 120})
    page.get_by_label("Announce this site").uncheck()
    for name in ("name", "origin", "history", "presence", "discovery"):
        save_form(page, f"Save {name}")
    details = site.get_details()
    assert {name: details[name] for name in SiteChanges.model_fields} == {
        "name": "Depot",
        "origin": {"latitude": 48.137, "longitude": 11.575, "rotation_deg": 0},
        "history_days": 3,
        "away_after_s": 120,
        "home_assistant_discovery": False,
    }
    fill_fields(page, {"Away after (seconds)": ""})
    save_form(page, "Save presence")
    assert site.get_details()["away_after_s"] is None


def test_webhook_is_green_only_after_it_has_worked(page, tmp_path):
    with ServerProcess(tmp_path, webhook_networks="127.0.0.0/8") as server, WebhookReceiver(500) as receiver:
        site = SiteClient.create(server, ())
        assert_status(site.post("/webhooks", {"url": receiver.url}), 201)
        page.goto(f"{server.url}/console/#key={ADMIN_KEY}&site={site.name}&view=settings")
        row = page.get_by_role("list", name="webhooks")
        expect(row.locator(".swatch")).to_have_css("--color", "#94a3b8")
        click_button(row, "Test")
        expect(row).to_contain_text("Test failed")
        expect(row.locator(".swatch")).to_have_css("--color", "#b91c1c")
        receiver.status = 204
        click_button(row, "Test")
        expect(row.locator(".swatch")).to_have_css("--color", "#16a34a")
