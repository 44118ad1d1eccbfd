"""Routes that register devices, singly or from a sheet, and unregister them."""

import time
from io import BytesIO
from typing import Annotated, TypedDict

from fastapi import Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from radiomap.api.admission import read_body
from radiomap.api.authorization import require_access
from radiomap.api.openapi import describe_binary_content
from radiomap.api.routes.survey_files import EXPORT_MEDIA_TYPES
from radiomap.api.routing import CurrentSite, DeviceName, RuntimeDependency, create_router
from radiomap.domain.devices.device import DevicePosition
from radiomap.domain.devices.registration import Attributes, Registration
from radiomap.domain.limits import MAX_BATCH_BYTES
from radiomap.domain.validation import Label
from radiomap.formats.options import ErrorStyle, ReadOptions
from radiomap.services.devices import registry

router = create_router("/v1/sites/{site}", "devices")

_SHEET_CONTENT = describe_binary_content(EXPORT_MEDIA_TYPES["csv"], EXPORT_MEDIA_TYPES["xlsx"])["content"]


class RegistrationFields(BaseModel):
    """`attributes` replace the stored ones. If it is omitted, they are kept."""

    model_config = ConfigDict(extra="forbid")

    attributes: Attributes | None = None


class DeviceSheetParameters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    device_column: Label | None = Field(None, description="The header of the column that names the devices.")
    encoding: str = Field(ReadOptions.encoding, max_length=40)
    sheet: str | None = Field(None, description="The workbook's sheet to read.")
    dry_run: bool = Field(False, description="Validate and count, and change nothing.")
    wording: ErrorStyle = Field("http", description="The interface in whose terms a message names an option.")


class RegisteredSheet(TypedDict):
    """How many devices were newly registered, got other attributes, or neither."""

    created: int
    updated: int
    unchanged: int
    device_column: str
    attribute_columns: list[str]
    dry_run: bool


@router.put("/devices/{device:path}", responses={201: {"model": DevicePosition}})
@require_access("admin")
async def register_device(
    runtime: RuntimeDependency,
    site: CurrentSite,
    device: DeviceName,
    response: Response,
    fields: RegistrationFields | None = None,
) -> DevicePosition:
    """Register a device, which then never expires. The status is 201 if it was not registered before."""
    registration = Registration(device, fields.attributes if fields else None)
    fix, is_created = await runtime.run_write(registry.register_device, site, registration)
    response.status_code = 201 if is_created else 200
    return fix.to_json(site.origin, time.time())


@router.post("/devices", openapi_extra={"requestBody": {"required": True, "content": _SHEET_CONTENT}})
@require_access("admin")
async def register_sheet(
    runtime: RuntimeDependency,
    site: CurrentSite,
    request: Request,
    parameters: Annotated[DeviceSheetParameters, Query()],
) -> RegisteredSheet:
    """Register all devices of a sheet, or none. One column names the device, and the rest are attributes."""
    options = ReadOptions(encoding=parameters.encoding, sheet=parameters.sheet, wording=parameters.wording)
    file = BytesIO(await read_body(request, MAX_BATCH_BYTES))
    counts, device_column, attribute_columns = await runtime.run_write(
        registry.register_sheet, site, file, options, parameters.device_column, parameters.dry_run
    )
    return {
        "created": counts.created,
        "updated": counts.updated,
        "unchanged": counts.unchanged,
        "device_column": device_column,
        "attribute_columns": attribute_columns,
        "dry_run": parameters.dry_run,
    }


@router.delete("/registrations/{device:path}", status_code=204)
@require_access("admin")
async def unregister_device(runtime: RuntimeDependency, site: CurrentSite, device: Label) -> None:
    """Remove a device's registration and attributes. Its fix, events and history stay until they expire."""
    await runtime.run_write(registry.unregister_device, site, device)
