"""The `import`, `imports` and `export` commands, for survey files and site archives."""

import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, BinaryIO, Literal

from typer import Context, Option, Typer

from radiomap.cli import options
from radiomap.cli.client import ApiClient, request_site_json
from radiomap.cli.output import create_progress_bar, format_count, format_location, print_json, print_table
from radiomap.domain.limits import MEGABYTE

commands = Typer()

_MAX_LISTED_NAMES = 8
_FORMAT_BY_EXTENSION = {".csv": "csv", ".xlsx": "xlsx", ".zip": "site"}


@commands.command("import")
def import_file(
    context: Context,
    files: options.SurveyFilesArgument,
    site: options.RequiredSiteOption,
    dry_run: options.DryRunOption = False,
    column: options.ColumnsOption = None,
    no_header: options.NoHeaderOption = False,
    unsigned: options.UnsignedOption = False,
    not_heard: options.MissingValueOption = None,
    unit: options.UnitOption = None,
    keep_far: options.AllowOutliersOption = False,
    date_order: options.DateOrderOption = None,
    encoding: options.EncodingOption = None,
    sheet: options.SheetOption = None,
    survey: options.DefaultLabelOption = None,
    device: options.DefaultLabelOption = None,
    building: options.DefaultLabelOption = None,
    floor: options.DefaultLabelOption = None,
    room: options.DefaultLabelOption = None,
    x: options.DefaultCoordinateOption = None,
    y: options.DefaultCoordinateOption = None,
    latitude: options.DefaultCoordinateOption = None,
    longitude: options.DefaultCoordinateOption = None,
    replace: Annotated[
        bool, Option("--replace", help="For a site archive: make the site equal to it.")
    ] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Store a survey file's scans, all or nothing. Repeating it stores nothing new."""
    from radiomap.formats.source import open_file_bundle

    client = ApiClient()
    # Fail on a wrong key or URL before uploading a large file.
    client.request_json("GET", "/v1/keys/self")
    parameters = {
        "create": True,
        "dry_run": dry_run,
        "replace": replace,
        "file_name": _join_file_names(files),
    }
    with open_file_bundle(files) as source:
        path = f"{client.resolve_site_path(site)}/imports"
        result = _upload_file(
            client, path, parameters | options.extract_read_parameters(context.params), source
        )
    if as_json:
        return print_json(result)
    if "archive" in result:
        return print(_format_archive_import(result, site, replace=replace))
    print(*format_read_summary(result["read"]), sep="\n")
    if dry_run:
        _print_preview(result["preview"])
    return print(*_describe_outcome(result, site), sep="\n")


def _join_file_names(files: list[Path]) -> str:
    """Join the base names of `files`. Bytes that are not UTF-8 are replaced, for use in a URL."""
    return os.fsencode(_format_names([file.name for file in files]) or "").decode(errors="replace")


def _upload_file(client: ApiClient, path: str, parameters: dict[str, Any], source: BinaryIO) -> Any:
    """POST `source` to `path` with a progress bar, and return the JSON response."""
    size = os.fstat(source.fileno()).st_size or None
    with create_progress_bar() as progress:
        task = progress.add_task("Sending", total=size)

        def read_chunks() -> Iterator[bytes]:
            while chunk := source.read(MEGABYTE // 4):
                yield chunk
                progress.advance(task, len(chunk))
            progress.update(task, description="Reading", total=None)

        headers = {"Content-Length": str(size)} if size else None
        result = client.request_json("POST", path, parameters, content=read_chunks(), headers=headers)
        progress.update(task, description="Done", total=1, completed=1)
    return result


def _print_preview(preview: dict[str, Any]) -> None:
    rows = [
        (
            format_location(scan["location"]),
            scan.get("measured_at"),
            scan["readings"],
            ", ".join(f"{name} {rssi:g}" for name, rssi in list(scan["signals"].items())[:3]),
        )
        for scan in preview["first_scans"]
    ]
    print_table("The first scans", ("location", "time", "readings", "strongest"), rows)
    floors = [
        (
            floor["building"],
            floor["floor"],
            floor["scan_count"],
            _format_names(floor["rooms"]),
        )
        for floor in preview["floors"]
    ]
    print_table("Floors", ("building", "floor", "scans", "rooms"), floors)
    print()
    if ranges := [
        f"{axis} {minimum:.10g} to {maximum:.10g}" for axis, (minimum, maximum) in preview["extent"].items()
    ]:
        print(f"Extent: {', '.join(ranges)}.")
    access_points = format_count(preview["access_points"], "access point")
    print(f"The site knows {preview['known_access_points']:,} of the file's {access_points}.")


def _describe_outcome(result: dict[str, Any], site: str) -> Iterator[str]:
    verb = "Would store" if result["dry_run"] else "Stored"
    duplicates_text = f"; {result['duplicates']:,} were there already" if result["duplicates"] else ""
    yield f"{verb} {format_count(result['stored'], 'scan')} in site {site}{duplicates_text}."
    if result["copies"]:
        copies = "1 copy" if result["copies"] == 1 else f"{result['copies']:,} copies"
        yield f"Found {copies} of scans that the site had already, with the same place and readings."
    if import_id := result["import_id"]:
        yield f"To undo it: radiomap scans delete --site {shlex.quote(site)} --import-id {import_id}"


def format_read_summary(summary: dict[str, Any]) -> Iterator[str]:
    """Yield the lines that describe a `ReadSummary`, given in its JSON shape."""
    scans, readings = format_count(summary["scans"], "scan"), format_count(summary["readings"], "reading")
    yield f"Read {scans} with {readings} ({summary['format']})."
    columns = [f"{header} as {field}" for header, field in summary["columns"].items()]
    if summary["access_point_columns"]:
        columns.append(format_count(summary["access_point_columns"], "access point"))
    if columns:
        yield f"Columns: {', '.join(columns)}."
    if summary["ignored_columns"]:
        yield f"Ignored columns: {', '.join(summary['ignored_columns'])}."
    if summary["not_heard"]:
        values = " and ".join(f"{value:g}" for value in summary["not_heard"])
        yield f"Took {values} as not heard (see --not-heard)."
    if summary["empty_rows"]:
        rows = ", ".join(map(str, summary["first_empty_rows"]))
        ellipsis = ", ..." if summary["empty_rows"] > len(summary["first_empty_rows"]) else ""
        skipped = format_count(summary["empty_rows"], "empty row")
        yield f"Skipped {skipped} with no usable reading: {rows}{ellipsis}"
    for kind, count in summary["skipped"].items():
        yield f"Skipped {kind}: {count:,}."
    if summary["dropped_readings"]:
        dropped = format_count(summary["dropped_readings"], "reading")
        yield f"Dropped {dropped} (not heard, placeholder, repeat or impossible)."
    # A server older than this client sends no warnings.
    for warning in summary.get("warnings", ()):
        yield f"Warning: {warning}"


@commands.command("imports")
def list_imports(site: options.SiteOption = None, as_json: options.JsonOption = False) -> None:
    """List a site's imports. `radiomap scans delete --import-id` removes one."""
    response = request_site_json("GET", site, "/imports")
    if as_json:
        return print_json(response)
    rows = [
        (
            entry["import_id"],
            entry.get("file_name"),
            entry["imported_at"],
            entry["scan_count"],
            _format_names(entry["floors"]),
            _format_names(entry["surveys"]),
        )
        for entry in response["imports"]
    ]
    return print_table("", ("import", "file", "time", "scans", "floors", "walks"), rows)


def _format_names(names: list[str]) -> str | None:
    """Join the first _MAX_LISTED_NAMES of `names`, or return None if there are none."""
    return ", ".join([*names[:_MAX_LISTED_NAMES], *["..."] * (len(names) > _MAX_LISTED_NAMES)]) or None


@commands.command("export")
def export_site(
    site: options.SiteOption = None,
    output: Annotated[
        Path | None, Option("--output", "-o", dir_okay=False, help="By default, standard output.")
    ] = None,
    file_format: Annotated[
        Literal["jsonl", "csv", "xlsx", "site"] | None,
        Option("--format", help="By default, the output's extension, or else jsonl."),
    ] = None,
) -> None:
    """Write every scan of a site, in a file that `import` reads back. A .zip holds the whole site."""
    client = ApiClient()
    default_format = _FORMAT_BY_EXTENSION.get(output.suffix.lower() if output else "", "jsonl")
    with client.stream_download(
        f"{client.resolve_site_path(site)}/export", {"format": file_format or default_format}
    ) as chunks:
        if output is None:
            sys.stdout.buffer.writelines(chunks)
        else:
            _write_atomically(chunks, output)


def _format_archive_import(result: dict[str, Any], site: str, *, replace: bool) -> str:
    """Describe the result of importing a site archive, or of its dry run."""
    archive, dry_run = result["archive"], result["dry_run"]
    parts = [format_count(archive[f"{part}s"], part) for part in ("plan", "zone", "rule")]
    lines = [f"Read a site archive with {format_count(result['read']['scans'], 'scan')}, {', '.join(parts)}."]
    outcome = (
        f"{'Would store' if dry_run else 'Stored'} {format_count(result['stored'], 'scan')} in site {site}"
    )
    if matched_count := result["stored"] - archive["new_scans"]:
        outcome += f", in place of the {matched_count:,} that it had with the same ids"
        outcome += f" ({archive['overwritten_scans']:,} with other labels or readings)"
    if result["duplicates"]:
        outcome += f"; {result['duplicates']:,} were there already"
    lines.append(f"{outcome}.")
    if archive["removed_scans"]:
        removed_scans = format_count(archive["removed_scans"], "scan")
        lines.append(f"{'Would delete' if dry_run else 'Deleted'} {removed_scans} that the archive lacks.")
    if changed_names := [*archive["changed_settings"], *archive["changed_parts"]]:
        lines.append(f"{'Would take' if dry_run else 'Took'} from the archive: {', '.join(changed_names)}.")
    if archive["kept"]:
        hint = (
            "The archive's lower value would delete history; to lower it, change the site's settings."
            if replace
            else "--replace overwrites them, but never lowers history_days."
        )
        lines.append(f"The site differs and keeps its own: {', '.join(archive['kept'])}. {hint}")
    return "\n".join(lines)


def _write_atomically(chunks: Iterator[bytes], target: Path) -> None:
    """Write through a temporary file, so that a failed download leaves an existing `target` intact.

    A special file, such as a pipe or /dev/stdout, is written directly.
    """
    target = target.resolve()
    if target.exists() and not target.is_file():
        with target.open("wb") as special_file:
            return special_file.writelines(chunks)
    with TemporaryDirectory(dir=target.parent) as temporary_directory:
        temporary_path = Path(temporary_directory, target.name)
        with temporary_path.open("wb") as file:
            file.writelines(chunks)
        temporary_path.replace(target)
    return None
