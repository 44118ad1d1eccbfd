import subprocess

from tests.support.concurrent_writers import assert_atomic_batches, run_concurrent_writers
from tests.support.programs import RADIOMAP_EXECUTABLE
from tests.support.server import ServerProcess, build_environment, wait_until
from tests.support.sites import SiteClient


def test_backup_of_a_live_database_is_restorable(tmp_path):
    backup_path = tmp_path / "copy.db"
    with ServerProcess(tmp_path) as server:
        app_client, busy_site = (
            SiteClient.create(server).with_new_key("locate"),
            SiteClient.create(server, ()),
        )
        with run_concurrent_writers([busy_site] * 2) as acknowledged:
            acknowledged_before_backup = wait_until(acknowledged.copy)
            subprocess.run(
                [RADIOMAP_EXECUTABLE, "backup", backup_path],
                env=build_environment(database_url=server.database_url),
                check=True,
            )
    with ServerProcess(tmp_path, f"sqlite:///{backup_path}") as restored_server:
        assert_atomic_batches(busy_site.with_server(restored_server), acknowledged_before_backup)
        assert app_client.with_server(restored_server).get_calibrated_fix()["room"] == "kitchen"
