from contextlib import closing, suppress

from sqlalchemy import select
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from radiomap.storage.database import Database
from radiomap.storage.tables import metadata
from tests.support.server import ADMIN_KEY, ServerProcess, wait_until
from tests.support.sites import ACCESS_POINTS, KITCHEN_SIGNALS, ORIGIN, SiteClient, assert_status


def dump_database(database):
    with database.read() as connection:
        return repr([connection.execute(select(table)).all() for table in metadata.sorted_tables])


def test_database_metrics_and_log_contain_no_secrets_or_erased_data(database_url, tmp_path):
    with (
        ServerProcess(tmp_path, database_url, fix_ttl_s=2) as server,
        closing(Database(database_url)) as database,
    ):
        site = SiteClient.create(server, origin=ORIGIN).with_new_key("admin")
        site.get_calibrated_fix(KITCHEN_SIGNALS | {"passer-by": -70}, best_effort=True)
        site.request_location({"passer-by": "broken"})
        site.get_calibrated_fix(device="laptop")
        assert_status(site.delete("/devices/laptop"), 204)
        wait_until(
            lambda: site.get_calibrated_fix(device="expiring") and "expiring" in dump_database(database)
        )
        wait_until(lambda: "expiring" not in dump_database(database))
        for key in (site.key, f"{site.key}0"):
            server.admin_client.post(f"/v1/geolocate?key={key}", json={})
            server.admin_client.post(
                f"/find3/{key}/data", json={"f": site.name, "d": "phone", "s": {"wifi": KITCHEN_SIGNALS}}
            )
            for path in (f"/find3/{key}/ws", f"/console/{key}", f"/v1/geolocate?key={key}"):
                with suppress(InvalidStatus), connect(f"ws://127.0.0.1:{server.port}{path}", proxy=None):
                    pass
        assert_status(site.get("/health"))
        database_dump, metrics = dump_database(database), server.admin_client.get("/metrics").text
    for secret in (site.key[3:], ADMIN_KEY, "passer-by", "laptop", "expiring"):
        assert secret not in database_dump + metrics + server.log
    for private_text in (*ACCESS_POINTS, "kitchen", "phone", site.name, "ERROR"):
        assert private_text not in server.log
