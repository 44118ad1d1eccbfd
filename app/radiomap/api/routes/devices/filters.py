"""The query parameters by which devices, events, visits, occupancy and history are all filtered."""

from pydantic import BaseModel, ConfigDict, Field

from radiomap.domain.devices.registration import MAX_ATTRIBUTES_PER_DEVICE, AttributeFilter
from radiomap.domain.validation import Label


class CommonFilterParameters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    building: Label | None = None
    floor: Label | None = None
    zone: Label | None = None
    attribute: list[AttributeFilter] = Field(
        [],
        max_length=MAX_ATTRIBUTES_PER_DEVICE,
        description="`KEY:VALUE`, such as `type:pump`. The device must have each, in any letter case.",
    )
