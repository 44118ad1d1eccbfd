"""Routes that import and export a survey as a file, or a whole site as an archive."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import asdict, replace
from tempfile import TemporaryFile
from typing import IO, Annotated, Any, NotRequired, TypedDict, cast

from fastapi import Query, Request
from fastapi.responses import StreamingResponse
from pydantic import Field

from radiomap.api.admission import stream_body
from radiomap.api.archive_counts import ArchiveCounts, serialize_archive_counts
from radiomap.api.authorization import Binding, require_access
from radiomap.api.openapi import describe_binary_content
from radiomap.api.routes.surveys import ReadParameters, Stored, serialize_store_result
from radiomap.api.routing import CurrentPrincipal, RuntimeDependency, SiteName, SiteSlug, create_router
from radiomap.domain.access import Key
from radiomap.domain.errors import InvalidInput
from radiomap.domain.limits import MAX_IMPORT_BYTES, MEGABYTE
from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.validation import Label
from radiomap.formats.options import DateOrder, ErrorStyle, ReadOptions, ReadSummary, parse_column_pairs
from radiomap.formats.sites.archive import is_archive
from radiomap.services.runtime import Runtime
from radiomap.services.sites import archive
from radiomap.services.surveys import export, imports
from radiomap.services.surveys.imports import Preview
from radiomap.services.surveys.ingestion import StoreResult

router = create_router("/v1/sites/{site}", "survey")
routers = (router,)

EXPORT_MEDIA_TYPES = {
    "jsonl": "application/x-ndjson",
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "site": "application/zip",
}


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={200: describe_binary_content(*EXPORT_MEDIA_TYPES.values())},
)
@require_access("read", device=Binding.FILTERED)
async def export_scans(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    slug: SiteSlug,
    format: export.ExportFormat = "jsonl",
) -> StreamingResponse:
    """Every scan, in a file that `imports` reads back. `site` is an archive of the whole site."""
    if format == "site":
        principal.require_no_device_binding("a site archive")
    file, size_bytes = await runtime.run_read(
        export.export_to_temporary_file, slug, format, ScanSelection().restrict_to_principal(principal)
    )
    filename = "site.zip" if format == "site" else f"survey.{format}"
    headers = {"Content-Length": str(size_bytes), "Content-Disposition": f'attachment; filename="{filename}"'}
    return StreamingResponse(_stream_and_close(file), media_type=EXPORT_MEDIA_TYPES[format], headers=headers)


async def _stream_and_close(file: IO[bytes]) -> AsyncIterator[bytes]:
    with file:
        while chunk := await asyncio.to_thread(file.read, MEGABYTE):
            yield chunk


_DefaultLabel = Annotated[Label | None, Field(description="For scans that name none.")]
_DefaultCoordinate = Annotated[
    float | None, Field(allow_inf_nan=False, description="For scans without coordinates.")
]


# The parameters that apply to a site archive. The others describe how to read a file of scans.
_ARCHIVE_PARAMETERS = {"replace", "create", "dry_run", "file_name", "wording"}


class ImportParameters(ReadParameters):
    dry_run: bool = Field(False, description="Give a preview of what would be stored, and store nothing.")
    create: bool = Field(False, description="Create the site if it is missing. That needs `admin`.")
    replace: bool = Field(False, description="For a site archive: make the site equal to it.")
    file_name: str | None = Field(
        None, description="Listed with the import. A site archive has its own names."
    )
    column: list[str] = Field([], description="`HEADER=FIELD`, for a column whose name is not a usual one.")
    no_header: bool = Field(False, description="The sheet has no header, so its columns are named 1, 2, 3.")
    unsigned: bool = Field(False, description="The readings are dBm with the minus left out.")
    date_order: DateOrder | None = Field(None, description="For dates such as 01/02/2027.")
    encoding: str = Field(ReadOptions.encoding, max_length=40)
    sheet: str | None = Field(None, description="The workbook's sheet to read.")
    survey: _DefaultLabel = None
    device: _DefaultLabel = None
    building: _DefaultLabel = None
    floor: _DefaultLabel = None
    room: _DefaultLabel = None
    x: _DefaultCoordinate = None
    y: _DefaultCoordinate = None
    latitude: _DefaultCoordinate = None
    longitude: _DefaultCoordinate = None
    wording: ErrorStyle = Field("http", description="The interface in whose terms a message names an option.")

    def to_read_options(self) -> ReadOptions:
        unchanged_options = self.model_dump(
            exclude={"dry_run", "create", "replace", "file_name", "column", *ReadParameters.model_fields}
        )
        return replace(
            super().to_read_options(), columns=parse_column_pairs(self.column), **unchanged_options
        )


class Imported(Stored):
    """`read` tells the format, the columns as understood, and what was skipped.

    `import_id` is the filter for the scans that were stored. `copies` of them have the place and the readings
    of scans that the site had already. A dry run has a `preview`.
    """

    dry_run: bool
    read: dict[str, Any]
    import_id: NotRequired[str | None]
    copies: NotRequired[int]
    preview: NotRequired[Preview]
    archive: NotRequired[ArchiveCounts]


class Imports(TypedDict):
    imports: list[imports.ImportSummary]


@router.post(
    "/imports",
    status_code=201,
    openapi_extra={
        "requestBody": {
            "required": True,
            **describe_binary_content("application/octet-stream", *EXPORT_MEDIA_TYPES.values()),
        }
    },
)
@require_access("survey", device=Binding.VALIDATED)
async def import_file(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    site: SiteName,
    request: Request,
    options: Annotated[ImportParameters, Query()],
) -> Imported:
    """Store a file's scans, all or nothing: a sheet, JSON, another tool's file, or a zip of several."""
    create = options.create and principal.has_scope("admin")
    if not create:
        await runtime.metadata_cache.get_site(site)
    read_options = options.to_read_options()
    with TemporaryFile() as file:
        async for chunk in stream_body(request, MAX_IMPORT_BYTES):
            file.write(chunk)
        file.seek(0)
        if options.replace:
            principal.require_scope("admin")
        if await asyncio.to_thread(is_archive, file):
            return await _import_archive(runtime, principal, site, file, options)
        if options.replace:
            raise InvalidInput("replace: requires a site archive, as produced by an export with format=site")
        file.seek(0)
        result = await runtime.run_write(
            imports.import_survey_file,
            site,
            file,
            read_options,
            key=principal,
            create=create,
            dry_run=options.dry_run,
            file_name=options.file_name,
        )
    response = {
        **serialize_store_result(result.store_result),
        "dry_run": options.dry_run,
        "read": asdict(result.summary),
        "import_id": result.import_id,
        "copies": result.copy_count,
    }
    return cast(Imported, response | {"preview": result.preview} if result.preview else response)


async def _import_archive(
    runtime: Runtime, principal: Key, site_name: str, file: IO[bytes], options: ImportParameters
) -> Imported:
    principal.require_no_device_binding("a site archive")
    if inapplicable := options.model_dump(exclude_defaults=True).keys() - _ARCHIVE_PARAMETERS:
        raise InvalidInput(
            f"{min(inapplicable)}: does not apply to a site archive, which is stored unchanged"
        )
    is_admin = principal.has_scope("admin")
    archive_options = archive.ArchiveImportOptions(
        options.replace, options.create and is_admin, options.dry_run, is_admin
    )
    result = await runtime.run_write(archive.import_archive, site_name, file, archive_options)
    summary = ReadSummary(
        "site archive", scans=result.stored_count + result.duplicate_count, readings=result.reading_count
    )
    store_result = StoreResult(
        stored_count=result.stored_count, duplicate_count=result.duplicate_count, revision=result.revision
    )
    response = {
        **serialize_store_result(store_result),
        "dry_run": options.dry_run,
        "read": asdict(summary),
        "archive": serialize_archive_counts(result),
    }
    return cast(Imported, response)


@router.get("/imports")
@require_access("read", device=Binding.FILTERED)
async def list_imports(runtime: RuntimeDependency, principal: CurrentPrincipal, slug: SiteSlug) -> Imports:
    """Those that still have scans, latest first. To remove one, delete the scans with its `import_id`."""
    return Imports(
        imports=await runtime.run_read(
            imports.list_imports, slug, ScanSelection().restrict_to_principal(principal)
        )
    )
