"""The entry point of the `radiomap` command, which registers the commands of the other modules."""

import sys
from io import TextIOWrapper
from typing import Annotated, cast

import typer

from radiomap import __version__
from radiomap.cli import devices, evaluate, health, import_export, scanning, service, sites
from radiomap.domain.errors import RadiomapError

cli = typer.Typer(
    help="Self-hosted Wi-Fi indoor positioning. Commands that talk to a running service read "
    "RADIOMAP_URL and RADIOMAP_KEY.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # A traceback with its variables would show scans and keys.
    pretty_exceptions_enable=False,
)
for module in (service, scanning, import_export, evaluate, sites, devices, health):
    cli.add_typer(module.commands)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"radiomap {__version__}")
        raise typer.Exit


@cli.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def run() -> None:
    """Run the CLI. An expected error exits with status 1 and a message, without a traceback."""
    # Escape characters that the terminal's encoding lacks, so that printing a label cannot fail.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="radiomap")
    except RadiomapError as error:
        sys.exit(f"radiomap: {error}")
    except OSError as error:
        sys.exit(f"radiomap: {error.filename or 'error'}: {error.strerror or error}")
