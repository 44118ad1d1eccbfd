"""Floor plans, floor levels, and the origin from two control points."""

import pytest
from playwright.sync_api import expect

from radiomap.domain.sites.location import Origin
from tests.console.helpers import (
    click_button,
    click_on_plan,
    fill_fields,
    get_site_json,
    make_file_payload,
    make_png,
    open_tab,
    upload_plan,
)

SIGNALS = {"ap1": -50, "ap2": -60}


def list_plans(server, site):
    return get_site_json(server, site, "/plans")["plans"]


def test_plan_can_be_uploaded_scaled_moved_and_removed(page, open_console, sqlite_server):
    site = sqlite_server.create_site()
    open_console(site=site, view="plans")
    click_button(page, "Upload a plan…")
    page.get_by_label("Image").set_input_files(make_file_payload("plan.png", b"no image"))
    fill_fields(page.get_by_role("dialog"), {"Floor": "G"})
    click_button(page, "Upload")
    expect(page.get_by_role("alert")).to_contain_text("PNG or JPEG")
    page.get_by_label("Image").set_input_files(make_file_payload("plan.png", make_png(400, 200)))
    click_button(page, "Upload")

    click_on_plan(page, (0.25, 0.5), (0.75, 0.5))
    fill_fields(page, {"Real distance from A to B (m)": "1,250"})
    click_button(page, "Set scale")
    expect(page.get_by_role("alert")).to_contain_text("may mean 1.25 or 1250")
    fill_fields(page, {"Real distance from A to B (m)": "100,0"})
    click_button(page, "Set scale")
    expect(page.get_by_label("Width (m)")).not_to_have_value("50")
    assert list_plans(sqlite_server, site)[0]["metres_per_pixel"] == pytest.approx(0.5, rel=0.01)

    click_on_plan(page, (0.5, 0.5))
    fill_fields(page, {"x of A (m)": 0, "y of A (m)": 0})
    click_button(page, "Move plan")
    expect(page.get_by_label("Left x (m)")).not_to_have_value("0")
    [plan] = list_plans(sqlite_server, site)
    assert (plan["x"], plan["y"]) == pytest.approx((-100, -50), abs=1.5)

    fill_fields(page, {"Width (m)": 40, "Left x (m)": -3, "Bottom y (m)": 7})
    with page.expect_response("**/image"):
        click_button(page, "Save placement")
    [plan] = list_plans(sqlite_server, site)
    assert [plan[name] for name in ("floor", "metres_per_pixel", "x", "y")] == ["G", 0.1, -3, 7]

    click_button(page, "Remove…")
    click_button(page, "Remove plan")
    expect(page.get_by_text("This floor has no plan")).to_be_visible()
    assert list_plans(sqlite_server, site) == []


def get_plan_position(server, site, x_fraction, y_fraction):
    """Return the site coordinates of a point on an unrotated plan, given from its top left."""
    [plan] = list_plans(server, site)
    return plan["x"] + x_fraction * plan["width_m"], plan["y"] + (1 - y_fraction) * plan["height_m"]


def set_scale(page, distance_m):
    click_on_plan(page, (0.2, 0.5), (0.6, 0.5))
    fill_fields(page, {"Real distance from A to B (m)": distance_m})
    with page.expect_response("**/image"):
        click_button(page, "Set scale")


def test_scale_and_width_keep_the_moved_point_in_place(page, open_console, sqlite_server):
    site = sqlite_server.create_site()
    upload_plan(sqlite_server, site)
    open_console(site=site, view="plans")
    click_on_plan(page, (0.8, 0.25))
    fill_fields(page, {"x of A (m)": 100, "y of A (m)": 200})
    with page.expect_response("**/image"):
        click_button(page, "Move plan")
    page.reload()
    set_scale(page, 60)
    assert list_plans(sqlite_server, site)[0]["width_m"] == pytest.approx(150, rel=0.01)
    assert get_plan_position(sqlite_server, site, 0.8, 0.25) == pytest.approx((100, 200), abs=0.5)

    fill_fields(page, {"Width (m)": 75})
    with page.expect_response("**/image"):
        click_button(page, "Save placement")
    assert list_plans(sqlite_server, site)[0]["width_m"] == pytest.approx(75)
    assert get_plan_position(sqlite_server, site, 0.8, 0.25) == pytest.approx((100, 200), abs=0.5)

    # After a move by another client, the stored anchor is obsolete and A stays in place.
    [plan] = list_plans(sqlite_server, site)
    sqlite_server.admin_client.patch(f"/v1/sites/{site}/plans/{plan['id']}", json={"x": 5, "y": 5})
    page.reload()
    set_scale(page, 60)
    assert get_plan_position(sqlite_server, site, 0.2, 0.5) == pytest.approx((20, 20), abs=0.5)


