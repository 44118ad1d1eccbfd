"""Fixed receivers from end to end: over HTTP, from FIND3's scanners and from ESPresense."""

import json
import time
from contextlib import closing

import pytest
from sqlalchemy import select

from radiomap.storage.database import Database
from radiomap.storage.tables import metadata
from tests.support.device_scans import format_time_ago
from tests.support.mosquitto import MosquittoBroker
from tests.support.server import ADMIN_KEY, ServerProcess, wait_until
from tests.support.sites import SiteClient, assert_problem, assert_status, make_scan_json

# The study differs from the hall mostly in that the receiver "desk" detects the tag.
ROOMS = {
    "kitchen": {"stove": -45, "door": -75, "shelf": -80},
    "hall": {"stove": -75, "door": -52, "shelf": -66},
    "study": {"stove": -77, "door": -58, "shelf": -58, "desk": -42},
}
SURVEY = [
    make_scan_json({f"rx:{name}": rssi + offset for name, rssi in readings.items()}, room)
    for room, readings in ROOMS.items()
    for offset in (-1, 0, 1)
]
TAG = "c4:7c:8d:6a:01:07"


def create_site(server, scans=SURVEY):
    site = SiteClient.create(server, scans, history_days=1)
    assert site.put(f"/devices/{TAG}", {}).is_success
    return site


@pytest.fixture
def site(server):
    return create_site(server)


def post_sightings(site, readings, device=TAG, receivers=(), **fields):
    sightings = [
        {"receiver": name, "device": device, "rssi": rssi, **fields} for name, rssi in readings.items()
    ]
    return assert_status(site.post("/sightings", {"sightings": sightings, "receivers": receivers}))


def wait_for_room(site):
    return wait_until(lambda: site.get_device_rooms()[TAG])


def get_receiver_states(site):
    return {item["receiver"]: item["online"] for item in assert_status(site.get("/receivers"))["receivers"]}


def test_sightings_sent_to_two_replicas_form_one_scan(database_url, tmp_path):
    with ServerProcess(tmp_path, database_url) as first, ServerProcess(tmp_path, database_url) as second:
        site, at = create_site(first), format_time_ago(0)
        clients = [site, site.with_server(second)]
        for index, (name, rssi) in enumerate(ROOMS["study"].items()):
            assert post_sightings(clients[index % 2], {name: rssi}, at=at) == {"accepted": 1, "ignored": 0}
        assert wait_for_room(site) == "study"
        assert [fix["measured_at"] for fix in assert_status(site.get("/history"))["fixes"]] == [at]


def test_acknowledged_sightings_survive_a_restart(tmp_path):
    with ServerProcess(tmp_path) as server:
        site = create_site(server)
        post_sightings(site, ROOMS["kitchen"])
    with ServerProcess(tmp_path, server.database_url) as restarted:
        assert wait_for_room(site.with_server(restarted)) == "kitchen"


def test_nothing_about_an_unregistered_device_is_stored(server, site):
    assert post_sightings(site, ROOMS["kitchen"], "passer-by") == {"accepted": 0, "ignored": 3}
    with closing(Database(server.database_url)) as database, database.read() as connection:
        rows = [row for table in metadata.sorted_tables for row in connection.execute(select(table))]
    assert "stove" in repr(rows)
    assert "passer-by" not in repr(rows)


@pytest.mark.parametrize("is_registered_again", [False, True])
def test_pending_sightings_of_an_erased_device_are_dropped(site, is_registered_again):
    assert site.put("/devices/other", {}).is_success
    for device in (TAG, "other"):
        post_sightings(site, ROOMS["kitchen"], device)
    assert_status(site.delete(f"/devices/{TAG}"), 204)
    if is_registered_again:
        assert site.put(f"/devices/{TAG}", {}).is_success
    wait_until(lambda: site.get_device_rooms()["other"])
    assert site.get_device_rooms() == {"other": "kitchen"} | ({TAG: None} if is_registered_again else {})


