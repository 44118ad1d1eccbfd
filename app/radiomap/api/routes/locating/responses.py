"""The response schemas of the locate routes, and the serialization of fixes and no-fixes."""

from typing import Any, Literal, NotRequired, TypedDict

import orjson
from fastapi import Response

from radiomap.domain import fix
from radiomap.domain.fix import NoFixReason, PositionFields
from radiomap.formats import geojson


class Neighbor(TypedDict):
    """A reference point that voted. `distance` is Sørensen distance, or dBm with `method=classic`."""

    location: dict[str, Any]
    distance: float
    weight: float


class IgnoredReading(TypedDict):
    bssid: str
    reason: str


class Explanation(TypedDict):
    neighbors: NotRequired[list[Neighbor]]
    used: NotRequired[list[str]]
    ignored: NotRequired[list[IgnoredReading]]


class Fix(PositionFields, Explanation):
    """Where a scan was taken. Send `track` back with the next scan for a steadier position.

    `recorded`, for a scan with `device`, is false if the database is unavailable: send the scan again.
    """

    track: str | None
    recorded: NotRequired[bool]


class NoFix(Explanation):
    """The honest answer when a scan cannot be placed. A `track` has been moved on by the steps sent."""

    code: Literal["no_fix"]
    reason: NoFixReason
    status: int
    title: str
    detail: str
    revision: int
    track: NotRequired[str]
    recorded: NotRequired[bool]


class Results(TypedDict):
    results: list[Fix | NoFix]


def _serialize_result(result: fix.LocateResult) -> dict[str, Any]:
    """Return `result` in the shape of `Fix` or `NoFix`."""
    document: Any
    if isinstance(result, fix.Fix):
        document = result.to_json()
        document["track"] = result.track
    else:
        document = NoFix(
            code="no_fix",
            reason=result.reason,
            status=404,
            title="No fix",
            detail=result.detail,
            revision=result.revision,
        )
        if result.track:
            document["track"] = result.track
    if result.recorded is not None:
        document["recorded"] = result.recorded
    if result.explanation:
        document |= _serialize_explanation(result.explanation)
    return document  # type: ignore[no-any-return]


def _serialize_explanation(explanation: fix.Explanation) -> Explanation:
    return Explanation(
        neighbors=[
            Neighbor(location=location.to_json(), distance=round(distance, 6), weight=round(weight, 6))
            for location, distance, weight in explanation.neighbors
        ],
        used=explanation.used,
        ignored=[IgnoredReading(bssid=name, reason=reason) for name, reason in explanation.ignored],
    )


class LocateResponse(Response):
    """The response for one result. It sets its raw headers directly, which is faster than `Response` does."""

    def __init__(self, result: fix.LocateResult, as_geojson: bool) -> None:
        document = _serialize_result(result)
        self.background = None
        self.status_code, media_type = (
            (200, b"application/json") if result else (404, b"application/problem+json")
        )
        if as_geojson and result:
            self.body = orjson.dumps(geojson.make_point_feature(document))
            media_type = geojson.MEDIA_TYPE.encode()
        else:
            self.body = orjson.dumps(document)
        self.raw_headers = [
            (b"content-length", b"%d" % len(self.body)),
            (b"content-type", media_type),
            (b"cache-control", b"no-store"),
        ]


def encode_results(results: list[fix.LocateResult], as_geojson: bool) -> bytes:
    """Return `results` as the items of a JSON array, without its brackets."""
    documents = map(_serialize_result, results)
    return orjson.dumps(list(map(geojson.make_point_feature, documents) if as_geojson else documents))[1:-1]


def build_batch_response(fragments: list[bytes], as_geojson: bool) -> Response:
    """Join `fragments` from `encode_results` into `Results` or a GeoJSON FeatureCollection."""
    items = b",".join(fragments)
    if as_geojson:
        return Response(
            b'{"type":"FeatureCollection","features":[%b]}' % items, media_type=geojson.MEDIA_TYPE
        )
    return Response(b'{"results":[%b]}' % items, media_type="application/json")
