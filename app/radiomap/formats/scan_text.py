"""Reads one scan from text of unknown format: scanner output, JSON, or a list of `AP RSSI` pairs."""

import re
from typing import Any

from radiomap.domain.errors import InvalidInput, MalformedInput
from radiomap.domain.limits import MAX_READINGS
from radiomap.domain.scans.observation import parse_signals
from radiomap.domain.scans.signals import Signals
from radiomap.domain.validation import load_json, sanitize_text
from radiomap.formats.scanner_output import (
    SCANNER_COMMANDS,
    decode_scanner_output,
    detect_text_scanner,
    parse_scanner_output,
    read_scan_id,
)

_PAIR_PATTERN = re.compile(r"[^,;\s][^,;\n]*")
_READING_PATTERN = re.compile(r"(.*?[^\s:=])[\s:=]++(-?\d+(?:\.\d+)?)(?:\s*dBm)?(?:@(\d+))?", re.IGNORECASE)
_MAX_PAIR_LENGTH = 200
_TERMUX_NETWORK_KEYS = {"frequency_mhz", "timestamp"}
_TERMUX_ERROR_KEYS = {"API_ERROR", "error"}


def read_scan_text(content: bytes) -> tuple[Signals, int | None]:
    """Return the readings in `content`, and the scan's id if the format has one.

    Of a JSON scan only `signals` is read, so a `device` in pasted text records nothing.
    """
    text = decode_scanner_output(content).strip()
    if not text:
        raise MalformedInput("the text is empty")
    # Before JSON, because a shell prompt or an SSID can start with a bracket.
    if scanner := detect_text_scanner(text):
        return parse_scanner_output(text, scanner), None
    if not text.startswith(("[", "{")):
        return parse_signals(_parse_pairs(text)), None
    document = load_json(text)
    if _is_termux_output(document):
        return parse_scanner_output(text, "termux"), read_scan_id(content, "termux")
    return parse_signals(document.get("signals", document) if isinstance(document, dict) else document), None


def _is_termux_output(document: Any) -> bool:
    if isinstance(document, dict):
        return any(isinstance(document.get(key), str) for key in _TERMUX_ERROR_KEYS)
    return any(isinstance(network, dict) and network.keys() & _TERMUX_NETWORK_KEYS for network in document)


def _parse_pairs(text: str) -> list[dict[str, Any]]:
    """Parse pairs such as `AP:-61`, `AP -61 dBm` or `AP=-61@AGE_MS`, between commas, semicolons or lines."""
    readings: list[dict[str, Any]] = []
    for pair in (match[0].rstrip() for match in _PAIR_PATTERN.finditer(text)):
        match = _READING_PATTERN.fullmatch(pair) if len(pair) <= _MAX_PAIR_LENGTH else None
        if match is None:
            raise MalformedInput(
                f"'{sanitize_text(pair)}' is not a reading such as a4:2b:8c:10:22:f1:-61, and the text has "
                f"no readings in the format of {', '.join(SCANNER_COMMANDS)}"
            )
        if len(readings) == MAX_READINGS:
            raise InvalidInput(f"a scan can have at most {MAX_READINGS} readings")
        readings.append({"bssid": match[1], "rssi": float(match[2]), "age_ms": match[3] and float(match[3])})
    return readings
