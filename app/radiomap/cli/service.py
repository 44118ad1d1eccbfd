"""The `serve`, `demo`, `backup` and `keys` commands, which run on the server's host.

They open the database directly and need no API key, so `keys create` restores access when all keys are lost.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from radiomap.cli.options import JsonOption
from radiomap.cli.output import print_json, print_table, print_to_stderr

if TYPE_CHECKING:
    from radiomap.storage.database import Database

commands = Typer()
key_commands = Typer(help="Create, list and revoke keys, in the database that RADIOMAP_DATABASE_URL names.")
commands.add_typer(key_commands, name="keys", no_args_is_help=True)

HostOption = Annotated[str, Option(help="The address to listen on; 0.0.0.0 for every interface.")]
PortOption = Annotated[int, Option(min=1, max=65535, help="The port to listen on.")]


@commands.command("serve")
def start_server(
    host: HostOption = "127.0.0.1",
    port: PortOption = 8000,
    workers: Annotated[int, Option(min=1, help="Processes; one for each core at most.")] = 1,
) -> None:
    """Migrate the database, then serve."""
    from radiomap.api import server
    from radiomap.services.access.keys import create_first_admin_key
    from radiomap.services.database import open_database
    from radiomap.services.settings import load_settings

    settings = load_settings()
    server.require_free_port(host, port)
    with open_database(settings) as database:
        if settings.admin_key is None and (secret := create_first_admin_key(database)):
            print(f"Your admin key, shown only this once:\n\n  export RADIOMAP_KEY={secret}\n", flush=True)
    server.run_server(host, port, workers)


@commands.command("demo")
def start_demo(host: HostOption = "127.0.0.1", port: PortOption = 8000) -> None:
    """Serve a simulated, surveyed building from a temporary database."""
    from radiomap.cli.demo import run_demo

    run_demo(host, port)


@commands.command("backup")
def create_backup(file: Annotated[Path, Argument(help="A new file.")]) -> None:
    """Copy the SQLite database, which may be in use."""
    from radiomap.services.database import back_up_database
    from radiomap.services.settings import load_settings

    back_up_database(load_settings(), file)
    print(f"Backed up to {file}")


@contextmanager
def _open_configured_database() -> Iterator[Database]:
    from radiomap.services.database import open_database
    from radiomap.services.settings import load_settings

    with open_database(load_settings()) as database:
        yield database


@key_commands.command("create")
def create_api_key(
    name: Annotated[str, Argument(help="Who or what will hold the key.")],
    scope: Annotated[
        list[str], Option(help="locate, report, survey, map, devices, read or admin. Repeatable.")
    ],
    site: Annotated[str | None, Option(help="Bind it to this site.")] = None,
    device: Annotated[str | None, Option(help="Bind it to this device.")] = None,
    rate_limit: Annotated[int | None, Option(help="Requests a second; 0 for no limit.")] = None,
    expires_at: Annotated[
        str | None, Option(help="When it stops working: an ISO 8601 date or time, UTC by default.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Create a key and print it. It cannot be shown again."""
    from radiomap.domain.access import parse_key
    from radiomap.services.access.keys import create_key

    scopes = ",".join(scope).replace(",", " ").lower().split()
    key_request = parse_key(
        {
            "name": name,
            "scopes": scopes,
            "site": site,
            "device": device,
            "rate_limit": rate_limit,
            "expires_at": expires_at,
        }
    )
    with _open_configured_database() as database:
        key, secret = create_key(database, key_request, is_command=True)
        print_to_stderr(f"Key {key.id} is stored in {database.display_url}.")
    if as_json:
        print_json({**asdict(key), "key": secret})
    else:
        print(secret)


@key_commands.command("list")
def list_api_keys(as_json: JsonOption = False) -> None:
    """List the keys, without their secrets."""
    from radiomap.domain.validation import format_time
    from radiomap.services.access.keys import list_keys

    with _open_configured_database() as database:
        keys = list_keys(database)
    if as_json:
        return print_json({"keys": [asdict(key) for key in keys]})
    rows = [
        (
            key.id,
            key.name,
            ",".join(key.scopes),
            key.site,
            key.device,
            key.rate_limit,
            *(epoch_s and format_time(int(epoch_s)) for epoch_s in (key.expires_at, key.last_used_at)),
        )
        for key in keys
    ]
    return print_table(
        "", ("id", "name", "scopes", "site", "device", "rate limit", "expires", "last used"), rows
    )


@key_commands.command("revoke")
def revoke_api_key(key_id: Annotated[str, Argument(metavar="ID", help="From `radiomap keys list`.")]) -> None:
    """Revoke a key. Running servers refuse it within two seconds."""
    from radiomap.services.access.keys import revoke_key

    with _open_configured_database() as database:
        revoke_key(database, key_id, is_command=True)
    print(f"Revoked key {key_id}")
