"""The command that registers devices from a sheet."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from radiomap.cli import options
from radiomap.cli.client import request_site_json
from radiomap.cli.output import format_count, print_json

commands = Typer()


@commands.command("register")
def register_devices(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="A sheet with one row per device.")],
    site: options.SiteOption = None,
    device_column: Annotated[
        str | None, Option(metavar="HEADER", help="The column that names the devices.")
    ] = None,
    encoding: options.EncodingOption = None,
    sheet: options.SheetOption = None,
    dry_run: options.DryRunOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Register the devices of a sheet, so that they never expire. Its other columns become attributes."""
    parameters = {
        "device_column": device_column,
        "encoding": encoding,
        "sheet": sheet,
        "dry_run": dry_run,
        "wording": "command",
    }
    response = request_site_json("POST", site, "/devices", parameters, content=file.read_bytes())
    if as_json:
        return print_json(response)
    return print(
        f"{'Would register' if dry_run else 'Registered'} {format_count(response['created'], 'new device')}; "
        f"{response['updated']:,} updated, {response['unchanged']:,} unchanged.\n"
        f"Device column: {response['device_column']}. "
        f"Attributes: {', '.join(response['attribute_columns']) or 'none'}."
    )
