"""Parsers for the output of Wi-Fi scan commands: iw and nmcli (Linux), netsh (Windows), termux (Android).

SSIDs are untrusted input, so each parser locates a value by its position in the output and never
searches the text for a substring that resembles a reading.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, takewhile
from typing import Any, Literal

from radiomap.domain.errors import InvalidInput, MalformedInput
from radiomap.domain.limits import MAX_READINGS
from radiomap.domain.scans.access_point import is_opted_out
from radiomap.domain.scans.observation import parse_signals
from radiomap.domain.scans.signals import Signals
from radiomap.domain.validation import load_json, sanitize_text
from radiomap.formats.options import ReadOptions
from radiomap.formats.source import open_text

ScannerName = Literal["iw", "nmcli", "netsh", "termux"]
_RawReading = dict[str, Any]

# In order of preference: nmcli comes before iw because it needs no root.
SCANNER_COMMANDS: dict[ScannerName, str] = {
    "termux": "termux-wifi-scaninfo",
    "nmcli": "nmcli -t -f BSSID,FREQ,SIGNAL,SSID device wifi list --rescan yes",
    "iw": "iw dev INTERFACE scan",
    "netsh": "netsh wlan show networks mode=bssid",
}

_MAC_REGEX = r"[0-9a-fA-F]{2}(?::[0-9a-fA-F]{2}){5}"
# The output of a scan without networks: empty for iw and nmcli, and a network count of 0 for netsh.
_EMPTY_SCAN_REGEXES = {"iw": r"\A\s*\Z", "nmcli": r"\A\s*\Z", "netsh": r"\b0\b", "termux": r"\["}
# iw prints about 100 lines for each access point.
_MAX_LINES = 200_000
# With fewer readings, two fresh scans often differ in only one RSSI value.
_MIN_READINGS_FOR_PARTIAL_REPEAT = 3


def parse_scanner_output(text: str, scanner: ScannerName) -> Signals:
    """Parse `text` from `scanner` into readings in dBm, excluding _nomap networks. May return no readings."""
    if scanner not in _PARSERS:
        raise InvalidInput(f"'{sanitize_text(scanner)}' is not one of {', '.join(_PARSERS)}")
    text = _normalize_output(text, scanner)
    readings = list(islice(_PARSERS[scanner](text), MAX_READINGS + 1))
    if not readings and re.search(_MAC_REGEX, text.replace("\\:", ":")):
        raise MalformedInput(f"the text contains MAC addresses but no readings in {scanner} format")
    if len(readings) > MAX_READINGS:
        raise InvalidInput(f"{scanner}: a scan can have at most {MAX_READINGS} readings")
    allowed_readings = [reading for reading in readings if not is_opted_out(reading.pop("ssid"))]
    return parse_signals(allowed_readings, scanner)


def read_scanner_output(output: bytes, scanner: ScannerName) -> Signals:
    """Decode and parse saved or uploaded `output`, for which the command's exit status is unknown.

    Raises MalformedInput if it is neither a scan nor an empty scan, such as the scanner's error message.
    """
    text = decode_scanner_output(output)
    try:
        signals = parse_scanner_output(text, scanner)
    except MalformedInput as error:
        raise MalformedInput(f"{error}. {_format_usage_hint(scanner)}") from None
    if (
        not signals.rssi
        and not re.search(_EMPTY_SCAN_REGEXES[scanner], text)
        and "_nomap" not in text.lower()
    ):
        raise MalformedInput(
            f"the text contains no readings in {scanner} format. {_format_usage_hint(scanner)}"
        )
    return signals


def read_scan_id(output: bytes, scanner: ScannerName) -> int | None:
    """Return the id of the scan in valid `output`, if it has one. Termux's is its newest timestamp."""
    if scanner != "termux":
        return None
    return max(_list_termux_timestamps(load_json(decode_scanner_output(output))), default=0) or None


