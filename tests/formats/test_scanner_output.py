from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomap.domain.errors import InvalidInput, MalformedInput
from radiomap.domain.scans.signals import signals_to_readings
from radiomap.formats.scanner_output import ScannerName, parse_scanner_output, read_scanner_output
from tests.formats.reading import FAST_HYPOTHESIS_SETTINGS, read_external_data_file

MAC = "a4:2b:8c:10:22:f1"
ESCAPED_MAC = MAC.upper().replace(":", "\\:")
# Each SSID in these samples imitates a reading, to check that SSIDs cannot inject one.
SAMPLES: list[tuple[ScannerName, str, dict[str, float]]] = [
    (
        "iw",
        f"BSS {MAC}(on wlan0)\n\tfreq: 5180.0\n\tsignal: -61.00 dBm\n\tlast seen: 9.5s [boottime]\n"
        "\tlast seen: 40 ms ago\n\tSSID: BSS 11:22:33:44:55:66\n\tBSS Load:\n",
        {"rssi": -61, "age_ms": 40, "frequency": 5180},
    ),
    ("nmcli", f"{ESCAPED_MAC}:2412 MHz:50\n", {"rssi": -70, "frequency": 2412}),
    ("nmcli", f"{ESCAPED_MAC}:2412 MHz:50:99\n", {"rssi": -70, "frequency": 2412}),
    (
        "nmcli",
        "IN-USE  BSSID              SSID     MODE   CHAN  RATE        SIGNAL  BARS  SECURITY  \n"
        f"*       {MAC.upper()}  家  99   Infra  6     130 Mbit/s  15      ▂___  WPA1 WPA2 \n",
        {"rssi": -91},
    ),
    ("nmcli", f"99:{ESCAPED_MAC}:50\n", {"rssi": -70}),
    ("nmcli", f"*:{ESCAPED_MAC}:x\\:99\\\\:Infra:6:130 Mbit/s:15:▂___:\n", {"rssi": -91}),
    (
        "netsh",
        f"SSID 1 : 11:22:33:44:55:66\r\n    BSSID 1 : {MAC}\r\n      Sinyal : %41\r\n      Tür : 802.11ax\r\n"
        "      Bant : 6 GHz\r\n      Kanal : 5\r\n      Yük : 9 (3 %)\r\nSSID 2 : 99%\r\n",
        {"rssi": -79.5, "frequency": 5975},
    ),
    (
        "termux",
        f'[{{"bssid": "{MAC}", "rssi": -61, "frequency_mhz": 2437, "timestamp": 5000000}}]',
        {"rssi": -61, "age_ms": 0, "frequency": 2437},
    ),
]


@pytest.mark.parametrize(("scanner", "text", "expected"), SAMPLES)
def test_readings_are_converted_to_dbm(scanner: ScannerName, text: str, expected: dict[str, float]) -> None:
    assert signals_to_readings(parse_scanner_output(text, scanner)) == [{"bssid": MAC, **expected}]


@pytest.mark.parametrize(
    ("scanner", "network_template"),
    [
        ("iw", "BSS {mac}(on wlan0)\n\tsignal: -61.00 dBm\n\tSSID: {name}\n"),
        ("nmcli", "{escaped}:2412 MHz:50:{name}\n"),
        ("nmcli", "{escaped}:{name}:50\n"),
        ("nmcli", " :{escaped}:{name}:Infra:6:130 Mbit/s:15:▂___:\n"),
        ("netsh", "SSID 1 : {name}\r\n   Type : x\r\n   BSSID 1 : {mac}\r\n      Signal : 41%\r\n\r\n"),
        ("termux", '{{"bssid": "{mac}", "rssi": -61, "ssid": "{name}"}},'),
    ],
)
def test_nomap_networks_are_excluded(scanner, network_template):
    def parse_network_indices(*ssids):
        macs = [f"{MAC[:-1]}{index}" for index in range(len(ssids))]
        text = "".join(
            network_template.format(mac=mac, escaped=mac.replace(":", "\\:"), name=name)
            for mac, name in zip(macs, ssids, strict=True)
        )
        text = f"[{text[:-1]}]" if scanner == "termux" else text
        return [macs.index(mac) for mac in read_scanner_output(text.encode(), scanner).access_points]

    assert parse_network_indices("home_nomap", "_nomap first", "Cafe_NOMAP", "") == [1, 3]
    assert parse_network_indices("home_nomap") == []


@pytest.mark.parametrize(("scanner", "text"), [sample[:2] for sample in SAMPLES if sample[0] != "termux"])
def test_output_without_line_breaks_is_rejected(scanner, text):
    with pytest.raises(MalformedInput, match="--data-binary"):
        read_scanner_output((text * 4).replace("\n", "").replace("\r", "").encode(), scanner)


@pytest.mark.parametrize(
    ("scanner", "empty_output"),
    [("iw", b""), ("nmcli", b"\n"), ("netsh", b"There are 0 networks currently visible."), ("termux", b"[]")],
)
def test_empty_scan_is_accepted_and_scanner_error_is_rejected(scanner, empty_output):
    assert not read_scanner_output(empty_output, scanner).rssi
    with pytest.raises(MalformedInput):
        read_scanner_output(b"Error: the radio is off", scanner)


