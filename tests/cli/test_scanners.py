"""Scanner discovery, retries and errors, with fake scanner programs on PATH."""

from itertools import islice

import pytest

from radiomap.cli import scanners
from radiomap.cli.scanners import ScannerError, find_scanner, poll_scanner

IW_DEV = "if arguments == 'dev': print('phy#0\\n\\tInterface wlp2\\n\\t\\ttype managed'); sys.exit()\n"


@pytest.fixture(autouse=True)
def zero_retry_delay(monkeypatch):
    monkeypatch.setattr(scanners, "BUSY_RETRY_DELAY_S", 0)


def test_nmcli_is_preferred_and_run_with_rescan(program_installer) -> None:
    program_installer("iw", "")
    program_installer(
        "nmcli", "assert '--rescan yes' in arguments\n" + r"print(r'A4\:2B\:8C\:10\:22\:F1:2412 MHz:50')"
    )
    assert find_scanner().name == "nmcli"
    assert find_scanner().read_signals().rssi == [-70]
    assert find_scanner("iw").name == "iw"


def test_scanner_runs_in_the_c_locale(program_installer, monkeypatch) -> None:
    monkeypatch.setenv("LC_ALL", "de_DE.UTF-8")
    program_installer(
        "nmcli",
        "import os; assert os.environ['LC_ALL'] == 'C'\n" + r"print(r'A4\:2B\:8C\:10\:22\:F1:2412 MHz:50')",
    )
    assert find_scanner().read_signals().rssi == [-70]


def test_nmcli_rescan_denial_is_fatal_but_scan_in_progress_is_not(program_installer) -> None:
    listing = r"print(r'A4\:2B\:8C\:10\:22\:F1:2412 MHz:50:home')"
    rescan_error = "if arguments == 'device wifi rescan': sys.exit('Error: {}.')\n"
    program_installer(
        "nmcli",
        rescan_error.format("org.freedesktop.NetworkManager.wifi.scan request failed: not authorized")
        + listing,
    )
    with pytest.raises(ScannerError, match=r"no permission.*sudo"):
        find_scanner()
    program_installer("nmcli", rescan_error.format("Scanning not allowed while already scanning") + listing)
    assert find_scanner().read_signals().rssi == [-70]


def test_scan_differing_only_in_connected_network_is_cached_repeat(program_installer) -> None:
    program_installer(
        "nmcli", r"for n, level in enumerate((call, 40, 30)): print(rf'A4\:2B\:8C\:10\:22\:F{n}:{level}')"
    )
    assert [scan is None for scan in islice(poll_scanner(find_scanner(), 0), 3)] == [False, True, True]


def test_iw_retries_busy_interface_and_skips_cached_repeat(program_installer) -> None:
    program_installer(
        "iw",
        IW_DEV + "assert arguments == 'dev wlp2 scan'\n"
        "if call == 2: sys.exit('command failed: Device or resource busy (-16)')\n"
        "print(f'BSS a4:2b:8c:10:22:f1\\n signal: -{60 + call // 6} dBm\\n last seen: {call} ms ago')",
    )
    assert [scan and scan.rssi for scan in islice(poll_scanner(find_scanner(), 0), 3)] == [[-60], None, [-61]]


@pytest.mark.parametrize(
    ("program", "body", "message"),
    [
        ("other", "", "no Wi-Fi scanner found"),
        ("iw", "", "no Wi-Fi interface"),
        ("iw", IW_DEV + "sys.exit('command failed: Operation not permitted (-1)')", "no permission.*sudo"),
        ("nmcli", "", "detected no access point"),
        ("nmcli", "sys.exit('Error: NetworkManager is not running.')", "not running"),
        ("netsh", "print('There is no wireless interface on the system.')", "found no Wi-Fi interface"),
        ("termux-wifi-scaninfo", """print('{"API_ERROR": "Location is off"}')""", "Turn on Location"),
    ],
)
def test_scanner_error_names_cause_or_remedy(
    program_installer, program: str, body: str, message: str
) -> None:
    program_installer(program, body)
    with pytest.raises(ScannerError, match=message):
        find_scanner().read_signals()


def test_unresponsive_scanner_times_out(program_installer, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(scanners, "SCAN_TIMEOUT_S", 0.1)
    program_installer("nmcli", "time.sleep(10)")
    with pytest.raises(ScannerError, match="timed out"):
        find_scanner().read_signals()
