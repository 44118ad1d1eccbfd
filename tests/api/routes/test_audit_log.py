import asyncio
import sqlite3
import time
from contextlib import closing

from radiomap.domain.audit import AuditEntry, AuditFilter
from radiomap.services.access.audit_log import MAX_TARGETS_PER_WINDOW, AuditLog
from radiomap.services.access.keys import revoke_key
from radiomap.storage.database import Database
from tests.api.routes.keys.test_tokens import create_token_client
from tests.support.events import open_device_stream
from tests.support.server import ServerProcess, wait_until
from tests.support.sites import KITCHEN_SIGNALS, SiteClient, assert_problem, assert_status


def fetch_page(site, **query):
    response = site.server.admin_client.get(
        "/v1/audit-log", params={"site": site.name, **query}, headers=site.headers
    )
    return assert_status(response)


def list_actions(site, **query):
    return [(entry["action"], entry["target"]) for entry in fetch_page(site, **query)["entries"]]


def test_changes_are_logged_and_outlive_their_site_and_key(server, site):
    fields = {"name": "operator", "scopes": ["admin"], "site": site.name}
    key = assert_status(server.admin_client.post("/v1/keys", json=fields), 201)
    operator = SiteClient(server, site.name, key["key"])
    capture = assert_status(
        operator.post("/captures", {"device": "phone", "location": {"room": "hall"}, "seconds": 60}), 201
    )
    assert_status(operator.delete(f"/captures/{capture['id']}"), 204)
    assert_status(server.admin_client.delete(f"/v1/keys/{key['id']}"), 204)
    assert_status(site.delete(), 204)
    assert list_actions(site) == [
        ("put_site", None),
        ("post_scans", None),
        ("create_key", key["id"]),
        ("start_capture", capture["id"]),
        ("stop_capture", capture["id"]),
        ("revoke_key", key["id"]),
        ("delete_site", None),
    ]
    assert [entry["key_name"] for entry in fetch_page(site, key_id=key["id"])["entries"]] == ["operator"] * 2


def test_descending_order_pages_from_newest_entry(site):
    assert_status(site.put("/devices/pump"), 201)
    first_page = fetch_page(site, order="desc", limit=2)
    assert [entry["action"] for entry in first_page["entries"]] == ["register_device", "post_scans"]
    last_page = fetch_page(site, order="desc", limit=2, cursor=first_page["next_cursor"])
    assert [entry["action"] for entry in last_page["entries"]] == ["put_site"]
    assert (last_page["total"], last_page["next_cursor"]) == (3, None)


def test_locating_dry_runs_and_failures_are_not_logged(site):
    expected = list_actions(site)
    site.get_calibrated_fix(device="phone")
    assert_status(site.post("/path", {"scans": [{"signals": KITCHEN_SIGNALS, "measured_at": "2026-01-01"}]}))
    assert_status(site.delete("/scans", room="attic", dry_run="yes"))
    assert_status(site.put("", {"history_days": -1}), 422)
    assert_status(site.get("/devices/unknown/location"), 404)
    assert list_actions(site) == expected
    assert_status(site.delete("/scans", room="attic", dry_run="false"))
    assert list_actions(site) == [*expected, ("delete_scans", None)]


def test_repeated_reads_are_coalesced(site):
    site.get_calibrated_fix(device="phone")
    for index in range(3):
        assert_status(site.get("/devices", limit=index + 1))
        assert_status(site.get("/devices/phone/location"))
        assert_status(site.get("/events", device=("phone", "PHONE")[index % 2]))
        site.list_scans()
    with open_device_stream(site):
        assert list_actions(site)[2:] == [
            ("list_devices", None),
            ("get_device_location", "phone"),
            ("list_events", "phone"),
            ("list_scans", None),
            ("stream_devices", None),
        ]
    for _ in range(2):
        assert site.get("/export", format="csv").is_success
    assert list_actions(site, action="export_scans") == [("export_scans", "csv")] * 2
    site.locate_batch([{"signals": KITCHEN_SIGNALS, "device": f"device-{index}"} for index in range(50)])
    for index in range(50):
        assert_status(site.get("/visits", device=f"device-{index}"))
    assert list_actions(site, action="list_visits")[MAX_TARGETS_PER_WINDOW:] == [("list_visits", "*")]


def test_paging_and_time_filters(site):
    assert_status(site.put("", {"name": "Renamed"}))
    entries = fetch_page(site)["entries"]
    first_page = fetch_page(site, limit=2)
    last_page = fetch_page(site, limit=2, cursor=first_page["next_cursor"])
    assert first_page["entries"] + last_page["entries"] == entries
    assert (first_page["total"], last_page["total"], last_page["next_cursor"]) == (3, 3, None)
    assert fetch_page(site, since=entries[1]["at"], until=entries[1]["at"])["entries"] == [entries[1]]