def test_netsh_output_is_accepted_in_oem_code_page_and_utf16_with_byte_order_mark():
    text = f"SSID 1\xa0: Café\r\n   BSSID 1\xa0: {MAC}\r\n      Signal\xa0: 40\xa0%\r\n"
    assert read_scanner_output(text.encode("cp850"), "netsh").rssi == [-80]
    assert read_scanner_output(text.encode("utf-16"), "netsh").rssi == [-80]
    with pytest.raises(MalformedInput, match="byte order mark"):
        read_scanner_output(text.encode("utf-16-le"), "netsh")


def test_output_of_other_scanner_is_rejected() -> None:
    with pytest.raises(MalformedInput, match="no readings in nmcli format"):
        parse_scanner_output(SAMPLES[0][1], "nmcli")


@FAST_HYPOTHESIS_SETTINGS
@given(st.sampled_from(SAMPLES), st.integers(0, 150), st.text(max_size=6))
def test_corrupt_output_raises_only_input_errors(
    sample: tuple[ScannerName, str, object], offset: int, corruption: str
) -> None:
    scanner, text, _ = sample
    with suppress(InvalidInput, MalformedInput):
        assert all(
            rssi <= 0
            for rssi in parse_scanner_output(text[:offset] + corruption + text[offset:], scanner).rssi
        )


@pytest.mark.outside_data
@pytest.mark.parametrize(
    ("scanner", "capture", "reading_count", "bssid", "rssi"),
    [
        ("iw", "2", 2, "00:19:a9:cd:c6:80", -45),
        ("iw", "26", 26, "ac:22:05:db:4d:5b", -57),
        ("nmcli", "terse", 11, "fe:dc:ba:09:87:0b", -91),
        ("netsh", "english", 71, "00:f2:8b:8c:a6:88", -88.5),
        ("netsh", "french", 8, "fe:dc:ba:09:87:01", -80),
    ],
)
def test_real_captures_are_parsed(
    scanner: ScannerName, capture: str, reading_count: int, bssid: str, rssi: float
) -> None:
    signals = parse_scanner_output(
        read_external_data_file(f"scanner-output/{scanner}-{capture}.txt").decode(), scanner
    )
    assert len(signals.rssi) == reading_count
    assert signals.rssi[signals.access_points.index(bssid)] == rssi


@pytest.mark.parametrize("frequency", ["2412 МГц", "2412\u2009MHz", "2412 მჰც"])
def test_nmcli_frequency_is_read_in_any_language(frequency):
    signals = read_scanner_output(f"A4\\:2B\\:8C\\:10\\:22\\:F1:{frequency}:50:net\n".encode(), "nmcli")
    assert (signals.rssi, signals.frequencies) == ([-70], [2412])


def test_nmcli_table_is_read_with_a_translated_header():
    table = (
        "W UŻYCIU  BSSID              SSID  TRYB   KANAŁ  PRĘDKOŚĆ  SYGNAŁ  PASKI  ZABEZPIECZENIA\n"
        "*         A4:2B:8C:10:22:F1  net   Infra  6      130 Mb/s  50      ▂▄__   WPA2\n"
    )
    assert read_scanner_output(table.encode(), "nmcli").rssi == [-70]


NMCLI_TABLE = (
    "IN-USE  BSSID              SSID     MODE   CHAN  RATE        SIGNAL  BARS  SECURITY\n"
    f"*       {MAC.upper()}  Café     Infra  6     130 Mbit/s  50      ▂▄__  WPA2\n"
    "        A4:2B:8C:10:22:F2  a_nomap  Infra  6     130 Mbit/s  15      ▂___  WPA2\n"
)
FILE_VARIANTS = {
    "utf8_bom": lambda text: text.encode("utf-8-sig"),
    "utf16_crlf": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank_lines": lambda text: (" \n" + text.replace("\n", "\n\n")).encode(),
    "title": lambda text: f"BSSID and SIGNAL in the hall\n$ nmcli device wifi list\n{text}".encode(),
    "lowercase": lambda text: text.lower().encode(),
    "indented": lambda text: ("    " + text.replace("\n", "\n    ")).encode(),
    "no_break_spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "ansi_colors": lambda text: ("\x1b[1;32m" + text.replace("\n", "\x1b[0m\n\x1b[35m")).encode(),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
@pytest.mark.parametrize("text", [NMCLI_TABLE, f"{ESCAPED_MAC}:2412 MHz:50:Café\n"], ids=["table", "terse"])
def test_nmcli_file_variants_give_the_same_readings(text, variant):
    signals = read_scanner_output(FILE_VARIANTS[variant](text), "nmcli")
    assert (signals.access_points, signals.rssi) == ([MAC], [-70])


def test_nmcli_ssid_is_not_mistaken_for_a_header():
    assert parse_scanner_output(f"{ESCAPED_MAC}:2412 MHz:50:a BSSID SIGNAL\n", "nmcli").rssi == [-70]
