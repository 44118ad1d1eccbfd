"""The image, the compose file and its proxy."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from websockets.sync.client import connect

from radiomap.api.openapi import EXAMPLE_SIGNAL_PAIRS, EXAMPLE_SURVEY
from tests.support.programs import find_free_port, require_program
from tests.support.server import ADMIN_KEY, build_environment, wait_until
from tests.support.sites import ORIGIN, SiteClient

ROOT = Path(__file__).parents[2]


def run_command(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def test_image_health_check_ignores_proxy_variables(sqlite_server):
    check = json.loads(re.search(r"HEALTHCHECK.*\n *CMD (.+)", (ROOT / "Dockerfile").read_text())[1])
    environment = build_environment() | {
        "http_proxy": f"http://127.0.0.1:{find_free_port()}",
        "no_proxy": "",
        "NO_PROXY": "",
    }

    def run_health_check(port):
        command = [sys.executable, *(part.replace("8000", str(port)) for part in check[1:])]
        return subprocess.run(command, env=environment, capture_output=True).returncode == 0

    assert (run_health_check(sqlite_server.port), run_health_check(find_free_port())) == (True, False)


def test_compose_file_is_valid_and_has_no_default_secret(tmp_path):
    (tmp_path / "empty").touch()
    command = [require_program("docker-compose"), "--env-file", tmp_path / "empty", "config"]
    secrets = {"POSTGRES_PASSWORD": "chosen-password", "RADIOMAP_ADMIN_KEY": ADMIN_KEY}
    assert "127.0.0.1" in run_command(*command, cwd=ROOT, env=build_environment() | secrets)
    for name in secrets:
        result = subprocess.run(
            command, cwd=ROOT, env=build_environment() | secrets | {name: ""}, capture_output=True
        )
        assert b"choose a" in result.stderr


@contextmanager
def start_proxy(tmp_path, server):
    """Run the shipped nginx config for `server` and an unreachable replica. It logs to `tmp_path/log`."""
    port = find_free_port()
    replicas = f"server 127.0.0.1:{find_free_port()}; server 127.0.0.1:{server.port};"
    shipped_config = (
        (ROOT / "deploy/nginx.conf").read_text().replace("listen 8080", f"listen 127.0.0.1:{port}")
    )
    local_config = re.sub("resolver .*\n.* resolve;", replicas, shipped_config).replace(
        "/dev/stdout", f"{tmp_path}/log"
    )
    temp_path_directives = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; pid pid; events {{}} http {{ {temp_path_directives} {local_config} }}"
    )
    command = [
        require_program("nginx", extra_directories=(Path("/usr/sbin"),)),
        "-p",
        tmp_path,
        "-c",
        "nginx.conf",
        "-e",
        "stderr",
    ]

    url = f"http://127.0.0.1:{port}"

    def probe_proxy():
        with suppress(httpx.ConnectError):
            return httpx.get(f"{url}/console/logo.svg", trust_env=False)

    with (tmp_path / "log").open("a") as log, subprocess.Popen(command, stderr=log) as nginx:
        try:
            wait_until(probe_proxy)
            yield url
        finally:
            nginx.terminate()


def test_proxy_skips_an_unreachable_replica_and_logs_no_url(tmp_path, sqlite_server):
    site, headers = sqlite_server.create_site(EXAMPLE_SURVEY["scans"]), sqlite_server.admin_client.headers
    with start_proxy(tmp_path, sqlite_server) as url:
        url += f"/v1/sites/{site}/location?signals={EXAMPLE_SIGNAL_PAIRS}"
        rooms = [httpx.get(url, headers=headers, trust_env=False).json()["room"] for _ in range(4)]
    assert rooms == ["kitchen"] * 4
    logs = (tmp_path / "log").read_text()
    assert "GET 200" in logs
    assert site not in logs


def test_proxy_forwards_percent_encoded_device_names_unchanged(tmp_path, sqlite_server):
    site = SiteClient.create(sqlite_server)
    for name in ("x", "x/location", "..", "a//b"):
        site.get_calibrated_fix(device=name)
        assert name in site.get_device_rooms()
    with start_proxy(tmp_path, sqlite_server) as url:
        for segment in ("x%2Flocation", "%2E%2E", "a%2F%2Fb"):
            response = httpx.delete(
                f"{url}{site.path}/devices/{segment}", headers=site.headers, trust_env=False
            )
            assert response.status_code == 204
    assert site.get_device_rooms().keys() == {"x"}


def test_http2_upgrade_keeps_the_body_and_websocket_opens_with_and_without_proxy(tmp_path, sqlite_server):
    curl = (
        require_program("curl"),
        "--silent",
        "--http2",
        "--noproxy",
        "*",
        "-H",
        f"Authorization: Bearer {ADMIN_KEY}",
    )
    with start_proxy(tmp_path, sqlite_server) as proxy_url:
        for url in (sqlite_server.url, proxy_url):
            site_url = f"{url}/v1/sites/{sqlite_server.create_site()}"
            reply = run_command(*curl, "-X", "PUT", site_url, "-d", json.dumps({"origin": ORIGIN}))
            assert json.loads(reply)["origin"] == ORIGIN
            with connect(f"{url.replace('http', 'ws')}/find3/{ADMIN_KEY}/ws", proxy=None) as websocket:
                assert websocket.ping().wait(10)
