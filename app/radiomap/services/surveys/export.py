"""Export of a site's scans, or of the whole site, to a file."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, BinaryIO, Literal

from radiomap.domain.errors import InvalidInput
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.sites.location import Origin
from radiomap.domain.sites.site import Site
from radiomap.formats import export
from radiomap.formats.plausibility import require_plausible_scans
from radiomap.services.sites.archive import write_site_archive
from radiomap.storage import scans, sites
from radiomap.storage.database import Connection, Database

ExportFormat = Literal["jsonl", "csv", "xlsx", "site"]


def export_to_temporary_file(
    database: Database, slug: str, file_format: ExportFormat, selection: ScanSelection
) -> tuple[IO[bytes], int]:
    """Export one revision to a temporary file, and return the file and its size in bytes.

    The file decouples the transaction from a slow download. The format "site" ignores `selection`.
    """
    with ExitStack() as cleanup_on_error, database.read() as connection:
        file = cleanup_on_error.enter_context(TemporaryFile())
        site = sites.get_site(connection, slug)
        if file_format == "site":
            write_site_archive(connection, site, file)
        else:
            try:
                _write_scans(connection, site, selection, file, file_format, skip_checks=False)
            except InvalidInput:
                # The scans were stored with options, or in several requests that were each plausible.
                file.seek(0)
                file.truncate()
                _write_scans(connection, site, selection, file, file_format, skip_checks=True)
        size_bytes = file.seek(0, 2)
        file.seek(0)
        cleanup_on_error.pop_all()
    return file, size_bytes


def _write_scans(
    connection: Connection,
    site: Site,
    selection: ScanSelection,
    file: BinaryIO,
    file_format: ExportFormat,
    *,
    skip_checks: bool,
) -> None:
    """Write the selected scans. Unless `skip_checks`, raise InvalidInput if they would not import back."""
    selected_scans: Iterable[SurveyScan] = (
        scan for _, scan in scans.iter_scans(connection, site.id, selection)
    )
    optional_columns: list[export.OptionalColumn] = []
    if scans.has_geographic_coordinates(connection, site.id) and scans.has_local_coordinates(
        connection, site.id
    ):
        selected_scans = _declare_origin(selected_scans, site.origin)
        optional_columns.append("site_origin")
    if skip_checks:
        selected_scans = (scan._replace(skip_checks=True) for scan in selected_scans)
        optional_columns.append("skip_checks")
    else:
        selected_scans = require_plausible_scans(selected_scans)
    if file_format == "xlsx":
        export.write_xlsx(selected_scans, file, optional_columns)
    elif file_format == "csv":
        file.writelines(export.encode_scans_csv(selected_scans, optional_columns))
    else:
        file.writelines(export.encode_scans_jsonl(selected_scans))


def _declare_origin(selected_scans: Iterable[SurveyScan], origin: Origin | None) -> Iterator[SurveyScan]:
    """Give `origin` to each scan in degrees, so that a new site can relate it to the scans in meters."""
    for scan in selected_scans:
        is_in_degrees = scan.location.x is None and scan.location.latitude is not None
        yield scan._replace(origin=origin) if is_in_degrees else scan