def test_scale_keeps_an_unsaved_move(page, open_console, sqlite_server):
    site = sqlite_server.create_site()
    upload_plan(sqlite_server, site)
    open_console(site=site, view="plans")
    fill_fields(page, {"Left x (m)": 3, "Bottom y (m)": -2})
    set_scale(page, 40)
    [plan] = list_plans(sqlite_server, site)
    assert (plan["x"], plan["y"], plan["width_m"]) == pytest.approx((3, -2, 100), rel=0.01)


def test_replacing_plan_requires_confirmation(page, open_console, sqlite_server):
    site = sqlite_server.create_site()
    upload_plan(sqlite_server, site, floor="G")
    open_console(site=site, view="plans")
    click_button(page, "Upload a plan…")
    page.get_by_label("Image").set_input_files(make_file_payload("plan.png", make_png(100, 40)))
    click_button(page, "Upload")
    expect(page.get_by_role("dialog", name="Replace the plan of Floor G?")).to_be_visible()
    assert list_plans(sqlite_server, site)[0]["width_px"] == 500
    click_button(page, "Replace plan")
    expect(page.get_by_text("Replaced the plan.")).to_be_visible()
    assert [(plan["width_px"], plan["width_m"]) for plan in list_plans(sqlite_server, site)] == [(100, 50)]


def test_plan_aligned_by_two_control_points_is_drawn_at_stored_placement(page, open_console, sqlite_server):
    site = sqlite_server.create_site()
    upload_plan(sqlite_server, site)
    open_console(site=site, view="plans")
    click_on_plan(page, (0.2, 0.5), (0.8, 0.5))
    page.get_by_text("Or give the coordinates of both").click()
    fill_fields(page, {"x of A (m)": 0, "y of A (m)": 0, "x of B (m)": 0, "y of B (m)": -60})
    click_button(page, "Scale, turn and move")
    expect(page.get_by_label("Rotation (°)")).to_have_value("90")
    assert list_plans(sqlite_server, site)[0]["corners_m"][0] == pytest.approx([20, 20], abs=0.5)

    click_on_plan(page, (0.75, 0.1))
    picked_position = [float(page.get_by_label(f"{axis} of A (m)").input_value()) for axis in "xy"]
    assert picked_position == pytest.approx([10, 10], abs=0.7)


def test_origin_is_computed_from_two_control_points(page, open_console, sqlite_server):
    site, origin = sqlite_server.create_site(), Origin(-33.86, 151.2, 130)
    upload_plan(sqlite_server, site)
    open_console(site=site, view="plans")
    click_on_plan(page, (0.2, 0.75), (0.8, 0.25))
    page.get_by_text("origin from A and B").click()

    def fill_control_point(name, x, y):
        latitude, longitude = origin.to_degrees(x, y)
        fill_fields(page, {f"Latitude of {name}": latitude, f"Longitude of {name}": longitude})

    fill_control_point("A", 10, 5)
    fill_control_point("B", 80, 15)
    click_button(page, "Set origin")
    expect(page.get_by_role("alert")).to_contain_text("apart on the globe")
    fill_control_point("B", 40, 15)
    click_button(page, "Set origin")
    expect(page.get_by_text("Set the origin.")).to_be_visible()
    stored_origin = Origin(**get_site_json(sqlite_server, site)["origin"])
    assert stored_origin.to_meters(*origin.to_degrees(50, 0)) == pytest.approx((50, 0), abs=0.3)


def test_plan_without_floor_shows_notice_and_can_be_reassigned(page, open_console, sqlite_server):
    site = sqlite_server.create_site([{"location": {"x": 5, "y": 5, "floor": "F1"}, "signals": SIGNALS}])
    upload_plan(sqlite_server, site)
    open_console(site=site, view="survey")
    expect(page.get_by_text("the scans of “Floor F1” have no plan")).to_be_visible()
    page.get_by_role("link", name="Change the plan").click()
    click_button(page, "Change floor…")
    click_button(page, "Move plan there")
    expect(page.get_by_text("Moved the plan.")).to_be_visible()
    open_tab(page, "Survey")
    expect(page.get_by_alt_text("Floor plan")).to_be_visible()
    assert list_plans(sqlite_server, site)[0]["floor"] == "F1"


def test_floor_levels_set_floor_picker_order(page, open_console, sqlite_server):
    names = ("attic", "cellar", "shop")
    site = sqlite_server.create_site(
        [{"location": {"x": 5, "y": 5, "floor": name}, "signals": SIGNALS} for name in names]
    )
    open_console(site=site, view="plans")
    click_button(page, "Order the floors…")
    fill_fields(page, {"Floor attic": 1, "Floor cellar": -1, "Floor shop": 0})
    click_button(page, "Save levels")
    expect(page.get_by_role("group", name="Floor").get_by_role("button")).to_have_text(
        ["cellar", "shop", "attic"]
    )
