"""Common non-default PostgreSQL configurations."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.server import ServerProcess, wait_until
from tests.support.sites import STUDY_SIGNALS, SiteClient, assert_problem, assert_status, make_scan_json

ROOM = "Büro 会议室"


def assert_survey_and_locate_work(server):
    site = SiteClient.create(server)
    for _ in range(8):
        site.store_scans(make_scan_json(STUDY_SIGNALS, ROOM))
    assert_status(site.delete("/scans", id="study"))
    assert site.with_new_key("report").get_calibrated_fix(STUDY_SIGNALS, device="Zoë")["room"] == ROOM
    assert len(site.list_scans(room=ROOM)) == 8
    wait_until(lambda: site.get_device_rooms() == {"Zoë": ROOM})


def test_server_works_with_sql_ascii_encoding(postgres, tmp_path):
    with ServerProcess(tmp_path, postgres.create_database("SQL_ASCII")) as server:
        assert_survey_and_locate_work(server)


def test_server_works_behind_pgbouncer_in_transaction_mode(postgres, tmp_path):
    with (
        postgres.start_pgbouncer(postgres.create_database()) as url,
        ServerProcess(tmp_path, url) as server,
        ThreadPoolExecutor(4) as executor,
    ):
        list(executor.map(assert_survey_and_locate_work, [server] * 4))
    assert "failed" not in server.log


def test_name_outside_latin1_rejects_only_its_own_report(postgres, tmp_path):
    names = [f"tag {index}" for index in range(20)]
    names.insert(10, "Sam\u2019s phone")
    with (
        ServerProcess(tmp_path, postgres.create_database("LATIN1")) as server,
        ThreadPoolExecutor(21) as executor,
    ):
        site = SiteClient.create(server)
        replies = list(executor.map(lambda name: site.request_location(device=name), names))
        assert_problem(replies.pop(10), 422, "encoding")
        assert all(assert_status(reply)["recorded"] for reply in replies)
        assert len(site.get_device_rooms()) == 20
