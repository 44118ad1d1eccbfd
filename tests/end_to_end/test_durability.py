"""An acknowledged report is stored, whatever happens to the server or its database afterwards."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

from radiomap.storage import sites
from radiomap.storage.database import Database
from radiomap.storage.devices import write_log
from tests.support.device_scans import make_device_scans
from tests.support.events import list_event_summaries
from tests.support.server import ServerProcess, wait_until
from tests.support.sites import KITCHEN_SIGNALS, STUDY_SIGNALS, SiteClient, assert_status


def count_fixes(site):
    return assert_status(site.get("/history", limit=1))["total"]


def test_concurrent_uploads_survive_a_kill_after_their_replies(database_url, tmp_path):
    with ServerProcess(tmp_path, database_url) as server, ThreadPoolExecutor(6) as executor:
        site = SiteClient.create(server, history_days=1)

        def upload_scans(device):
            scans = make_device_scans(*[KITCHEN_SIGNALS] * 1500, device=device)
            return assert_status(site.post("/locations", {"scans": scans}))["results"]

        assert all(
            result["recorded"] for results in executor.map(upload_scans, "abcdef") for result in results
        )
        server.process.kill()
    with ServerProcess(tmp_path, database_url) as server:
        assert count_fixes(site.with_server(server)) == 9000


def test_report_is_located_while_a_lock_blocks_writes_and_its_retry_counts_once(database_url, tmp_path):
    with ServerProcess(tmp_path, database_url) as server, closing(Database(database_url)) as database:
        site = SiteClient.create(server, history_days=1)
        scans = make_device_scans(KITCHEN_SIGNALS, KITCHEN_SIGNALS)
        site.get_calibrated_fix()
        with database.write() as connection:
            write_log.lock_site_log(connection, sites.get_site(connection, site.name).id)
            fixes = [assert_status(site.post("/location", scan)) for scan in scans]
        assert [(fix["room"], fix["recorded"]) for fix in fixes] == [("kitchen", False)] * 2
        wait_until(lambda: count_fixes(site) == 2)
        assert assert_status(site.post("/location", scans[1]))["recorded"] is True
        assert count_fixes(site) == 2


def test_reports_that_alternate_between_replicas_are_applied_in_order(database_url, tmp_path):
    with ServerProcess(tmp_path, database_url) as first, ServerProcess(tmp_path, database_url) as second:
        site = SiteClient.create(first)
        clients = [site, site.with_server(second)]
        for index, signals in enumerate([KITCHEN_SIGNALS] * 3 + [STUDY_SIGNALS] * 3 + [KITCHEN_SIGNALS] * 3):
            assert clients[index % 2].get_calibrated_fix(signals, device="pump")["recorded"] is True
        assert list_event_summaries(site, kind="room") == [
            *("enter kitchen", "exit kitchen", "enter study", "exit study", "enter kitchen")
        ]


def test_commits_on_another_site_do_not_prolong_the_wait_for_a_locked_site(postgresql_server):
    locked_site, busy_site = SiteClient.create(postgresql_server), SiteClient.create(postgresql_server)
    with (
        closing(Database(postgresql_server.database_url)) as database,
        ThreadPoolExecutor(1) as executor,
        database.write() as connection,
    ):
        write_log.lock_site_log(connection, sites.get_site(connection, locked_site.name).id)
        blocked = executor.submit(locked_site.get_calibrated_fix, device="pump")
        device_names = (f"tag-{number}" for number in count())
        wait_until(
            lambda: busy_site.get_calibrated_fix(device=next(device_names))["recorded"] and blocked.done()
        )
    assert blocked.result()["recorded"] is False
