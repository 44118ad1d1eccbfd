"""The parts of the OpenAPI document that FastAPI cannot derive, because endpoints read their own bodies."""

from types import GenericAlias
from typing import Annotated, Any, TypedDict

from fastapi import FastAPI
from pydantic import ConfigDict, Field, TypeAdapter, with_config

from radiomap.domain.limits import MAX_BATCH_SCANS
from radiomap.domain.scans.observation import QueryFields
from radiomap.domain.scans.scan import SurveyScanFields
from radiomap.domain.scans.walk import WalkFields
from radiomap.domain.sighting import SightingBatchFields
from radiomap.domain.sites.access_point_locations import AccessPointLocationList


@with_config(ConfigDict(extra="forbid"))
class SurveyBatch(TypedDict):
    scans: Annotated[list[SurveyScanFields], Field(max_length=MAX_BATCH_SCANS)]


@with_config(ConfigDict(extra="forbid"))
class QueryBatch(TypedDict):
    scans: Annotated[list[QueryFields], Field(max_length=MAX_BATCH_SCANS)]


def install_openapi_generator(app: FastAPI, *response_types: type) -> None:
    """Extend `app.openapi` with the security scheme, the body schemas above and those of `response_types`."""
    generate_default_document = app.openapi

    def generate_document() -> dict[str, Any]:
        if app.openapi_schema is None:
            components = generate_default_document()["components"]
            all_types: Any = GenericAlias(
                tuple,
                (
                    SurveyBatch,
                    QueryBatch,
                    WalkFields,
                    AccessPointLocationList,
                    SightingBatchFields,
                    *response_types,
                ),
            )
            schemas = TypeAdapter(all_types).json_schema(ref_template="#/components/schemas/{model}")
            components["schemas"] = schemas["$defs"] | components["schemas"]
            components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        return app.openapi_schema or {}

    app.openapi = generate_document  # type: ignore[method-assign]


def describe_json_body(*schema_names: str, example: Any) -> dict[str, Any]:
    """Return the `openapi_extra` of a required JSON body that matches one of `schema_names`."""
    references = [{"$ref": f"#/components/schemas/{name}"} for name in schema_names]
    schema = references[0] if len(references) == 1 else {"anyOf": references}
    return {
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": schema, "example": example}},
        }
    }


def describe_binary_content(*media_types: str) -> dict[str, Any]:
    """Return the `content` field of a request or response whose body is a file of one of `media_types`."""
    return {
        "content": {
            media_type: {"schema": {"type": "string", "format": "binary"}} for media_type in media_types
        }
    }


_ACCESS_POINTS = ("a4:2b:8c:10:22:f1", "a4:2b:8c:10:37:0c", "a4:2b:8c:11:05:9e")


def _make_signals(*rssi: int) -> dict[str, int]:
    return dict(zip(_ACCESS_POINTS, rssi, strict=True))


EXAMPLE_SURVEY = {
    "scans": [
        {
            "location": {"x": 2, "y": 1, "floor": "1", "room": "kitchen"},
            "signals": _make_signals(-42, -71, -80),
        },
        {
            "location": {"x": 9, "y": 4, "floor": "1", "room": "study"},
            "signals": _make_signals(-74, -48, -62),
        },
    ]
}
EXAMPLE_QUERY = {"signals": _make_signals(-45, -70, -78)}
EXAMPLE_SIGNAL_PAIRS = ",".join(f"{name}:{rssi}" for name, rssi in EXAMPLE_QUERY["signals"].items())