@pytest.mark.parametrize(("online_receivers", "expected_room"), [([], "study"), (["desk"], "hall")])
def test_offline_receiver_is_no_evidence_of_distance(site, online_receivers, expected_room):
    post_sightings(site, {"stove": -76, "door": -56, "shelf": -60}, receivers=online_receivers)
    assert wait_for_room(site) == expected_room


def test_receiver_locations_suffice_and_a_silent_receiver_is_listed_offline(server):
    site = create_site(server, [])
    locations = [{"bssid": f"rx:{name}", "room": name} for name in ("Kitchen", "study", "attic")]
    assert_status(site.put("/access-point-locations", {"access_points": locations}))
    site.get("/location", signals="rx:kitchen:-50", settled=True)
    post_sightings(site, {"KITCHEN": -50, "study": -75}, TAG.upper().replace(":", ""))
    assert wait_for_room(site) == "Kitchen"
    assert get_receiver_states(site) == {"attic": False, "kitchen": True, "study": True}


def test_capture_surveys_with_sightings(server):
    site = create_site(server, [])
    assert_status(site.post("/captures", {"device": TAG, "location": {"room": "hall"}}), 201)
    post_sightings(site, ROOMS["hall"])
    (scan,) = wait_until(site.list_scans)
    assert (scan["location"], scan["signals"]) == ({"room": "hall"}, SURVEY[4]["signals"])


def test_find3_passive_scanners_are_receivers(server, site):
    for name, rssi in ROOMS["kitchen"].items():
        body = {
            "f": site.name,
            "d": name,
            "t": 1,
            "s": {"bluetooth": {TAG.upper(): rssi, "": -50}, "wifi": None},
        }
        reply = assert_status(server.admin_client.post(f"/find3/{ADMIN_KEY}/passive", json=body))
        assert reply == {"success": True, "message": "accepted 1 of 2 sightings"}
    assert wait_for_room(site) == "kitchen"


def test_invalid_sightings_are_rejected_whole(site):
    valid = {"receiver": "stove", "device": TAG, "rssi": -50}
    for change, cause in (({"rssi": "loud"}, "sightings[1].rssi"), ({"receiver": "r" * 62}, "61 characters")):
        assert_problem(site.post("/sightings", {"sightings": [valid, valid | change]}), 422, cause)
    assert_problem(site.post("/sightings", {"sightings": [valid | {"rssi": 50}]}), 422, "dBm")
    assert_problem(
        site.with_new_key("report", device="other").post("/sightings", {"sightings": [valid]}), 403
    )
    assert get_receiver_states(site) == {}
    assert post_sightings(site, {"stove": 127, "door": -60}) == {"accepted": 1, "ignored": 1}


def test_espresense_nodes_are_receivers_of_the_site_that_registered_the_device(tmp_path):
    with MosquittoBroker(tmp_path) as broker, ServerProcess(tmp_path, mqtt_url=broker.url) as server:
        site, other_site = create_site(server), SiteClient.create(server, SURVEY)
        messages = [
            (
                f"espresense/devices/tile:1/{name}",
                json.dumps({"mac": TAG.replace(":", ""), "rssi": rssi, "distance": 2}),
            )
            for name, rssi in ROOMS["study"].items()
        ]
        invalid_messages = [
            ("espresense/devices/tile:1/desk", payload) for payload in ("", "[", '{"rssi": null}')
        ]

        def publish_and_get_room():
            broker.publish_messages(invalid_messages + messages)
            time.sleep(0.3)
            return site.get_device_rooms()[TAG]

        assert wait_until(publish_and_get_room) == "study"
        broker.publish_retained("espresense/rooms/desk/status", "offline")
        wait_until(lambda: not get_receiver_states(site)["desk"])
        assert get_receiver_states(site) == {"desk": False, "door": True, "shelf": True, "stove": True}
        assert (get_receiver_states(other_site), other_site.get_device_rooms()) == ({}, {})
    assert "failed" not in server.log
