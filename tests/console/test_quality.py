"""The Accuracy, Signals and Health views."""

from playwright.sync_api import expect

from radiomap.domain.scans.signals import signals_to_json
from radiomap.simulation.building import SimulatedBuilding
from tests.console.helpers import click_button, get_selected_floor, get_site_json, list_stored_scans, open_tab
from tests.support.renaming import rename_access_point
from tests.support.sites import SiteClient, simulate_survey_and_queries


def test_accuracy_view_shows_report(page, open_console, sqlite_server, site):
    report = sqlite_server.admin_client.get(f"/v1/sites/{site}/report").json()
    open_console(site=site, view="accuracy")
    expect(page.locator(".statistics")).to_contain_text(f"{report['mean_error_m']:.1f} m")
    expect(page.get_by_role("img", name="Half of the scans are within")).to_be_visible()
    page.get_by_role("list", name="areas").get_by_role("button").first.click()
    expect(page.locator(".pin.ring")).to_be_attached()

    page.get_by_label("Test on").select_option("devices")
    expect(page.get_by_text("tested on held-out devices")).to_be_visible()
    page.reload()
    expect(page.get_by_text("tested on held-out devices")).to_be_visible()


def test_accuracy_view_offers_only_available_holdouts(page, open_console, sqlite_server, building):
    site = sqlite_server.create_site(
        [scan.to_json() | {"device": "one"} for scan in building.simulate_survey(spacing_m=4)]
    )
    open_console(site=site, view="accuracy", holdout="devices")
    expect(page.get_by_label("Test on").get_by_role("option")).to_contain_text(
        ["What suits", "Places", "Walks"]
    )
    expect(page.get_by_label("Test on")).not_to_contain_text("Devices")
    expect(page.get_by_text("tested on held-out")).to_be_visible()


def test_accuracy_view_shows_caveat_only_for_single_session_survey(
    page, open_console, sqlite_server, site, building
):
    single_session_site = sqlite_server.create_site(building.simulate_survey(spacing_m=4, rounds=1))
    caveat = get_site_json(sqlite_server, single_session_site, "/report")["caveat"]
    assert caveat
    open_console(site=single_session_site, view="accuracy")
    summary = page.get_by_text("tested on held-out")
    next_paragraph = summary.locator("+ p")
    expect(next_paragraph).to_have_text(caveat)

    report = get_site_json(sqlite_server, site, "/report")
    assert report["caveat"] is None
    open_console(site=site, view="accuracy")
    expect(summary).to_contain_text(f"From {report['tested_scans']} scans")
    expect(next_paragraph).to_have_count(0)


def test_access_point_exclusion_ignores_double_click_and_can_be_undone(
    page, open_console, sqlite_server, site, building
):
    name, rules_path = building.access_points[3], f"/v1/sites/{site}/access-point-rules"
    open_console(site=site, view="signals")
    page.get_by_role("searchbox").fill(name)
    page.get_by_role("button", name=name).click()
    expect(page.get_by_role("heading", name=name)).to_be_visible()
    click_button(page, "Exclude")
    expect(page.get_by_role("heading", name="27 access points")).to_be_visible()
    page.get_by_role("button", name="Undo").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.get_by_role("searchbox")).to_have_value(name)
    expect(page.get_by_role("list", name="access points")).to_have_text(f"{name}Excluded")
    assert [rule["bssid"] for rule in sqlite_server.admin_client.get(rules_path).json()["rules"]] == [name]

    open_tab(page, "Health")
    expect(page.get_by_role("list", name="rules in force")).to_be_visible()
    click_button(page, "Undo")
    expect(page.get_by_text("counts as itself again.").last).to_contain_text(name)
    assert sqlite_server.admin_client.get(rules_path).json()["rules"] == []


def add_mislabeled_scans(server, site, building, count, survey="mislabeled"):
    """Store `count` scans from floor 1, labeled with their true x and y but with floor 2."""
    scans = [
        {
            "id": f"{survey}-{index}",
            "survey": survey,
            "location": {"x": position.x, "y": position.y, "floor": "2"},
            "signals": signals_to_json(building.simulate_scan(position)),
        }
        for index, position in enumerate(building.sample_position(0) for _ in range(count))
    ]
    server.admin_client.post(f"/v1/sites/{site}/scans", json={"scans": scans}).raise_for_status()
    return scans


def test_moving_scan_to_predicted_floor_keeps_its_coordinates(
    page, open_console, sqlite_server, site, building
):
    [mislabeled_scan] = add_mislabeled_scans(sqlite_server, site, building, 1)
    open_console(site=site, view="health")
    row = page.get_by_role("listitem").filter(has_text="scan mislabeled-0")
    click_button(row, "Show")
    expect(page.locator(".pin.ring")).to_be_attached()
    expect(get_selected_floor(page)).to_have_text("2")
    click_button(row, "Move there…")
    click_button(page, "Continue")
    click_button(page, "Relabel 1 scan")
    expect(page.get_by_text("Relabelled 1 scan.")).to_be_visible()
    location = list_stored_scans(sqlite_server, site, id="mislabeled-0")[0]["location"]
    assert location.pop("room")
    assert location == mislabeled_scan["location"] | {"floor": "1"}


