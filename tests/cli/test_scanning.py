"""The `scan`, `survey` and `locate` commands, with fake scanner programs."""

import json
import subprocess

from tests.support.programs import RADIOMAP_EXECUTABLE, find_free_port
from tests.support.server import ADMIN_KEY, build_environment

KITCHEN_QUALITY, STUDY_QUALITY = (90, 50, 30), (25, 55, 95)


def build_nmcli_script(quality_percents, jitter="call % 4"):
    return (
        f"for index, percent in enumerate({quality_percents}):\n"
        rf"    print(rf'A4\:2B\:8C\:10\:22\:0{{index}}:2412 MHz:{{percent + {jitter}}}')"
    )


def list_stored_scans(server, site):
    return server.admin_client.get(f"/v1/sites/{site}/scans").json()["scans"]


def test_locate_returns_room_just_surveyed(radiomap, program_installer, site):
    for room, quality_percents in (("kitchen", KITCHEN_QUALITY), ("study", STUDY_QUALITY)):
        program_installer("nmcli", build_nmcli_script(quality_percents))
        assert "Stored 8 scans" in radiomap("survey", "--site", site, "--room", room, "--interval", 0).stdout
        assert radiomap("locate", "--site", site).stdout.startswith(f"You are in {room}")


def test_survey_stores_cached_scan_once(radiomap, program_installer, site, sqlite_server):
    program_installer("nmcli", build_nmcli_script(KITCHEN_QUALITY, jitter="0"))
    result = radiomap("survey", "--site", site, "--x", 1.5, "--y", -2, "--floor", 3, "--interval", 0)
    assert "cached" in result.stderr
    assert [scan["location"] for scan in list_stored_scans(sqlite_server, site)] == [
        {"x": 1.5, "y": -2, "floor": "3"}
    ]


def test_survey_discards_first_scan_of_passive_scanner(radiomap, program_installer, site, sqlite_server):
    program_installer(
        "termux-wifi-scaninfo", """print('[{"bssid": "a4:2b:8c:10:22:01", "rssi": %d}]' % (-40 - call))"""
    )
    radiomap("survey", "--site", site, "--room", "hall", "--count", 2, "--interval", 0)
    assert [scan["signals"] for scan in list_stored_scans(sqlite_server, site)] == [
        {"a4:2b:8c:10:22:01": rssi} for rssi in (-42, -43)
    ]


def test_from_option_reads_saved_scanner_output(radiomap, tmp_path, site):
    (tmp_path / "here").write_text("A4\\:2B\\:8C\\:10\\:22\\:F1:50\n")
    (tmp_path / "away").write_text("A4\\:2B\\:8C\\:99\\:99\\:99:50\n")
    scan = json.loads(radiomap("scan", "--from", "here", "--format", "nmcli", "--json").stdout)
    assert scan == {"signals": [{"bssid": "a4:2b:8c:10:22:f1", "rssi": -70}]}
    radiomap("survey", "--site", site, "--room", "[bold]hall", "--from", "here", "--format", "nmcli")
    assert "in [bold]hall" in radiomap("locate", "--site", site, "--from", "here", "--format", "nmcli").stdout
    assert (
        "No fix" in radiomap("locate", "--site", site, "--from", "away", "--format", "nmcli", status=1).stdout
    )
    assert "--format" in radiomap("scan", "--from", "here", status=1).stderr


def test_locate_watch_reports_device_to_site_bound_to_key(radiomap, program_installer, site, sqlite_server):
    program_installer("nmcli", build_nmcli_script(KITCHEN_QUALITY))
    radiomap("survey", "--site", site, "--room", "kitchen", "--interval", 0)
    environment = build_environment(url=sqlite_server.url, key=sqlite_server.create_key("report", site=site))
    command = [RADIOMAP_EXECUTABLE, "locate", "--watch", "--device", "laptop", "--interval", "0", "--json"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        lines = [process.stdout.readline() for _ in range(3)]
        process.terminate()
    assert [json.loads(line)["room"] for line in lines] == ["kitchen"] * 3
    assert (
        sqlite_server.admin_client.get(f"/v1/sites/{site}/devices/laptop/location").json()["room"]
        == "kitchen"
    )


def test_survey_error_names_missing_prerequisite(radiomap, program_installer, site):
    survey = ("survey", "--site", site, "--room", "hall")
    assert "no Wi-Fi scanner" in radiomap(*survey, status=1).stderr
    program_installer("nmcli", build_nmcli_script(KITCHEN_QUALITY))
    assert "cannot reach" in radiomap(*survey, url=f"http://127.0.0.1:{find_free_port()}", status=1).stderr
    assert "RADIOMAP_KEY" in radiomap(*survey, key="", status=1).stderr
    assert "unknown or revoked" in radiomap(*survey, key=ADMIN_KEY[::-1], status=1).stderr
    assert "x and y must be given together" in radiomap(*survey, "--x", 1, status=1).stderr


def test_survey_rejects_cached_scan_already_stored_for_another_room(
    radiomap, program_installer, site, sqlite_server
):
    program_installer("termux-wifi-scaninfo", """print('[{"bssid": "a4:2b:8c:10:22:01", "rssi": -40}]')""")
    radiomap("survey", "--site", site, "--room", "hall", "--interval", 0)
    assert "cached" in radiomap("survey", "--site", site, "--room", "loft", "--interval", 0, status=1).stderr
    assert [scan["location"]["room"] for scan in list_stored_scans(sqlite_server, site)] == ["hall"]
