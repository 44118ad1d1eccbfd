"""The estimated positions of walks without waypoints."""

from radiomap.simulation.building import SimulatedBuilding, SimulatedPosition
from tests.support.sites import SiteClient, assert_status
from tests.support.walks import make_walk_json, simulate_end_surveys


def test_estimated_scans_fill_the_survey_gap_and_respect_device_binding(server):
    building = SimulatedBuilding(3, floor_count=1)
    site = SiteClient.create(server, simulate_end_surveys(building))
    assert assert_status(site.get("/estimated-scans"))["scans"] == []
    walk = make_walk_json(building, "corridor", [SimulatedPosition(x, 10, 0) for x in range(1, 55, 2)])
    assert_status(site.post("/walks", walk | {"device": "Pixel"}), 201)

    response = assert_status(site.get("/estimated-scans", settled=True))
    scans = response["scans"]
    assert response["settled"] and len(scans) >= 8
    assert {(scan["survey"], scan["floor"]) for scan in scans} == {("corridor", "1")}
    assert [scan["x"] for scan in scans] == sorted(scan["x"] for scan in scans)
    assert all(15 < scan["x"] < building.width_m - 15 and abs(scan["y"] - 10) < 4 for scan in scans)

    for device, expected in ("pixel", scans), ("other", []):
        key_fields = {"name": device, "scopes": ["read"], "site": site.name, "device": device}
        key = assert_status(server.admin_client.post("/v1/keys", json=key_fields), 201)["key"]
        assert assert_status(SiteClient(server, site.name, key).get("/estimated-scans"))["scans"] == expected

    assert_status(site.delete("/scans", survey="corridor"))
    assert assert_status(site.get("/estimated-scans"))["scans"] == []
