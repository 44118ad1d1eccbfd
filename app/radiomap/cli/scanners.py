"""Wi-Fi scanning through the operating system's tool: nmcli, iw, netsh or Termux:API."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from radiomap.domain.errors import InvalidInput, MalformedInput, RadiomapError
from radiomap.domain.scans.signals import Signals
from radiomap.domain.validation import sanitize_message, sanitize_text
from radiomap.formats.scanner_output import (
    SCANNER_COMMANDS,
    ScannerName,
    is_cached_repeat,
    parse_scanner_output,
)

# A scan of all three bands takes up to ten seconds.
SCAN_TIMEOUT_S = 30.0
# The interface rejects a scan request during another program's scan.
MAX_BUSY_ATTEMPTS = 4
BUSY_RETRY_DELAY_S = 1.5
# A survey stops waiting for a new scan after this many repeats of a cached one.
MAX_CACHED_REPEATS = 12

PROGRAM_BY_SCANNER = {name: command.split()[0] for name, command in SCANNER_COMMANDS.items()}
_PERMISSION_ADVICE = {
    "termux": "Turn on Location, and give the Termux:API app the location permission.",
    "nmcli": "NetworkManager refuses scans over SSH: run this from a desktop login, or with sudo.",
    "iw": "Run this with sudo, or install NetworkManager, whose nmcli needs no root.",
    "netsh": "In Settings > Privacy & security > Location, let desktop apps access your location.",
}
_INTERFACE_ADVICE = "Check that this machine has a Wi-Fi adapter and that Wi-Fi is turned on."
_PERMISSION_ERROR_PATTERN = re.compile(
    "not permitted|permission|not authorized|denied|location", re.IGNORECASE
)
_INTERFACE_ERROR_PATTERN = re.compile(
    "no wi-?fi device|no such device|no wireless|network is down|powered down|wlansvc|nl80211 not found",
    re.IGNORECASE,
)


class ScannerError(RadiomapError):
    """A scan failed. The message gives the cause and the remedy."""


class _ScanPermissionError(ScannerError):
    """The user lacks permission to scan."""


class _InterfaceBusyError(ScannerError):
    """Another scan is in progress on the interface."""


@dataclass(frozen=True)
class Scanner:
    """A scanning tool: `name` selects its arguments and parser, and `program` is its path."""

    name: ScannerName
    program: str

    @property
    def is_passive(self) -> bool:
        """Whether the tool only prints the system's cached scan, which may be from another room."""
        return self.name in ("netsh", "termux")

    def read_signals(self) -> Signals:
        """Return one scan with at least one reading, or raise `ScannerError`."""
        output = self._scan_with_retries()
        try:
            signals = parse_scanner_output(output, self.name)
        except (InvalidInput, MalformedInput) as error:
            raise self._classify_error(str(error)) from None
        if signals.rssi:
            return signals
        # netsh prints its errors to standard output, and may still exit with status 0.
        if self.name == "netsh" and (
            _PERMISSION_ERROR_PATTERN.search(output) or _INTERFACE_ERROR_PATTERN.search(output)
        ):
            raise self._classify_error(output)
        raise ScannerError(
            f"{self.name} detected no access point, or has no Wi-Fi interface. {_INTERFACE_ADVICE}"
        )

    def require_permission(self) -> None:
        """Raise `ScannerError` if NetworkManager denies scans, as it does over SSH.

        nmcli then lists its cache without an error, and only `rescan` reports the denial.
        """
        if self.name != "nmcli":
            return
        try:
            self._run_program(["device", "wifi", "rescan"])
        except _ScanPermissionError:
            raise
        except ScannerError:
            # A scan may be in progress already. Any other error recurs in `scan`.
            return

    def _scan_with_retries(self) -> str:
        template = SCANNER_COMMANDS[self.name].split()[1:]
        arguments = [
            self._find_iw_interface() if argument == "INTERFACE" else argument for argument in template
        ]
        for _ in range(MAX_BUSY_ATTEMPTS - 1):
            try:
                return self._run_program(arguments)
            except _InterfaceBusyError:
                time.sleep(BUSY_RETRY_DELAY_S)
        return self._run_program(arguments)

    def _find_iw_interface(self) -> str:
        """Return the first interface in managed mode, since monitor and AP modes may be unable to scan."""
        _, *parts = re.split(r"(?m)^[ \t]*Interface (\S+)", self._run_program(["dev"]))
        if not parts:
            raise ScannerError(f"iw found no Wi-Fi interface. {_INTERFACE_ADVICE}")
        interfaces = zip(parts[::2], parts[1::2], strict=True)
        return next((name for name, details in interfaces if "type managed" in details), parts[0])

    def _run_program(self, arguments: list[str]) -> str:
        try:
            result = subprocess.run(
                [self.program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=SCAN_TIMEOUT_S,
                # The error patterns match only untranslated messages.
                env={**os.environ, "LC_ALL": "C"},
                encoding="oem" if sys.platform == "win32" else "utf-8",
                errors="replace",
            )
        except subprocess.TimeoutExpired:
            advice = "Is the Termux:API app installed?" if self.name == "termux" else _INTERFACE_ADVICE
            raise ScannerError(f"{self.name} timed out after {SCAN_TIMEOUT_S:g} seconds. {advice}") from None
        except OSError as error:
            raise ScannerError(f"cannot run {self.program}: {error.strerror}") from None
        if result.returncode:
            raise self._classify_error(
                result.stderr.strip() or result.stdout or f"exit status {result.returncode}"
            )
        return result.stdout

    def _classify_error(self, output: str) -> ScannerError:
        detail = sanitize_message(" ".join(output.split())[:300])
        if _PERMISSION_ERROR_PATTERN.search(output):
            return _ScanPermissionError(
                f"{self.name} has no permission to scan ({detail}). {_PERMISSION_ADVICE[self.name]}"
            )
        if _INTERFACE_ERROR_PATTERN.search(output):
            return ScannerError(f"{self.name} found no Wi-Fi interface ({detail}). {_INTERFACE_ADVICE}")
        if "busy" in output:
            return _InterfaceBusyError(
                f"the Wi-Fi interface is still busy ({detail}). Try again in a few seconds."
            )
        return ScannerError(f"{self.name} could not scan ({detail}). {_INTERFACE_ADVICE}")


def find_scanner(preferred: str | None = None) -> Scanner:
    """Return the scanner named `preferred`, or the first one on PATH if that is None."""
    candidates = {
        name: program for name, program in PROGRAM_BY_SCANNER.items() if preferred in (None, name, program)
    }
    if not candidates:
        raise ScannerError(
            f"'{sanitize_text(preferred)}' is not a scanner; choose from {', '.join(PROGRAM_BY_SCANNER)}"
        )
    for name, program in candidates.items():
        # Under WSL, Windows programs are on PATH with their extension.
        if path := shutil.which(program) or shutil.which(f"{program}.exe"):
            scanner = Scanner(name, path)
            scanner.require_permission()
            return scanner
    raise ScannerError(
        f"no Wi-Fi scanner found: looked for {', '.join(candidates.values())} on PATH. "
        "On Linux install NetworkManager or iw, and on Android Termux:API; macOS has none that can be used. "
        "To read a saved scan, give --from FILE --format FORMAT."
    )


def poll_scanner(scanner: Scanner, interval_s: float) -> Iterator[Signals | None]:
    """Yield scans forever, `interval_s` apart, with None for a cached repeat of the previous scan."""
    previous: Signals | None = None
    while True:
        signals = scanner.read_signals()
        yield None if previous and is_cached_repeat(previous, signals, scanner.name) else signals
        previous = signals
        time.sleep(interval_s)


def collect_distinct_scans(scanner: Scanner, count: int, interval_s: float) -> Iterator[Signals]:
    """Yield up to `count` distinct scans.

    A passive scanner's first scan may be from the previous room, so it is used only if no other follows.
    """
    scans = _skip_cached_repeats(poll_scanner(scanner, interval_s))
    if scanner.is_passive:
        first = next(scans)
        scans = chain([next(scans, first)], scans)
    yield from islice(scans, count)


def _skip_cached_repeats(scans: Iterator[Signals | None]) -> Iterator[Signals]:
    """Yield the scans that are not None, and stop after MAX_CACHED_REPEATS consecutive repeats."""
    while signals := next(filter(None, islice(scans, MAX_CACHED_REPEATS)), None):
        yield signals
