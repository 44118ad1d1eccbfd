"""The `serve`, `demo` and `keys` commands."""

import json
import re
import shlex
import subprocess
import sys

from tests.support.programs import RADIOMAP_EXECUTABLE
from tests.support.server import ServerProcess, wait_until


def test_serve_prints_admin_key_only_on_first_start(tmp_path):
    with ServerProcess(tmp_path, admin_key="") as first:
        (key,) = re.findall("RADIOMAP_KEY=(.+)", first.log)
    with ServerProcess(tmp_path, admin_key="") as second:
        assert "RADIOMAP_KEY" not in second.log
        assert second.create_client(key).put("/v1/sites/home").status_code == 201


def test_serve_reports_occupied_port_and_short_admin_key(radiomap, sqlite_server):
    assert "cannot listen" in radiomap("serve", "--port", sqlite_server.port, status=1).stderr
    assert "16 characters" in radiomap("serve", admin_key="short", status=1).stderr


def test_demo_curl_example_returns_room_and_devices_report(tmp_path):
    with ServerProcess(tmp_path, command=(RADIOMAP_EXECUTABLE, "demo")) as demo:
        room, curl = wait_until(lambda: re.search(r"taken in (.+?),.*\n\n  (curl .+)\n", demo.log)).groups()
        fix = json.loads(subprocess.run([*shlex.split(curl), "--noproxy", "*"], capture_output=True).stdout)
        assert fix["room"] == room
        client = demo.create_client(re.search("RADIOMAP_KEY=(.+)", demo.log)[1])
        walks = client.get("/v1/sites/demo/surveys").json()["surveys"]
        assert {walk["placement"] for walk in walks} == {"waypoints", "estimated", "rejected"}
        badge_path = "/v1/sites/demo/devices?attribute=type:badge&present=true"
        (badge,) = wait_until(lambda: client.get(badge_path).json()["devices"])
        assert (badge["floor"], badge["source"]) == ("1", "access_point_locations")
    assert not list(tmp_path.glob("*.db"))


def test_keys_commands_create_list_and_revoke_in_database(radiomap, server):
    database = {"database_url": server.database_url, "key": ""}
    key = radiomap("keys", "create", "wall display", "--scope", "read,locate", **database).stdout.strip()
    client = server.create_client(key)
    key_details = client.get("/v1/keys/self").json()
    assert key_details["scopes"] == ["read", "locate"]
    listing = radiomap("keys", "list", **database).stdout
    assert key_details["id"] in listing
    assert key not in listing
    radiomap("keys", "revoke", key_details["id"], **database)
    assert wait_until(lambda: client.get("/v1/keys/self").status_code == 401)
    assert "scopes" in radiomap("keys", "create", "x", "--scope", "root", status=1, **database).stderr


def test_cli_startup_imports_no_slow_dependencies():
    code = "import sys, radiomap.cli.main; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "fastapi", "sqlalchemy", "pydantic", "httpx"} & set(imported.split())


def test_key_commands_set_expiry_and_are_audited_like_backup(radiomap, sqlite_server, tmp_path):
    database = {"database_url": sqlite_server.database_url, "key": ""}
    arguments = ("keys", "create", "finder", "--scope", "devices", "--expires-at", "2199-01-01", "--json")
    key_id = json.loads(radiomap(*arguments, **database).stdout)["id"]
    assert "2199-01-01" in radiomap("keys", "list", **database).stdout
    radiomap("keys", "revoke", key_id, **database)
    radiomap("backup", tmp_path / "copy.db", **database)
    entries = sqlite_server.admin_client.get("/v1/audit-log", params={"limit": 10_000}).json()["entries"]
    assert [(entry["key_name"], entry["action"], entry["target"]) for entry in entries[-3:]] == [
        ("command line", "create_key", key_id),
        ("command line", "revoke_key", key_id),
        ("command line", "back_up_database", None),
    ]
