from tests.support.images import make_image
from tests.support.sites import ORIGIN, assert_problem, assert_status, make_scan_json
from tests.support.zones import make_feature_collection, make_rectangle_ring, make_zone_feature


def get_levels(response):
    return [(floor["floor"], floor["level"]) for floor in assert_status(response)["floors"]]


def make_scan_on_floor(floor):
    return make_scan_json() | {"location": {"room": "hall", "floor": floor}}


def test_floors_list_their_rooms(site):
    site.store_scans(make_scan_json(room="shed"), make_scan_json(room="shed"))
    assert [
        (floor["building"], floor["floor"], {room["room"]: room["scan_count"] for room in floor["rooms"]})
        for floor in assert_status(site.get("/floors"))["floors"]
    ] == [(None, None, {"shed": 2}), ("annex", "2", {"attic": 1}), ("house", "1", {"kitchen": 1, "study": 1})]


def test_floors_are_sorted_by_inferred_or_explicit_level(empty_site):
    site = empty_site
    site.store_scans(make_scan_on_floor("F10"), make_scan_on_floor("F2"), make_scan_on_floor("Roof"))
    assert_status(site.post("/plans", content=make_image(), floor="B1"), 201)
    zones = make_feature_collection(
        *(make_zone_feature("a", make_rectangle_ring(0, 0, 1, 1), floor=floor) for floor in ("G", "f2", None))
    )
    assert_status(site.put("/zones", zones, coordinates="metres"))
    inferred_levels = [("B1", -1), ("G", 0), ("F2", 2), ("F10", 10), ("Roof", None)]
    assert get_levels(site.get("/floors")) == inferred_levels

    revision = site.get_details()["revision"]
    patch_response = site.patch(
        "/floors", {"floors": [{"floor": "roof", "level": 11}, {"floor": "G", "level": -2}]}
    )
    assert get_levels(patch_response) == [("G", -2), ("B1", -1), ("F2", 2), ("F10", 10), ("Roof", 11)]
    assert [floor["level_is_guessed"] for floor in assert_status(patch_response)["floors"]] == [
        False,
        True,
        True,
        True,
        False,
    ]
    assert site.get_details()["revision"] == revision + 1
    cleared_levels = [{"floor": floor, "level": None} for floor in ("Roof", "G")]
    assert_problem(
        site.patch("/floors", {"floors": [*cleared_levels, {"floor": "F3", "level": 3}]}), 404, "F3"
    )
    assert get_levels(site.get("/floors")) == get_levels(patch_response)
    assert get_levels(site.patch("/floors", {"floors": cleared_levels})) == inferred_levels


def test_plans_and_zones_use_spelling_of_later_survey(empty_site):
    site = empty_site
    plan = assert_status(site.post("/plans", content=make_image(), floor="f1"), 201)
    assert_status(
        site.put(
            "/zones",
            make_feature_collection(make_zone_feature("a", make_rectangle_ring(0, 0, 1, 1), floor="f1")),
            coordinates="metres",
        )
    )
    site.store_scans(make_scan_on_floor("F1"))
    assert [(floor["floor"], floor["plan_id"]) for floor in assert_status(site.get("/floors"))["floors"]] == [
        ("F1", plan["id"])
    ]
    zones = assert_status(site.get("/zones", coordinates="metres"))
    assert zones["features"][0]["properties"]["floor"] == zones["unsurveyed"][0]["floor"] == "F1"
    assert assert_status(site.get("/plans"))["plans"][0]["floor"] == "F1"


def test_map_scope_reads_floors_and_plans_but_no_scan_data(site):
    assert_status(site.put(json={"origin": ORIGIN}))
    plan = assert_status(site.post("/plans", content=make_image(), building="house", floor=1), 201)
    map_client = site.with_new_key("map")
    assert assert_status(map_client.get("/floors")) == {
        "origin": ORIGIN,
        "floors": [
            {"building": "annex", "floor": "2", "level": 2, "level_is_guessed": True, "plan_id": None},
            {"building": "house", "floor": "1", "level": 1, "level_is_guessed": True, "plan_id": plan["id"]},
        ],
    }
    assert assert_status(map_client.get("/plans")) == {"plans": [plan]}
    assert map_client.get(f"/plans/{plan['id']}/image").content == make_image()
    for path in ("", "/points", "/surveys", "/export"):
        assert_problem(map_client.get(path), 403, "read")