def detect_text_scanner(text: str) -> ScannerName | None:
    """Return the scanner whose parser finds the most readings in `text`, if any. Excludes termux's JSON."""
    text = _normalize_output(text, "text")
    scanners: tuple[ScannerName, ...] = ("iw", "netsh", "nmcli")
    reading_counts = {scanner: sum(1 for _ in _PARSERS[scanner](text)) for scanner in scanners}
    scanner = max(scanners, key=reading_counts.__getitem__)
    return scanner if reading_counts[scanner] else None


def _normalize_output(text: str, error_prefix: str) -> str:
    """Return `text` without a byte order mark and with LF line endings. Raises if it has too many lines."""
    text = text.lstrip("\ufeff").replace("\r\n", "\n")
    if text.count("\n") > _MAX_LINES:
        raise InvalidInput(f"{error_prefix}: the output exceeds the limit of {_MAX_LINES:,} lines")
    return text


def decode_scanner_output(output: bytes) -> str:
    """Decode UTF-8, or UTF-16 with a byte order mark. Each undecodable byte becomes a space."""
    # Only SSIDs, localized labels and the no-break spaces next to those labels are non-ASCII.
    with open_text(io.BytesIO(output), ReadOptions(), "replace") as file:
        text = file.read().replace("\ufffd", " ")
    if "\0" in text[:4]:
        raise MalformedInput("the text is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8")
    return text


def _format_usage_hint(scanner: ScannerName) -> str:
    return (
        f"Provide the output of `{SCANNER_COMMANDS[scanner]}` with its line breaks "
        "(with curl, use --data-binary instead of -d)"
    )


def is_cached_repeat(previous: Signals, signals: Signals, scanner: ScannerName) -> bool:
    """Return whether `signals` repeats the access points and RSSI values of `previous`.

    For nmcli one value may differ: when it is not allowed to scan, it prints its cache and refreshes only
    the connected network.
    """
    previous_rssi, current_rssi = (
        dict(zip(scan.access_points, scan.rssi, strict=True)) for scan in (previous, signals)
    )
    if previous_rssi.keys() != current_rssi.keys():
        return False
    changed_count = sum(previous_rssi[name] != rssi for name, rssi in current_rssi.items())
    return changed_count <= (
        1 if scanner == "nmcli" and len(current_rssi) >= _MIN_READINGS_FOR_PARTIAL_REPEAT else 0
    )


def _convert_channel_to_mhz(channel: int, band_ghz: str | None = None) -> int | None:
    if band_ghz == "6":
        return 5935 if channel == 2 else 5950 + 5 * channel
    if 1 <= channel <= 14:
        return 2484 if channel == 14 else 2407 + 5 * channel
    return 5000 + 5 * channel if 32 <= channel <= 177 else None


_IW_BSS_PATTERN = re.compile(rf"^BSS ({_MAC_REGEX})", re.MULTILINE)
_IW_SSID_PATTERN = re.compile(r"^[ \t]+SSID: (.*)", re.MULTILINE)
_IW_FIELD_PATTERNS = {
    "rssi": re.compile(r"^[ \t]+signal: (-?\d+(?:\.\d+)?) dBm", re.MULTILINE),
    "age_ms": re.compile(r"^[ \t]+last seen: (\d+) ms ago", re.MULTILINE),
    "frequency": re.compile(r"^[ \t]+freq: (\d+(?:\.\d+)?)", re.MULTILINE),
}


def _parse_iw(text: str) -> Iterator[_RawReading]:
    _, *parts = _IW_BSS_PATTERN.split(text)
    for bssid, block in zip(parts[::2], parts[1::2], strict=True):
        values = {
            name: float(match[1])
            for name, pattern in _IW_FIELD_PATTERNS.items()
            if (match := pattern.search(block))
        }
        if "rssi" in values:
            ssid = _IW_SSID_PATTERN.search(block)
            yield {"bssid": bssid, "ssid": ssid and ssid[1], **values}


