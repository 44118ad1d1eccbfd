"""The `health` and `access-points` commands: map health findings and access point rules."""

from collections.abc import Mapping
from typing import Annotated, Any

from typer import Argument, Typer

from radiomap.cli import options
from radiomap.cli.client import ApiClient, quote_path_segment, request_site_json
from radiomap.cli.output import format_count, format_location, print_json, print_table, print_to_stderr
from radiomap.domain.errors import NotFound

commands = Typer()
access_point_commands = Typer(help="List access points; exclude one, or declare that it replaced another.")
commands.add_typer(access_point_commands, name="access-points", no_args_is_help=True)

AccessPointArgument = Annotated[str, Argument(help="An access point's MAC address or name.")]


@commands.command("health")
def show_health(site: options.SiteOption = None, as_json: options.JsonOption = False) -> None:
    """Find mislabelled scans, access points that move, went silent or are new, and floors to survey again."""
    response = request_site_json("GET", site, "/health")
    if as_json:
        return print_json(response)
    tables = [table for table in _build_finding_tables(response) if table[2]]
    print(f"Checked the survey and {response['live_fixes']:,} recent live fixes.")
    for table in tables:
        print_table(*table)
    return print("" if tables else "Nothing seems wrong.")


def _build_finding_tables(
    response: Mapping[str, Any],
) -> list[tuple[str, tuple[str, ...], list[tuple[Any, ...]]]]:
    """Return the (title, columns, rows) of a table for each kind of finding."""

    def format_change(access_point: Mapping[str, Any]) -> tuple[Any, ...]:
        return (
            access_point["bssid"],
            access_point["scans"],
            "; ".join(map(format_location, access_point["floors"])),
        )

    suspects = [
        (
            entry["id"],
            entry["survey"],
            format_location(entry["location"]),
            format_location(entry["sounds_like"]),
        )
        for entry in response["suspect_scans"]
    ]
    moving = [
        (entry["bssid"], format_location(entry["usual_location"]), format_location(entry["far_location"]))
        for entry in response["moving_access_points"]
    ]
    floors = [
        (format_location(entry), f"{entry['silent_share']:.0%}", f"{entry['new_share']:.0%}")
        for entry in response["floors_to_resurvey"]
    ]
    return [
        (
            f"{format_count(response['suspect_scan_count'], 'scan')} probably mislabelled "
            "(radiomap scans relabel)",
            ("id", "survey", "labelled", "sounds like"),
            suspects,
        ),
        (
            "Access points that move (radiomap access-points exclude)",
            ("access point", "loud at", "and at"),
            moving,
        ),
        (
            "Access points gone silent (radiomap access-points replace, or exclude)",
            ("access point", "missed", "where", "heard in its place"),
            [
                (*format_change(entry), entry["likely_successor"])
                for entry in response["silent_access_points"]
            ],
        ),
        (
            "New access points",
            ("access point", "heard", "where"),
            [format_change(entry) for entry in response["new_access_points"]],
        ),
        ("Floors to survey again", ("floor", "silent", "new"), floors),
    ]


@access_point_commands.command("list")
def list_access_points(site: options.SiteOption = None, as_json: options.JsonOption = False) -> None:
    """List the access points in use, with where and when they were heard, and the rules about others."""
    client = ApiClient()
    path = client.resolve_site_path(site)
    response = client.request_json("GET", f"{path}/access-points")
    response |= client.request_json("GET", f"{path}/access-point-rules")
    if as_json:
        return print_json(response)
    rows = [
        (
            entry["bssid"],
            entry["scan_count"],
            entry["strongest_rssi"],
            format_location(entry["location"]),
            entry["first_heard_at"],
            entry["last_heard_at"],
        )
        for entry in response["access_points"]
    ]
    print_table("", ("access point", "scans", "dBm", "loudest at", "first heard", "last heard"), rows)
    if response["rules"]:
        rules = [
            (rule["bssid"], "excluded" if rule["excluded"] else f"replaces {rule['replaces']}")
            for rule in response["rules"]
        ]
        print_table("Rules", ("access point", "rule"), rules)
    return None


@access_point_commands.command("exclude")
def exclude_access_point(name: AccessPointArgument, site: options.SiteOption = None) -> None:
    """Stop using an access point, such as a phone's hotspot."""
    _put_rule(site, name, {"excluded": True}, surveyed_name=name)
    print(f"Excluded {name}.")


@access_point_commands.command("replace")
def replace_access_point(
    old: AccessPointArgument, new: AccessPointArgument, site: options.SiteOption = None
) -> None:
    """Declare that NEW replaced OLD at the same position."""
    _put_rule(site, new, {"replaces": old}, surveyed_name=old)
    print(f"{new} now counts as {old}.")


@access_point_commands.command("restore")
def restore_access_point(name: AccessPointArgument, site: options.SiteOption = None) -> None:
    """Undo an exclusion, or a replacement (give its NEW name)."""
    request_site_json("DELETE", site, f"/access-point-rules/{quote_path_segment(name)}")
    print(f"{name} counts as itself again.")


def _put_rule(site: str | None, name: str, rule: Mapping[str, object], *, surveyed_name: str) -> None:
    """Store `rule` for `name`, with a warning if the survey lacks `surveyed_name`.

    That is usually a typo, but it is not an error, because a rule may precede the survey.
    """
    client = ApiClient()
    path = client.resolve_site_path(site)
    try:
        client.request_json("GET", f"{path}/access-points/{quote_path_segment(surveyed_name)}/signal-map")
    except NotFound as error:
        print_to_stderr(f"Note: {error}.")
    client.request_json("PUT", f"{path}/access-point-rules/{quote_path_segment(name)}", json=rule)
