"""A scanner's raw output over HTTP."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import require_program
from tests.support.server import ADMIN_KEY
from tests.support.sites import (
    KITCHEN_SIGNALS,
    STUDY_SIGNALS,
    SiteClient,
    assert_problem,
    assert_status,
    strip_volatile_fields,
)

GUIDE_PATH = Path(__file__).parents[2] / "docs" / "surveying.md"
GUIDE_SHELL_LOOPS = re.findall(r"```sh (termux|iw|nmcli)\n(.*?)```", GUIDE_PATH.read_text(), re.DOTALL)


def format_scanner_output(scanner, signals):
    if scanner == "termux":
        return json.dumps([{"bssid": mac, "rssi": rssi, "ssid": "home"} for mac, rssi in signals.items()])
    formatters = {
        "iw": lambda mac, rssi: f"BSS {mac}(on wlan0)\n\tsignal: {rssi}.00 dBm\n\tSSID: home\n",
        "nmcli": lambda mac, rssi: mac.replace(":", "\\:") + f":2412 MHz:{round((rssi + 100) / 0.6)}:home\n",
    }
    return "".join(formatters[scanner](mac, rssi) for mac, rssi in signals.items())


def post_scanner_output(site, path, signals=KITCHEN_SIGNALS, scanner="iw", **parameters):
    return site.post(path, content=format_scanner_output(scanner, signals), format=scanner, **parameters)


def test_scanner_output_is_located_and_reported_like_json(site):
    assert strip_volatile_fields(
        assert_status(post_scanner_output(site, "/location", STUDY_SIGNALS, settled=True))
    ) == strip_volatile_fields(site.get_calibrated_fix(STUDY_SIGNALS))
    assert_status(post_scanner_output(site, "/location", STUDY_SIGNALS, "termux", device="phone"))
    assert site.get_device_rooms() == {"phone": "study"}
    assert_problem(
        post_scanner_output(site.with_new_key("locate"), "/location", device="phone"), 403, "report"
    )
    assert_problem(site.post("/location", content=b"", format="airport"), 422, "format")
    assert_problem(site.post("/location", content=b"command failed", format="iw"), 400, "no readings")


@pytest.mark.parametrize("scanner", ["nmcli", "termux"])
def test_utf16_scanner_output_is_stored_and_located(site, scanner):
    content = format_scanner_output(scanner, STUDY_SIGNALS).replace("\n", "\r\n").encode("utf-16")
    fix = assert_status(site.post("/location", content=content, format=scanner, settled=True))
    assert fix["room"] == "study"
    assert (
        assert_status(site.post("/scans", content=content, format=scanner, room="study"), 201)["stored"] == 1
    )


def test_auto_format_detects_scanner_output_json_and_pairs(site):
    texts = [
        *(format_scanner_output(scanner, STUDY_SIGNALS) for scanner in ("iw", "nmcli", "termux")),
        "[pi@host ~]$ nmcli -t dev wifi\n" + format_scanner_output("nmcli", STUDY_SIGNALS),
        json.dumps(STUDY_SIGNALS),
        json.dumps({"device": "pasted", "signals": STUDY_SIGNALS}),
        *(
            "".join(template.format(*reading) for reading in STUDY_SIGNALS.items())
            for template in ("{}:{},", "{} {} dBm\r\n", "{} = {}@40; ")
        ),
    ]
    for text in texts:
        for encoding in ("utf-8", "utf-16"):
            response = site.post("/location", content=text.encode(encoding), format="auto", settled=True)
            assert assert_status(response)["room"] == "study", text
    assert site.get_device_rooms() == {}
    assert_status(site.post("/location", content=texts[0], format="auto", device="phone"))
    assert site.get_device_rooms() == {"phone": "study"}
    bound_client = site.with_new_key("report", device="pi")
    assert_problem(
        bound_client.post("/location", content=texts[0], format="auto", device="phone"), 403, "device"
    )


def test_auto_format_rejects_text_without_a_scan(site):
    for text, status, cause in (
        (" \n", 400, "empty"),
        ("ap -50\ncommand failed", 400, "'command failed' is not a reading"),
        ('{"signals": ', 400, "not valid JSON"),
        ('{"API_ERROR": "Location is off"}', 422, "Location is off"),
        ("[1]", 422, "signals"),
        ("ap -50\n" * 10_000, 422, "at most"),
    ):
        assert_problem(site.post("/location", content=text, format="auto"), status, cause)


def test_scanner_output_is_stored_with_fields_from_query_parameters(empty_site):
    fields = {"id": "one", "survey": "monday", "device": "pi", "measured_at": "2026-01-01T10:00:00Z"}
    location = {"x": 1.5, "y": -2, "floor": "3", "room": "hall"}
    assert assert_status(post_scanner_output(empty_site, "/scans", **fields, **location), 201)["stored"] == 1
    assert empty_site.list_scans() == [{**fields, "location": location, "signals": KITCHEN_SIGNALS}]
    assert_problem(post_scanner_output(empty_site, "/scans", STUDY_SIGNALS, x=1), 422, "x and y")
    assert_problem(post_scanner_output(empty_site, "/scans", STUDY_SIGNALS, rom="hall"), 422, "rom")
    assert_problem(post_scanner_output(empty_site, "/scans", {}, room="hall"), 422, "usable reading")
    assert_problem(empty_site.post("/scans", {"signals": STUDY_SIGNALS}, room="hall"), 422, "room")


def test_cached_scan_is_a_duplicate_even_in_another_room(empty_site):
    def store_and_count(signals, room, scanner="iw"):
        result = assert_status(post_scanner_output(empty_site, "/scans", signals, scanner, room=room), 201)
        assert result["stored"] + result["duplicates"] == 1
        return result["stored"]

    assert [
        store_and_count(KITCHEN_SIGNALS, "kitchen"),
        store_and_count(KITCHEN_SIGNALS, "kitchen"),
        store_and_count(KITCHEN_SIGNALS, "study"),
    ] == [1, 0, 0]
    assert [store_and_count(STUDY_SIGNALS, "study", "nmcli"), store_and_count(KITCHEN_SIGNALS, "attic")] == [
        1,
        0,
    ]
    assert store_and_count(STUDY_SIGNALS | {min(STUDY_SIGNALS): -50}, "attic", "nmcli") == 0


def test_device_bound_key_stores_scans_under_its_device(empty_site):
    bound_client = empty_site.with_new_key("survey", device="pi")
    assert_problem(post_scanner_output(bound_client, "/scans", room="hall", device="other"), 403, "device")
    assert_status(post_scanner_output(bound_client, "/scans", room="hall"), 201)
    assert empty_site.list_scans()[0]["device"] == "pi"


@pytest.mark.parametrize("loop_index", range(4))
def test_documented_shell_loops_store_or_report_scans(sqlite_server, tmp_path, loop_index):
    require_program("curl")
    scanner, loop = GUIDE_SHELL_LOOPS[loop_index]
    site = SiteClient.create(sqlite_server)
    program = tmp_path / ("termux-wifi-scaninfo" if scanner == "termux" else scanner)
    program.write_text(f"#!/bin/sh\ncat <<'END'\n{format_scanner_output(scanner, STUDY_SIGNALS)}\nEND\n")
    program.chmod(0o755)
    # The stub for `sleep` ends an infinite loop after one iteration.
    shell_stubs = f'sudo() {{ "$@"; }}; sleep() {{ {"exit" if loop.startswith("while") else "true"}; }}; '
    environment = {"SITE": sqlite_server.url + site.path, "KEY": ADMIN_KEY, "no_proxy": "*"}
    environment["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    subprocess.run(["sh", "-c", shell_stubs + loop], env=environment, check=True, timeout=60)
    if "/scans" in loop:
        assert [scan["signals"] for scan in site.list_scans(room="kitchen", device="phone")][1:] == [
            STUDY_SIGNALS
        ]
    else:
        assert list(site.get_device_rooms().values()) == ["study"]
