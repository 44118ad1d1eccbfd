"""The commands that list and edit stored data: sites, surveys, scans and access point locations."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

from radiomap.cli import options
from radiomap.cli.client import ApiClient, request_site_json
from radiomap.cli.output import format_count, format_location, print_json, print_table, print_to_stderr
from radiomap.domain.errors import InvalidInput

commands = Typer()
scan_commands = Typer(help="List, delete and relabel survey scans.")
commands.add_typer(scan_commands, name="scans", no_args_is_help=True)

_FILTER_NAMES = ("id", "import_id", "survey", "device", "building", "floor", "room", "since", "until")
_NUMERIC_FIELDS = ("x", "y", "latitude", "longitude")

ListFilterOption = Annotated[list[str] | None, Option(help="A filter; repeat it to match any of several.")]
TimeFilterOption = Annotated[str | None, Option(help="A filter, such as 2027-01-02T10:15:00Z.")]


@commands.command("sites")
def list_sites(as_json: options.JsonOption = False) -> None:
    """List the sites."""
    response = ApiClient().request_json("GET", "/v1/sites")
    if as_json:
        return print_json(response)
    rows = [(site["site"], site["name"], site["scan_count"], site["revision"]) for site in response["sites"]]
    return print_table("", ("site", "name", "scans", "revision"), rows)


@commands.command("surveys")
def list_surveys(
    site: options.SiteOption = None,
    settled: Annotated[
        bool, Option("--settled", help="Wait until walks without waypoints are placed.")
    ] = False,
    as_json: options.JsonOption = False,
) -> None:
    """List a site's walks and batches, with their devices, floors, scan counts and times."""
    response = request_site_json("GET", site, "/surveys", {"settled": settled})
    if as_json:
        return print_json(response)
    rows = [
        (
            survey["survey"],
            ", ".join(survey["devices"]) or None,
            ", ".join(survey["floors"]) or None,
            survey["scan_count"],
            ": ".join(filter(None, (survey["placement"], survey.get("reason")))),
            survey["first_scan_at"],
            survey["last_scan_at"],
        )
        for survey in response["surveys"]
    ]
    return print_table("", ("survey", "devices", "floors", "scans", "placement", "from", "to"), rows)


@commands.command("access-point-locations")
def manage_access_point_locations(
    context: Context,
    file: Annotated[
        Path | None,
        Argument(exists=True, dir_okay=False, help="A sheet or JSON that replaces all locations."),
    ] = None,
    site: options.SiteOption = None,
    column: options.ColumnsOption = None,
    unit: options.UnitOption = None,
    keep_far: options.AllowOutliersOption = False,
    encoding: options.EncodingOption = None,
    sheet: options.SheetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """List a site's access point locations, or store those of a file. They give fixes without a survey."""
    if file:
        client = ApiClient()
        site_path = client.resolve_site_path(site)
        if site:
            # Creates the site if it is missing, as an import does.
            client.request_json("PUT", site_path, json={})
        parameters = options.extract_read_parameters(context.params)
        response = client.request_json(
            "PUT", f"{site_path}/access-point-locations", parameters, content=file.read_bytes()
        )
        return (
            print_json(response)
            if as_json
            else print(f"Stored {format_count(response['stored'], 'access point location')}.")
        )
    response = request_site_json("GET", site, "/access-point-locations")
    if as_json:
        return print_json(response)
    rows = [(entry.pop("bssid"), format_location(entry)) for entry in response["access_points"]]
    return print_table("", ("access point", "location"), rows)


def _extract_filters(context: Context) -> dict[str, Any]:
    return {
        name: context.params[name] for name in _FILTER_NAMES if context.params[name] not in (None, (), [])
    }


@scan_commands.command("list")
def list_scans(
    context: Context,
    site: options.SiteOption = None,
    id: ListFilterOption = None,
    import_id: ListFilterOption = None,
    survey: ListFilterOption = None,
    device: ListFilterOption = None,
    building: ListFilterOption = None,
    floor: ListFilterOption = None,
    room: ListFilterOption = None,
    since: TimeFilterOption = None,
    until: TimeFilterOption = None,
    limit: Annotated[int, Option(help="The maximum number of scans to show.")] = 100,
    as_json: options.JsonOption = False,
) -> None:
    """List the scans that match every filter."""
    page = request_site_json("GET", site, "/scans", {**_extract_filters(context), "limit": limit})
    if as_json:
        return print_json(page)
    rows = [
        (
            scan["id"],
            format_location(scan["location"]),
            len(scan["signals"]),
            *map(scan.get, ("survey", "device", "measured_at")),
        )
        for scan in page["scans"]
    ]
    print_table("", ("id", "location", "readings", "survey", "device", "time"), rows)
    return print_to_stderr(f"{len(rows):,} of {format_count(page['total'], 'scan')}.")


@scan_commands.command("delete")
def delete_scans(
    context: Context,
    site: options.SiteOption = None,
    id: ListFilterOption = None,
    import_id: ListFilterOption = None,
    survey: ListFilterOption = None,
    device: ListFilterOption = None,
    building: ListFilterOption = None,
    floor: ListFilterOption = None,
    room: ListFilterOption = None,
    since: TimeFilterOption = None,
    until: TimeFilterOption = None,
    dry_run: options.DryRunOption = False,
) -> None:
    """Delete the scans that match every filter. At least one filter is required."""
    response = request_site_json("DELETE", site, "/scans", {**_extract_filters(context), "dry_run": dry_run})
    print(f"{'Would delete' if dry_run else 'Deleted'} {format_count(response['matched'], 'scan')}.")


@scan_commands.command("relabel")
def relabel_scans(
    context: Context,
    assignments: Annotated[
        list[str],
        Option(
            "--set",
            metavar="FIELD=VALUE",
            help="Such as room=pantry or x=4.5; no value clears it. Repeatable.",
        ),
    ],
    site: options.SiteOption = None,
    id: ListFilterOption = None,
    import_id: ListFilterOption = None,
    survey: ListFilterOption = None,
    device: ListFilterOption = None,
    building: ListFilterOption = None,
    floor: ListFilterOption = None,
    room: ListFilterOption = None,
    since: TimeFilterOption = None,
    until: TimeFilterOption = None,
    dry_run: options.DryRunOption = False,
) -> None:
    """Set fields of the scans that match every filter. This also renames and merges rooms."""
    changes = dict(map(_parse_assignment, assignments))
    response = request_site_json(
        "PATCH", site, "/scans", {**_extract_filters(context), "dry_run": dry_run}, json=changes
    )
    print(f"{'Would relabel' if dry_run else 'Relabelled'} {format_count(response['matched'], 'scan')}.")


def _parse_assignment(assignment: str) -> tuple[str, str | float | None]:
    """Parse FIELD=VALUE. An empty VALUE gives None, which clears the field."""
    name, separator, value = assignment.partition("=")
    if not separator:
        raise InvalidInput(f"--set: '{assignment}' is not FIELD=VALUE")
    try:
        return name, float(value) if value and name in _NUMERIC_FIELDS else value or None
    except ValueError:
        raise InvalidInput(f"--set: {name} must be a number, not '{value}'") from None
