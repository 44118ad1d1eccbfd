import sqlite3
import time
from contextlib import closing

from radiomap.domain.validation import format_time
from tests.support.server import ServerProcess
from tests.support.sites import KITCHEN_SIGNALS, STUDY_SIGNALS, SiteClient, assert_problem, assert_status

DEV_EUI = "70b3d57ed00000aa"


def make_payload(signals):
    return {"wifi": [{"mac": mac, "rssi": rssi} for mac, rssi in signals.items()]}


def make_chirpstack_event(signals=KITCHEN_SIGNALS, **fields):
    return {"deviceInfo": {"devEui": DEV_EUI}, "fCnt": 1, "object": make_payload(signals)} | fields


def list_history(site):
    [fixes] = [value for value in assert_status(site.get("/history")).values() if isinstance(value, list)]
    return fixes


def test_things_stack_uplink_is_recorded_under_its_lower_case_dev_eui(site):
    message = {"f_cnt": 3, "decoded_payload": make_payload(STUDY_SIGNALS)}
    event = {"end_device_ids": {"dev_eui": DEV_EUI.upper()}, "uplink_message": message}
    reply = assert_status(site.with_new_key("report").post("/uplinks", event, unknown="1"))
    assert reply == {"scan_count": 1, "fix_count": 1}
    assert site.get_device_rooms() == {DEV_EUI: "study"}


def test_repeated_uplink_counts_once(server):
    site = SiteClient.create(server, history_days=1)
    for fields in ({}, {}, {"time": format_time(time.time() + 1)}):
        assert_status(site.post("/uplinks", make_chirpstack_event(**fields), event="up"))
    assert len(list_history(site)) == 1
    assert_status(site.post("/uplinks", make_chirpstack_event(fCnt=2), event="up"))
    assert len(list_history(site)) == 2


def test_events_without_a_fix_succeed(site):
    assert_status(site.post("/uplinks", make_chirpstack_event(), event="integration"))
    assert_status(site.post("/uplinks", make_chirpstack_event({}), event="up"))
    assert_status(site.post("/uplinks", {"end_device_ids": {"dev_eui": DEV_EUI}, "location_solved": {}}))
    assert site.get_device_rooms() == {}
    reply = assert_status(site.post("/uplinks", make_chirpstack_event({"06:00:00:00:00:01": -50})))
    assert reply == {"scan_count": 1, "fix_count": 0}


def test_errors_name_their_cause(site):
    assert_problem(site.post("/uplinks", content=b"\n$\x9a\x01", event="up"), 400, "Payload encoding")
    assert_problem(site.post("/uplinks", {"signals": {}}), 422, "deviceInfo")
    assert_problem(site.post("/uplinks", make_chirpstack_event(deviceInfo={})), 422, "DevEUI")
    assert_problem(SiteClient(site.server, "missing").post("/uplinks", make_chirpstack_event({})), 404)


def test_device_bound_key_reports_only_its_device(site):
    assert_problem(site.with_new_key("report", device="other").post("/uplinks", make_chirpstack_event()), 403)
    assert_status(site.with_new_key("report", device=DEV_EUI).post("/uplinks", make_chirpstack_event()))


def test_unrecorded_uplink_gets_503(tmp_path):
    with ServerProcess(tmp_path) as server:
        site = SiteClient.create(server)
        site.get_calibrated_fix()
        with closing(sqlite3.connect(tmp_path / "radiomap.db")) as connection:
            connection.execute("BEGIN IMMEDIATE")
            assert_problem(site.post("/uplinks", make_chirpstack_event()), 503, "send it again")