def test_suspect_scan_can_be_dismissed_and_restored(page, open_console, sqlite_server, site, building):
    add_mislabeled_scans(sqlite_server, site, building, 1)
    open_console(site=site, view="health")
    click_button(page.get_by_role("listitem").filter(has_text="scan mislabeled-0"), "It is right")
    expect(page.get_by_role("list", name="marked as right")).to_contain_text("scan mislabeled-0")
    expect(page.get_by_text("scan mislabeled-0")).to_have_count(1)
    click_button(page, "Suspect again")
    expect(page.get_by_role("list", name="mislabelled scans")).to_contain_text("scan mislabeled-0")


def test_bulk_delete_affects_only_suspects_matching_search(page, open_console, sqlite_server, site, building):
    for walk in ("monday", "tuesday"):
        add_mislabeled_scans(sqlite_server, site, building, 9, survey=walk)
    suspect_surveys = [
        scan["survey"] for scan in get_site_json(sqlite_server, site, "/health")["suspect_scans"]
    ]
    open_console(site=site, view="health")
    page.get_by_role("searchbox", name="mislabelled").fill("monday")
    click_button(page, "Delete all listed…")
    click_button(page, f"Delete {suspect_surveys.count('monday')} scans")
    expect(page.get_by_text("Deleted")).to_be_visible()
    assert len(list_stored_scans(sqlite_server, site, survey="tuesday")) == 9
    assert len(list_stored_scans(sqlite_server, site, survey="monday")) == 9 - suspect_surveys.count("monday")


def test_search_still_narrows_bulk_delete_after_remedy_and_reload(
    page, open_console, sqlite_server, site, building
):
    for walk in ("monday", "tuesday"):
        add_mislabeled_scans(sqlite_server, site, building, 9, survey=walk)
    open_console(site=site, view="health")
    search_box = page.get_by_role("searchbox", name="mislabelled")
    search_box.fill("monday")
    page.get_by_role("button", name="It is right").first.click()
    expect(page.get_by_role("list", name="marked as right")).to_be_visible()
    expect(search_box).to_have_value("monday")
    page.reload()
    click_button(page, "Delete all listed…")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No mislabelled scans found.")).to_be_visible()
    assert len(list_stored_scans(sqlite_server, site, survey="tuesday")) == 9


def test_undoing_replacement_lists_silent_access_point_again(page, open_console, sqlite_server):
    survey, queries = simulate_survey_and_queries(200)
    site = SiteClient.create(sqlite_server, survey)
    old_name = max(survey[0]["signals"], key=survey[0]["signals"].get)
    site.locate_batch(rename_access_point(queries, old_name, "new"))
    open_console(site=site.name, view="health")
    click_button(page, "Replaced by…")
    click_button(page, "Save")
    expect(page.get_by_role("list", name="rules in force")).to_be_visible()
    silent_list = page.get_by_role("list", name="silent access points")
    expect(silent_list).to_have_count(0)
    click_button(page, "Undo")
    expect(silent_list).to_contain_text(old_name)


def test_silent_access_point_can_be_replaced_by_new_access_point(
    page, open_console, sqlite_server, site, building
):
    old_bssid, new_bssid = building.access_points[0], "06:00:00:00:00:01"
    floors = [{"building": None, "floor": "2"}]
    drift = {
        "silent_access_points": [
            {"bssid": old_bssid, "scans": 40, "floors": floors, "likely_successor": new_bssid}
        ],
        "new_access_points": [
            {"bssid": name, "scans": 40, "floors": floors} for name in ("louder", new_bssid)
        ],
        "floors_to_resurvey": [{**floors[0], "fixes": 40, "silent_share": 0.2, "new_share": 0.2}],
    }
    health = sqlite_server.admin_client.get(f"/v1/sites/{site}/health").json() | drift
    page.route("**/health", lambda route: route.fulfill(json=health))
    open_console(site=site, view="health")
    click_button(page, "Replaced by…")
    click_button(page, "Save")
    expect(page.get_by_role("list", name="rules in force")).to_contain_text(
        f"{new_bssid}Replaces {old_bssid}"
    )

    page.get_by_role("link", name="Survey it").click()
    expect(page.get_by_text("Walks (4)")).to_be_visible()
    expect(get_selected_floor(page)).to_have_text("2")


def test_health_view_describes_moved_access_point(page, open_console, sqlite_server):
    building = SimulatedBuilding(floor_count=2)
    site = sqlite_server.create_site(building.simulate_survey(spacing_m=3))
    moved_bssid, target_bssid = building.access_points[0], building.access_points[-1]
    # Live scans on floor 2 report the access point in place of another, as if it had been moved there.
    queries = [signals_to_json(building.simulate_scan(building.sample_position(1))) for _ in range(300)]
    for signals in queries:
        signals.pop(moved_bssid, None)
        if target_bssid in signals:
            signals[moved_bssid] = signals.pop(target_bssid)
    batch = {"scans": [{"signals": signals} for signals in queries]}
    sqlite_server.admin_client.post(f"/v1/sites/{site}/locations?settled=true", json=batch).raise_for_status()
    [finding] = get_site_json(sqlite_server, site, "/health")["moving_access_points"]
    surveyed_room = finding["usual_location"]["room"]

    open_console(site=site, view="health")
    expect(page.get_by_text("or were moved after the survey")).to_be_visible()
    row = page.get_by_role("list", name="access points that move").get_by_role("listitem")
    expect(row.locator("strong")).to_have_text(moved_bssid)
    expect(row.locator("small")).to_have_text(f"Loud at {surveyed_room} · Floor 1, and at Floor 2")
    row.get_by_role("link", name="Signal map").click()
    expect(page.get_by_role("region", name="Access point").get_by_role("heading")).to_have_text(moved_bssid)
