"""The `scan`, `survey` and `locate` commands, which use this machine's Wi-Fi interface."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Exit, Option, Typer

from radiomap.cli import options
from radiomap.cli.client import ApiClient, drop_none_values
from radiomap.cli.output import (
    create_progress_bar,
    format_count,
    format_location,
    print_json,
    print_table,
    print_to_stderr,
)
from radiomap.domain.errors import Conflict, InvalidInput, Unavailable

if TYPE_CHECKING:
    from radiomap.domain.scans.signals import Signals

commands = Typer()

OutputFileOption = Annotated[
    Path | None,
    Option("--from", exists=True, dir_okay=False, help="Read a scanner's saved output instead of scanning."),
]
ScannerOption = Annotated[
    Literal["iw", "nmcli", "netsh", "termux"] | None,
    Option("--format", help="The scanner that wrote the file, or the one to run."),
]
IntervalOption = Annotated[float, Option(min=0, max=86_400, help="Seconds to pause between scans.")]


def _acquire_scan(output_file: Path | None, scanner: ScannerOption) -> Signals:
    """Parse `output_file` as the output of `scanner`, or take one live scan if it is None."""
    from radiomap.cli.scanners import find_scanner
    from radiomap.formats.scanner_output import read_scanner_output

    if output_file is None:
        return find_scanner(scanner).read_signals()
    if scanner is None:
        raise InvalidInput("--from needs --format: iw, nmcli, netsh or termux")
    signals = read_scanner_output(output_file.read_bytes(), scanner)
    if not signals.rssi:
        raise InvalidInput(f"{output_file.name} contains no readings in the {scanner} format; check --format")
    return signals


def _build_scan_body(signals: Signals, **fields: Any) -> dict[str, Any]:
    from radiomap.domain.scans.signals import signals_to_readings

    return drop_none_values({"signals": signals_to_readings(signals), **fields})


@commands.command("scan")
def show_scan(
    output_file: OutputFileOption = None, scanner: ScannerOption = None, as_json: options.JsonOption = False
) -> None:
    """Print the access points that this machine detects."""
    body = _build_scan_body(_acquire_scan(output_file, scanner))
    if as_json:
        return print_json(body)
    readings = sorted(body["signals"], key=lambda reading: -reading["rssi"])
    rows = [[reading.get(name) for name in ("bssid", "rssi", "frequency", "age_ms")] for reading in readings]
    return print_table("", ("access point", "dBm", "MHz", "age (ms)"), rows)


@commands.command("survey")
def survey_location(
    site: options.RequiredSiteOption,
    room: Annotated[str | None, Option(help="Where you are: a room, coordinates, or both.")] = None,
    x: Annotated[float | None, Option("--x", help="Metres.")] = None,
    y: Annotated[float | None, Option("--y", help="Metres.")] = None,
    floor: str | None = None,
    building: str | None = None,
    count: Annotated[int, Option(min=1, help="Scans to take.")] = 8,
    walk_name: Annotated[
        str | None, Option("--survey", help="Names this walk. By default, place and time.")
    ] = None,
    device: Annotated[str | None, Option(help="Names this machine in the survey.")] = None,
    interval: IntervalOption = 1.0,
    output_file: OutputFileOption = None,
    scanner: ScannerOption = None,
) -> None:
    """Scan where you stand, and store the scans under that location."""
    from radiomap.cli.scanners import collect_distinct_scans, find_scanner
    from radiomap.domain.scans.scan import hash_readings
    from radiomap.domain.sites.location import parse_location
    from radiomap.domain.validation import format_time

    location = parse_location({"x": x, "y": y, "building": building, "floor": floor, "room": room}).to_json()
    live_scanner = None if output_file else find_scanner(scanner)
    scans = (
        collect_distinct_scans(live_scanner, count, interval)
        if live_scanner
        else [_acquire_scan(output_file, scanner)]
    )
    client = ApiClient()
    client.request_json("GET", "/v1/keys/self")
    path = f"{client.resolve_site_path(site)}/imports"
    walk_name = walk_name or f"{format_location(location)[:150]}, {format_time(int(time.time()))}"
    expected_count, stored_count = 1 if output_file else count, 0
    with create_progress_bar() as progress:
        for signals in progress.track(scans, expected_count, description="Scanning"):
            # One request per scan, so that an interruption loses no completed scan.
            body = _build_scan_body(
                signals, location=location, survey=walk_name, device=device, measured_at=time.time()
            )
            if live_scanner and live_scanner.is_passive:
                # With this id the service rejects a cached scan that an earlier run stored for another room.
                body["id"] = hash_readings(signals)
            with suppress(Conflict):
                stored_count += client.request_json("POST", path, {"create": True}, json=body)["stored"]
    print(f"Stored {format_count(stored_count, 'scan')} at {format_location(location)} in site {site}.")
    if stored_count < expected_count:
        print_to_stderr(
            "The scanner kept repeating a cached scan. Open the list of Wi-Fi networks to force new ones."
        )
        raise Exit(0 if stored_count else 1)


@commands.command("locate")
def locate_machine(
    site: options.SiteOption = None,
    watch: Annotated[
        bool, Option("--watch", help="Locate continuously, with tracking, until Ctrl-C.")
    ] = False,
    device: Annotated[str | None, Option(help="Record each fix as this device's position.")] = None,
    best_effort: Annotated[bool, Option("--best-effort", help="Guess instead of refusing.")] = False,
    interval: IntervalOption = 1.0,
    output_file: OutputFileOption = None,
    scanner: ScannerOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Scan, and say where this machine is. A no-fix exits with status 1."""
    from radiomap.cli.scanners import find_scanner, poll_scanner

    if watch and output_file:
        raise InvalidInput("--watch scans continuously, so it cannot be combined with --from")
    client = ApiClient()
    path = f"{client.resolve_site_path(site)}/location"
    print_result = print_json if as_json else _print_result
    if watch:
        scans = filter(None, poll_scanner(find_scanner(scanner), interval))
        for result in _track_scans(client, path, scans, device, best_effort):
            print_result(result)
    else:
        # Wait for the calibrated map, so that a room that was just surveyed is included.
        body = _build_scan_body(_acquire_scan(output_file, scanner), device=device)
        result = client.request_json("POST", path, {"settled": True, "best_effort": best_effort}, json=body)
        print_result(result)
        raise Exit(1 if "reason" in result else 0)


def _track_scans(
    client: ApiClient, path: str, scans: Iterator[Signals], device: str | None, best_effort: bool
) -> Iterator[dict[str, Any]]:
    """Locate each scan with the previous result's track token.

    A moving device loses its connection at times, so `Unavailable` is fatal only before the first success.
    """
    track, has_succeeded = None, False
    for signals in scans:
        body = _build_scan_body(signals, device=device, track=track)
        try:
            result = client.request_json("POST", path, {"best_effort": best_effort}, json=body)
        except Unavailable as error:
            if not has_succeeded:
                raise
            print_to_stderr(str(error))
        else:
            track, has_succeeded = result.get("track", track), True
            yield result


def _print_result(result: dict[str, Any]) -> None:
    if "reason" in result:
        return print(f"No fix: {result['detail']}.", flush=True)
    uncertainties = [f"within {result['accuracy_m']:.1f} m"] if result["accuracy_m"] is not None else []
    if result["room"]:
        uncertainties.append(f"{result['room_confidence']:.0%} sure of the room")
    return print(
        f"You are {'in' if result['room'] else 'at'} {format_location(result)} ({', '.join(uncertainties)}).",
        flush=True,
    )