def test_site_bound_admin_sees_only_its_current_site(server, site, empty_site):
    assert_status(site.delete(), 204)
    assert_status(site.put(), 201)
    with server.create_client(server.create_key("admin", site=site.name)) as admin:
        entries = assert_status(admin.get("/v1/audit-log"))["entries"]
        assert [entry["action"] for entry in entries] == ["put_site", "create_key"]
        assert_problem(admin.get("/v1/audit-log", params={"site": empty_site.name}), 403, "bound")


def test_erasure_clears_the_name_from_stored_and_buffered_entries(server, site, empty_site):
    site.get_calibrated_fix(device="Ann")
    assert_status(site.with_new_key("devices", name="Ann's phone", device="ANN").get("/devices/ann/location"))
    assert_status(empty_site.put("/devices/Ann", {}), 201)
    assert_status(empty_site.get("/events", device="Ann"))
    buffered_entry = AuditEntry(time.time(), "id", "reader", "list_visits", site.name, "Ann", True)
    assert_status(site.delete("/devices", device="ANN"), 204)
    assert_status(site.get("/events", device="Ann"))
    site.get_calibrated_fix(device="Ann")
    with closing(Database(server.database_url)) as database:
        asyncio.run(AuditLog(database, 1).record_change(buffered_entry))
    assert list_actions(site)[2:] == [
        (action, None)
        for action in ("get_device_location", "erase_device_by_query", "list_events", "list_visits")
    ]
    assert fetch_page(site, action="get_device_location")["entries"][0]["key_name"] is None
    assert list_actions(empty_site)[-1] == ("list_events", "Ann")
    assert_status(site.get("/devices/Ann/location"))
    assert list_actions(site)[-1] == ("get_device_location", "Ann")


def test_read_does_not_wait_for_a_locked_database(tmp_path):
    with ServerProcess(tmp_path) as server:
        site = SiteClient.create(server)
        with closing(sqlite3.connect(tmp_path / "radiomap.db")) as connection:
            connection.execute("BEGIN IMMEDIATE")
            assert assert_status(response := site.get("/devices"))["devices"] == []
            assert response.elapsed.total_seconds() < 5
        wait_until(lambda: ("list_devices", None) in list_actions(site))


def test_processes_share_coalescing_and_retention_deletes_old_entries(database):
    async def record_and_list():
        entry = AuditEntry(int(time.time()), "id", "reader", "list_devices", "home")
        await AuditLog(database, 1).record_change(entry._replace(at=entry.at - 2 * 86_400))
        for process_log in (AuditLog(database, 1), AuditLog(database, 1)):
            await process_log.record_coalesced([entry])
            await process_log.flush()
        assert (await AuditLog(database, 3).list_entries(AuditFilter(0), 0, 10)).total == 2
        AuditLog(database, 1).delete_expired_entries()
        assert (await AuditLog(database, 3).list_entries(AuditFilter(0), 0, 10)).entries == [entry]

    asyncio.run(record_and_list())


def test_erasure_cannot_hide_a_key_and_reads_name_no_unknown_device(site):
    operator = site.with_new_key("admin", name="night-operator")
    assert_status(operator.get("/events", device="nobody"))
    assert_problem(operator.delete("/devices/night-operator"), 404)
    entry = fetch_page(site, action="list_events")["entries"][0]
    assert (entry["key_name"], entry["target"]) == ("night-operator", None)


def test_erasure_leaves_no_name_of_a_revoked_bound_key(server, site):
    site.get_calibrated_fix(device="Ann")
    assert_status(site.with_new_key("devices", name="Ann's phone", device="Ann").get("/devices/Ann/location"))
    [entry] = fetch_page(site, action="get_device_location")["entries"]
    assert entry["key_name"] == "Ann's phone"
    with closing(Database(server.database_url)) as database:
        revoke_key(database, entry["key_id"])
    assert_status(site.delete("/devices/Ann"), 204)
    assert fetch_page(site, action="get_device_location")["entries"] == [
        entry | {"key_name": None, "target": None}
    ]


def test_entry_stored_after_revocation_of_its_bound_key_has_no_key_name(database):
    async def record_and_list():
        log = AuditLog(database, 1)
        entry = AuditEntry(time.time(), "revoked", "Ann's phone", "list_devices", "home")
        await log.record_change(entry)
        await log.record_change(entry._replace(is_bound_key=True))
        return (await log.list_entries(AuditFilter(0), 0, 10)).entries

    assert [entry.key_name for entry in asyncio.run(record_and_list())] == ["Ann's phone", None]


def test_device_token_of_the_operator_key_is_logged_with_its_name(site):
    site.get_calibrated_fix(device="pump")
    assert_status(create_token_client(site, "devices", device="pump").get("/devices/pump/location"))
    assert {entry["key_name"] for entry in fetch_page(site)["entries"]} == {"RADIOMAP_ADMIN_KEY"}
