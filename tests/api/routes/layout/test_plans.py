import pytest
from PIL import ExifTags, Image

from tests.support.images import make_image
from tests.support.sites import assert_problem, assert_status


def test_plan_upload_placement_download_and_deletion(site):
    plan = assert_status(site.post("/plans", content=make_image(), building="house", floor=1), 201)
    assert (plan["building"], plan["floor"], plan["width_px"], plan["height_px"]) == ("house", "1", 200, 100)
    path, placement = f"/plans/{plan['id']}", {"metres_per_pixel": 0.1, "x": -3}
    revision = site.get_details()["revision"]
    updated_plan = assert_status(site.patch(path, placement))
    extent = {"width_m": 20, "height_m": 10, "corners_m": [[-3, 10], [17, 10], [17, 0], [-3, 0]]}
    assert updated_plan == plan | placement | extent
    assert (updated_plan["corners"], updated_plan["bearing_deg"]) == (None, None)
    assert assert_status(site.get("/plans")) == {"plans": [updated_plan]}
    assert site.get_details()["revision"] == revision + 1
    image_response = site.get(f"{path}/image")
    assert (image_response.headers["content-type"], image_response.content) == ("image/png", make_image())
    assert_status(site.delete(path), 204)
    assert_problem(site.get(f"{path}/image"), 404, "plan")


def test_rotated_plan_lists_corners_clockwise_from_top_left(site):
    assert_status(site.put(json={"origin": {"latitude": 0, "longitude": 10, "rotation_deg": 90}}))
    path = f"/plans/{assert_status(site.post('/plans', content=make_image()), 201)['id']}"
    plan = assert_status(site.patch(path, {"metres_per_pixel": 1, "rotation_deg": 90}))
    assert plan["corners_m"] == [[100, 0], [100, -200], [0, -200], [0, 0]]
    # Two 90° rotations: the image's top points south, and its right side west.
    assert plan["bearing_deg"] == 180
    south, west = -100 / 110_574, 10 - 200 / 111_319
    for corner, expected in zip(
        plan["corners"], [(10, south), (west, south), (west, 0), (10, 0)], strict=True
    ):
        assert corner == pytest.approx(expected, abs=1e-7)


def test_plan_moves_only_to_floor_without_plan(site):
    assert_status(site.post("/plans", content=make_image(), floor="F1"), 201)
    path = f"/plans/{assert_status(site.post('/plans', content=make_image()), 201)['id']}"
    assert_problem(site.patch(path, {"floor": "f1"}), 409, "has a plan")
    assert_status(site.patch(path, {"building": "HOUSE", "floor": 1}))
    assert [(plan["building"], plan["floor"]) for plan in assert_status(site.get("/plans"))["plans"]] == [
        (None, "F1"),
        ("house", "1"),
    ]


def test_replacement_plan_inherits_placement(site):
    old_plan = assert_status(site.post("/plans", content=make_image(), floor=1), 201)
    assert_status(
        site.patch(f"/plans/{old_plan['id']}", {"metres_per_pixel": 0.1, "y": 4, "rotation_deg": 30})
    )
    new_plan = assert_status(site.post("/plans", content=make_image((400, 200), "JPEG"), floor=1), 201)
    assert (new_plan["media_type"], new_plan["metres_per_pixel"], new_plan["y"]) == (
        "image/jpeg",
        pytest.approx(0.05),
        4,
    )
    assert new_plan["rotation_deg"] == 30
    assert assert_status(site.get("/plans")) == {"plans": [new_plan]}


def test_if_none_match_prevents_plan_replacement(site):
    create_only_headers = {"If-None-Match": "*"}
    plan = assert_status(
        site.post("/plans", content=make_image(), floor="F1", headers=create_only_headers), 201
    )
    assert_problem(
        site.post("/plans", content=make_image((9, 9)), floor="f1", headers=create_only_headers),
        412,
        "exists",
    )
    assert assert_status(site.get("/plans")) == {"plans": [plan]}


def test_upload_rejects_unknown_query_parameter(site):
    assert_problem(site.post("/plans", content=make_image(), flor=1), 422, "flor")


def test_plan_size_applies_exif_orientation(site):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    plan = assert_status(site.post("/plans", content=make_image(file_format="JPEG", exif=exif)), 201)
    assert (plan["width_px"], plan["height_px"]) == (100, 200)


def test_upload_accepts_only_complete_png_or_jpeg(site):
    for content in (b"", b"<svg/>", make_image(file_format="GIF"), make_image()[:50]):
        assert_problem(site.post("/plans", content=content), 422, "PNG or JPEG")


def test_plan_is_not_accessible_through_other_site(site, empty_site):
    path = f"/plans/{assert_status(site.post('/plans', content=make_image()), 201)['id']}"
    for response in (
        empty_site.get(f"{path}/image"),
        empty_site.patch(path, {"x": 1}),
        empty_site.delete(path),
    ):
        assert_problem(response, 404, "plan")
