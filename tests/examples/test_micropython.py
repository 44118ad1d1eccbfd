"""The board's script on MicroPython's Unix port, with a stub `network` module and a real server."""

import subprocess
from pathlib import Path

from tests.support.programs import find_free_port, require_program
from tests.support.sites import KITCHEN_SIGNALS, SiteClient, assert_status

SCRIPT_PATH = Path(__file__).parents[2] / "examples/micropython/main.py"
NETWORK_STUB = """
STA_IF = 0
scans = []

class WLAN:
    def __init__(self, interface): self.is_connected = False
    def active(self, is_active): pass
    def isconnected(self): return self.is_connected
    def disconnect(self): self.is_connected = False
    def connect(self, ssid, password): self.is_connected = True
    def scan(self):
        assert self.is_connected
        if not scans:
            raise SystemExit
        if scans[0] is None:
            self.is_connected = scans.pop(0)
            raise RuntimeError("scan failed")
        return scans.pop(0)
"""
SSIDS = (b"\xff\xfe\x00", b'"quoted\\\n', "café".encode(), b"")
KITCHEN_SCAN = [
    (ssid, bytes.fromhex(bssid.replace(":", "")), 6, rssi, 3, False)
    for ssid, (bssid, rssi) in zip(SSIDS, KITCHEN_SIGNALS.items(), strict=True)
]


def run_script(directory, scans, **settings):
    """Run the script until it has consumed `scans`, where None is a driver error. Returns its output."""
    (directory / "network.py").write_text(NETWORK_STUB)
    (directory / "main.py").write_text(SCRIPT_PATH.read_text())
    settings |= {"HOST": "127.0.0.1", "INTERVAL_S": 0}
    assignments = "".join(f"main.{name} = {value!r}\n" for name, value in settings.items())
    code = f"import main, network\nnetwork.scans.extend({scans!r})\n{assignments}main.main()"
    # The low descriptor limit turns a leaked socket into an error.
    command = ["sh", "-c", 'ulimit -n 16 && exec "$@"', "sh", require_program("micropython"), "-c", code]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=60)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout.splitlines()


def test_script_reports_after_a_driver_error_and_honors_nomap(sqlite_server, tmp_path):
    site = SiteClient.create(sqlite_server)
    capture = assert_status(site.post("/captures", {"device": "board-1", "location": None}), 201)
    scan = [*KITCHEN_SCAN, (b"\xe9_nomap", b"\x06abcde", 1, -50, 3, False)]
    key = sqlite_server.create_key("report")
    output = run_script(tmp_path, [None, scan], PORT=sqlite_server.port, SITE=site.name, KEY=key)
    assert "scan failed" in output[0]
    assert output[1:] == ["HTTP/1.1 200 OK"]
    assert site.get_device_rooms() == {"board-1": "kitchen"}
    [collected] = assert_status(site.get(f"/captures/{capture['id']}/scans"))["scans"]
    assert collected["signals"] == KITCHEN_SIGNALS


def test_script_closes_its_sockets_while_the_server_is_down(tmp_path):
    output = run_script(tmp_path, [KITCHEN_SCAN] * 30, PORT=find_free_port())
    assert len(output) == 30
    assert set(output) == {"report failed: OSError(111,)"}