_NMCLI_FIELD_PATTERN = re.compile(r"((?:\\.|[^:])*+):")
_PERCENT_PATTERN = re.compile(r"100|\d\d?")
# The unit is translated, and some languages put a thin space before it.
_NMCLI_FREQUENCY_PATTERN = re.compile(r"(\d{3,5})\s*[^\d\s/]{2,9}")
_ANSI_COLOR_PATTERN = re.compile(r"\x1b\[[0-9;]*m")
_MAX_NMCLI_LINE_LENGTH = 500
_NMCLI_LAYOUTS = [
    layout.split(",")
    for layout in (
        "BSSID,FREQ,SIGNAL,SSID",
        # The default fields of different nmcli versions.
        "IN-USE,BSSID,SSID,MODE,CHAN,RATE,SIGNAL,BARS,SECURITY",
        "IN-USE,BSSID,SSID,MODE,CHAN,RATE,BANDWIDTH,SIGNAL,BARS,SECURITY",
        "IN-USE,BSSID,SSID,MODE,BAND,CHAN,RATE,BANDWIDTH,SIGNAL,BARS,SECURITY",
        "BSSID,SIGNAL",
        "BSSID,FREQ,SIGNAL",
        "BSSID,SSID,SIGNAL",
        "BSSID,SIGNAL,SSID",
        "SSID,BSSID,SIGNAL",
        "BSSID,SSID,FREQ,SIGNAL",
        "SSID,BSSID,FREQ,SIGNAL",
    )
]


def _parse_nmcli(text: str) -> list[_RawReading]:
    """Parse `text` as tabular output if it has a header, and otherwise as terse output."""
    text = _ANSI_COLOR_PATTERN.sub("", text).replace("\xa0", " ")
    lines = [line.strip() for line in text.split("\n") if 0 < len(line) <= _MAX_NMCLI_LINE_LENGTH]
    candidates = (_parse_nmcli_table(lines, layout) for layout in _list_nmcli_table_layouts(lines))
    return max(candidates, key=len, default=[]) or _parse_nmcli_terse(lines)


def _list_nmcli_table_layouts(lines: list[str]) -> list[list[str]]:
    """Return the layouts, without IN-USE, that match the header. A title or shell prompt may precede it."""
    # The search ends at the first reading, so that an SSID cannot be mistaken for the header.
    preamble = list(takewhile(lambda line: not re.search(_MAC_REGEX, line.replace("\\:", ":")), lines))
    header = next((line for line in map(str.upper, reversed(preamble)) if "BSSID" in line.split()), "")
    if "SIGNAL" in header.split():
        layouts = [header.split()]
    else:
        # The header is translated, so only the default layouts are certain to show the signal.
        column_count = len(re.split(" {2,}", header))
        layouts = [layout for layout in _NMCLI_LAYOUTS if len(layout) == column_count and "BARS" in layout]
    return [[column for column in layout if column != "IN-USE"] for layout in layouts]


def _parse_nmcli_terse(lines: list[str]) -> list[_RawReading]:
    """Parse `lines` by the layout that matches the most of them."""
    # The appended space keeps a trailing backslash from escaping the appended colon.
    rows = [
        [field.replace("\\:", ":").strip() for field in _NMCLI_FIELD_PATTERN.findall(line + " :")]
        for line in lines
    ]
    return max((list(_parse_nmcli_rows(rows, layout)) for layout in _NMCLI_LAYOUTS), key=len)


def _parse_nmcli_table(lines: list[str], layout: list[str]) -> list[_RawReading]:
    return list(_parse_nmcli_rows([_split_nmcli_table_row(line, layout) for line in lines], layout))


def _split_nmcli_table_row(line: str, layout: list[str]) -> list[str]:
    """Split at runs of two or more spaces. Only the SSID can contain such a run, so it takes extra cells."""
    cells = re.split(" {2,}", line.removeprefix("*").strip())
    if "SSID" in layout and len(cells) > len(layout):
        ssid_index = layout.index("SSID")
        ssid_slice = slice(ssid_index, ssid_index + len(cells) - len(layout) + 1)
        cells[ssid_slice] = [" ".join(cells[ssid_slice])]
    return cells


