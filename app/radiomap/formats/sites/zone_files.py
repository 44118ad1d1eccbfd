"""Reads the zones of a GeoJSON file, or of a zip of them such as IMDF, and reports the unusable features."""

import io
import zipfile
import zlib
from collections import Counter
from dataclasses import dataclass, field
from statistics import median
from typing import Any, Literal, NamedTuple, TypedDict

from radiomap.domain.errors import InvalidInput, MalformedInput, RadiomapError, TooLarge
from radiomap.domain.limits import MEGABYTE
from radiomap.domain.sites.zone import MAX_ZONES_BYTES, ZoneFeature
from radiomap.domain.validation import load_json, sanitize_text
from radiomap.formats.sites.zone_properties import (
    UnresolvedLevel,
    apply_default_floor,
    apply_default_name,
    get_feature_name,
    list_name_candidates,
)
from radiomap.formats.sites.zones import (
    CoordinateSystem,
    decode_zone_document,
    is_polygonal,
    parse_features,
    reject_projected_zones,
)

SkipReason = Literal["not_polygon", "no_name", "unknown_level", "invalid"]

# Includes the features that are skipped, which are the majority in an OpenStreetMap extract.
MAX_FILE_FEATURES = 200_000
_MAX_EXAMPLES = 10
_MAX_NAME_PROPERTIES = 20
# A typical zone is wider than this in meters, and narrower than this in degrees.
_MAX_WIDTH_DEGREES = 0.5
# zipfile cannot limit the output of the other methods.
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError)


class ZoneFileOptions(NamedTuple):
    """`coordinates` is detected if None. The others are defaults for features that lack the label."""

    coordinates: CoordinateSystem | None = None
    building: str | None = None
    floor: str | None = None
    name_property: str | None = None


class SkippedFeatures(TypedDict):
    """`examples` identifies the first ten. For `invalid` it also gives the cause."""

    reason: SkipReason
    count: int
    examples: list[str]


class ZoneFile(NamedTuple):
    """`name_properties` are the text properties of the unnamed polygons, most frequent first."""

    features: list[ZoneFeature]
    coordinates: CoordinateSystem
    skipped: list[SkippedFeatures]
    name_properties: list[str]


@dataclass
class _SkipLog:
    by_reason: dict[SkipReason, SkippedFeatures] = field(default_factory=dict)

    def add_feature(self, source_position: str, feature: object, error: RadiomapError) -> None:
        name = get_feature_name(feature)
        example = source_position if name is None else f"'{sanitize_text(name)}' ({source_position})"
        reason: SkipReason
        if not _has_polygon(feature):
            reason = "not_polygon"
        elif name is None:
            reason = "no_name"
        elif isinstance(error, UnresolvedLevel):
            reason = "unknown_level"
        else:
            reason, example = "invalid", str(error)
        skipped = self.by_reason.setdefault(reason, SkippedFeatures(reason=reason, count=0, examples=[]))
        skipped["count"] += 1
        if len(skipped["examples"]) < _MAX_EXAMPLES:
            skipped["examples"].append(example)


def read_zone_file(content: bytes, options: ZoneFileOptions) -> ZoneFile:
    """Parse `content`. Each feature becomes a zone feature on each of its floors, or is listed as skipped."""
    documents = _read_zip(content) if content.startswith(b"PK") else {"": _load_document(content)}
    if sum(len(document["features"]) for document in documents.values()) > MAX_FILE_FEATURES:
        raise TooLarge(f"the file has more than {MAX_FILE_FEATURES:,} features")
    features = [feature for document in documents.values() for feature in document["features"]]
    source_positions = [
        f"{file_name} features[{index}]".lstrip()
        for file_name, document in zip(map(sanitize_text, documents), documents.values(), strict=True)
        for index in range(len(document["features"]))
    ]
    name_counts = Counter(
        key for item in filter(_has_polygon, features) for key in list_name_candidates(item)
    )
    if options.name_property is not None:
        features = [apply_default_name(feature, options.name_property) for feature in features]
    if options.floor is not None:
        features = apply_default_floor(features, options.floor)
    skip_log = _SkipLog()
    zones = parse_features(features, source_positions, on_invalid=skip_log.add_feature)
    coordinates = options.coordinates or _detect_coordinate_system(zones)
    if coordinates == "degrees":
        for document in documents.values():
            reject_projected_zones(zones, document.get("crs"))
    return ZoneFile(
        [
            zone._replace(building=zone.building or options.building, in_degrees=coordinates == "degrees")
            for zone in zones
        ],
        coordinates,
        list(skip_log.by_reason.values()),
        [key for key, _ in name_counts.most_common(_MAX_NAME_PROPERTIES)],
    )


def _has_polygon(feature: object) -> bool:
    return isinstance(feature, dict) and is_polygonal(feature.get("geometry"))


def _load_document(content: bytes) -> dict[str, Any]:
    """Return the FeatureCollection in `content`. A single Feature is wrapped in one."""
    document = load_json(decode_zone_document(content))
    if isinstance(document, dict) and document.get("type") == "Feature":
        return {"features": [document]}
    if not isinstance(document, dict) or not isinstance(document.get("features"), list):
        raise InvalidInput("the file is neither a GeoJSON FeatureCollection nor a Feature")
    return document


def _read_zip(content: bytes) -> dict[str, dict[str, Any]]:
    """Return the FeatureCollection of each .geojson member, by its path."""
    documents, remaining_bytes = {}, MAX_ZONES_BYTES
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for path in archive.namelist():
                # macOS adds a metadata file "._NAME" for each file.
                if not path.lower().endswith(".geojson") or path.rpartition("/")[2].startswith("._"):
                    continue
                if archive.getinfo(path).compress_type not in _ZIP_METHODS:
                    raise MalformedInput(f"'{sanitize_text(path)}': the compression method must be Deflate")
                with archive.open(path) as member:
                    member_content = member.read(remaining_bytes + 1)
                remaining_bytes -= len(member_content)
                if remaining_bytes < 0:
                    raise TooLarge(
                        f"the GeoJSON files exceed {MAX_ZONES_BYTES // MEGABYTE} MB unpacked; "
                        "zip only those with zones, such as level.geojson and unit.geojson"
                    )
                try:
                    documents[path] = _load_document(member_content)
                except (InvalidInput, MalformedInput) as error:
                    raise type(error)(f"'{sanitize_text(path)}': {error}") from None
    except _ZIP_ERRORS:
        raise MalformedInput("the zip file is damaged or encrypted") from None
    if not documents:
        raise InvalidInput("the zip file contains no .geojson file")
    return documents


def _detect_coordinate_system(zones: list[ZoneFeature]) -> CoordinateSystem:
    bounds = (zone.shape.bounds for zone in zones)
    widths = [max(east - west, north - south) for west, south, east, north in bounds]
    return "metres" if widths and median(widths) > _MAX_WIDTH_DEGREES else "degrees"