def _parse_nmcli_rows(rows: list[list[str]], layout: list[str]) -> Iterator[_RawReading]:
    for fields in (dict(zip(layout, row, strict=True)) for row in rows if len(row) == len(layout)):
        # A channel number does not determine the band, so the frequency comes only from FREQ.
        frequency = _NMCLI_FREQUENCY_PATTERN.fullmatch(fields.get("FREQ", ""))
        if (
            re.fullmatch(_MAC_REGEX, fields["BSSID"])
            and _PERCENT_PATTERN.fullmatch(fields["SIGNAL"])
            and (frequency or "FREQ" not in fields)
        ):
            yield {
                "bssid": fields["BSSID"],
                "rssi": round(0.6 * int(fields["SIGNAL"]) - 100, 1),
                "frequency": int(frequency[1]) if frequency else None,
                "ssid": fields.get("SSID"),
            }


# SSID lines are never indented; BSSID lines always are.
_NETSH_NETWORK_SEPARATOR = re.compile(r"\n(?=\S)")
_NETSH_BSSID_PATTERN = re.compile(rf"^[ \t]++[^:\n]{{0,40}}\d[^\S\n]*+: ({_MAC_REGEX})[ \t]*$", re.MULTILINE)
_NETSH_SIGNAL_PATTERN = re.compile(r"(100|\d\d?)\s?%|%\s?(100|\d\d?)")
_NETSH_BAND_PATTERN = re.compile(r"(2[.,]4|5|6)\s?[^\W\d]+")


def _parse_netsh(text: str) -> Iterator[_RawReading]:
    for network in _NETSH_NETWORK_SEPARATOR.split(text):
        heading, *parts = _NETSH_BSSID_PATTERN.split(network)
        ssid = heading.partition("\n")[0].partition(":")[2]
        for bssid, block in zip(parts[::2], parts[1::2], strict=True):
            if reading := _parse_netsh_block(block):
                yield {"bssid": bssid, "ssid": ssid, **reading}


def _parse_netsh_block(block: str) -> _RawReading | None:
    """Labels are localized, so use the order: the signal is first, and the first integer is the channel."""
    values = [line.partition(":")[2].strip() for line in block.split("\n") if line.strip()]
    signal = _NETSH_SIGNAL_PATTERN.fullmatch(values[0] if values else "")
    if signal is None:
        return None
    band = next((match[1] for match in map(_NETSH_BAND_PATTERN.fullmatch, values[1:3]) if match), None)
    channel = next((int(value) for value in values[1:4] if re.fullmatch(r"\d{1,3}", value)), None)
    return {
        "rssi": int(signal[1] or signal[2]) / 2 - 100,
        "frequency": _convert_channel_to_mhz(channel, band) if channel else None,
    }


def _list_termux_timestamps(networks: list[dict[str, Any]]) -> list[int]:
    """Return the timestamp of each of `networks`, with 0 for a missing or invalid one."""
    values = (network.get("timestamp") for network in networks)
    return [value if type(value) is int and 0 < value < 2**63 else 0 for value in values]


def _parse_termux(text: str) -> Iterator[_RawReading]:
    networks = load_json(text)
    if isinstance(networks, dict) and (error_message := networks.get("API_ERROR") or networks.get("error")):
        raise InvalidInput(f"termux: {sanitize_text(error_message)}")
    if not isinstance(networks, list) or not all(isinstance(network, dict) for network in networks):
        raise MalformedInput("termux: expected a JSON list of networks")
    # Timestamps are microseconds since boot, so ages are relative to the newest reading.
    timestamps_us = _list_termux_timestamps(networks)
    newest_timestamp = max(timestamps_us, default=0)
    for network, timestamp in zip(networks, timestamps_us, strict=True):
        yield {
            "bssid": network.get("bssid"),
            "rssi": network.get("rssi"),
            "frequency": network.get("frequency_mhz"),
            "age_ms": (newest_timestamp - timestamp) // 1000 if timestamp else None,
            "ssid": network.get("ssid"),
        }


_PARSERS: dict[str, Callable[[str], Iterable[_RawReading]]] = {
    "iw": _parse_iw,
    "nmcli": _parse_nmcli,
    "netsh": _parse_netsh,
    "termux": _parse_termux,
}
