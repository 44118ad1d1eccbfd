"""Reader and writer of site archives.

An archive is a zip file with the manifest `site.json`, `scans.jsonl`, `zones.geojson`, the plan images and,
if any import has a file name, `imports.json`. The schemas of these files are a versioned storage format.
"""

import io
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import IO, Annotated, Any, TypedDict
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import orjson
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, with_config

from radiomap.domain.errors import InvalidInput, MalformedInput, TooLarge
from radiomap.domain.limits import MAX_IMPORT_BYTES, MAX_PLAN_BYTES, MEGABYTE
from radiomap.domain.scans.access_point import normalize_access_point_name
from radiomap.domain.scans.scan import parse_survey_scan
from radiomap.domain.sites.access_point_locations import (
    find_geographic_location,
    parse_access_point_locations,
    serialize_locations,
)
from radiomap.domain.sites.contents import ScanRecord, SiteContents
from radiomap.domain.sites.floor import FloorId, FloorLevel
from radiomap.domain.sites.location import OriginFields
from radiomap.domain.sites.plan import Placement, Plan, make_unscaled_plan
from radiomap.domain.sites.site import SiteChanges
from radiomap.domain.sites.zone import MAX_ZONES_BYTES
from radiomap.domain.validation import (
    FiniteNumber,
    Label,
    OptionalLabel,
    load_json,
    sanitize_text,
    validate_input,
)
from radiomap.formats.sites.plan_image import read_plan_image
from radiomap.formats.sites.zones import CoordinateSystem, parse_zone_features, zone_feature_to_geojson
from radiomap.formats.source import ZIP_SIGNATURE

ARCHIVE_FORMAT = "radiomap site"
# Increment when an earlier release would misread the archive. All earlier versions must stay readable.
# Version 2 adds ranges, walks without waypoints and access point locations.
ARCHIVE_VERSION = 2
MAX_PLANS = 1_000
MAX_RULES = 100_000
MAX_UNCOMPRESSED_BYTES = 4096 * MEGABYTE
MAX_ARCHIVE_SCANS = 5_000_000
# All plan images are loaded into memory at once.
MAX_TOTAL_PLAN_BYTES = 512 * MEGABYTE

_MANIFEST_FILE, _SCANS_FILE, _ZONES_FILE = "site.json", "scans.jsonl", "zones.geojson"
# Separate from the manifest, so that releases without file names ignore it.
_IMPORTS_FILE = "imports.json"
_MAX_MANIFEST_BYTES = 64 * MEGABYTE
_MAX_LINE_BYTES = 2 * MEGABYTE
# Re-serialized numbers can be longer than they were in the uploaded GeoJSON.
_MAX_ZONES_BYTES = 4 * MAX_ZONES_BYTES

_AccessPointName = Annotated[str, AfterValidator(normalize_access_point_name)]


def _validate_acyclic_rules(rules: dict[str, str | None]) -> dict[str, str | None]:
    try:
        TopologicalSorter(
            {name: [replaced_name] for name, replaced_name in rules.items() if replaced_name}
        ).prepare()
    except CycleError:
        raise ValueError("an access point cannot replace itself, directly or transitively") from None
    return rules


class PlanEntry(BaseModel):
    """A floor plan in the manifest. `file` is the path of its image in the archive."""

    model_config = ConfigDict(extra="forbid")

    file: str
    placement: Placement


class Manifest(BaseModel):
    """The schema of `site.json`."""

    model_config = ConfigDict(extra="forbid")

    format: str = ARCHIVE_FORMAT
    version: int = ARCHIVE_VERSION
    settings: SiteChanges
    scan_count: int
    plans: list[PlanEntry] = Field(max_length=MAX_PLANS)
    floors: list[FloorLevel]
    zone_coordinates: CoordinateSystem
    access_point_rules: Annotated[
        dict[_AccessPointName, _AccessPointName | None],
        Field(max_length=MAX_RULES),
        AfterValidator(_validate_acyclic_rules),
    ]
    access_point_locations: list[Any] = []


def parse_manifest(document: object) -> Manifest:
    """Validate `document`, checking the version first because a newer one can have unknown fields."""
    if not isinstance(document, dict) or document.get("format") != ARCHIVE_FORMAT:
        raise InvalidInput(f'format: must be "{ARCHIVE_FORMAT}"')
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise InvalidInput("version: must be an integer of at least 1")
    if version > ARCHIVE_VERSION:
        raise InvalidInput(
            f"version: this server supports up to {ARCHIVE_VERSION}; "
            f"version {version} requires a newer radiomap"
        )
    return validate_input(TypeAdapter(Manifest), document)


@with_config(ConfigDict(extra="forbid"))
class _ScanRecordFields(TypedDict):
    scan: Any
    digest: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    received_at: Annotated[FiniteNumber, Field(ge=0, le=7e9)]
    import_id: OptionalLabel


_RECORD_ADAPTER: TypeAdapter[Any] = TypeAdapter(_ScanRecordFields)
_FILE_NAMES_ADAPTER = TypeAdapter(dict[Label, Label])


def write_archive(
    file: IO[bytes],
    contents: SiteContents,
    records: Iterable[ScanRecord],
    scan_count: int,
    import_file_names: Mapping[str, str],
) -> None:
    """Write `contents` and the `scan_count` scans in `records` to `file` as a site archive.

    Raises TooLarge if the archive exceeds a limit of the import, so that it could not be restored.
    """
    # Use the fastest compression level, because the caller's transaction stays open during the write.
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(
            _MANIFEST_FILE, orjson.dumps(_build_manifest(contents, scan_count), option=orjson.OPT_INDENT_2)
        )
        features = [zone_feature_to_geojson(zone, zone.shape) for zone in contents.zones]
        archive.writestr(_ZONES_FILE, orjson.dumps({"type": "FeatureCollection", "features": features}))
        if import_file_names:
            archive.writestr(_IMPORTS_FILE, orjson.dumps(import_file_names))
        for plan_number, (plan, image) in enumerate(contents.plans, 1):
            archive.writestr(_format_plan_path(plan_number, plan), image, ZIP_STORED)
        with archive.open(_SCANS_FILE, "w", force_zip64=True) as lines:
            lines.writelines(map(_encode_record, records))
        plan_paths = [
            _format_plan_path(plan_number, plan) for plan_number, (plan, _) in enumerate(contents.plans, 1)
        ]
        _check_archive_limits(archive, scan_count, plan_paths)
    if file.tell() > MAX_IMPORT_BYTES:
        raise TooLarge(f"a site archive can have at most {MAX_IMPORT_BYTES // MEGABYTE:,} MB")


def _format_plan_path(plan_number: int, plan: Plan) -> str:
    return f"plans/{plan_number}.{plan.media_type.removeprefix('image/')}"


def _encode_record(record: ScanRecord) -> bytes:
    fields = _ScanRecordFields(
        scan=record.scan.to_json(),
        digest=record.digest.hex(),
        received_at=record.received_at,
        import_id=record.import_id,
    )
    return orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)


def _build_manifest(contents: SiteContents, scan_count: int) -> dict[str, Any]:
    origin = OriginFields.from_origin(contents.settings["origin"])
    settings = contents.settings | {"origin": origin and origin.model_dump()}
    # The default is omitted, because release 0.2.0 rejects an unknown setting.
    if settings.get("home_assistant_discovery"):
        del settings["home_assistant_discovery"]
    return {
        "format": ARCHIVE_FORMAT,
        "version": ARCHIVE_VERSION,
        "settings": settings,
        "scan_count": scan_count,
        "plans": [
            {
                "file": _format_plan_path(plan_number, plan),
                "placement": {name: getattr(plan, name) for name in Placement.__annotations__},
            }
            for plan_number, (plan, _) in enumerate(contents.plans, 1)
        ],
        "floors": [
            {"building": building or None, "floor": floor or None, "level": level}
            for (building, floor), level in sorted(contents.levels.items())
        ],
        "zone_coordinates": "degrees" if any(zone.in_degrees for zone in contents.zones) else "metres",
        "access_point_rules": dict(sorted(contents.rules.items())),
        "access_point_locations": serialize_locations(contents.access_point_locations),
    }


def _check_archive_limits(archive: ZipFile, scan_count: int, plan_paths: list[str]) -> None:
    """Check the limits against the declared member sizes, beyond which zipfile never reads."""
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    if sum(sizes.values()) > MAX_UNCOMPRESSED_BYTES:
        raise TooLarge(
            f"a site archive can have at most {MAX_UNCOMPRESSED_BYTES // MEGABYTE:,} MB uncompressed"
        )
    if scan_count > MAX_ARCHIVE_SCANS:
        raise TooLarge(f"a site archive can have at most {MAX_ARCHIVE_SCANS:,} scans")
    if len(plan_paths) > MAX_PLANS or sum(sizes.get(name, 0) for name in plan_paths) > MAX_TOTAL_PLAN_BYTES:
        raise TooLarge(
            f"a site archive can have at most {MAX_PLANS:,} plans, "
            f"totaling {MAX_TOTAL_PLAN_BYTES // MEGABYTE} MB"
        )


def is_archive(file: IO[bytes]) -> bool:
    """Return whether `file` is a site archive, as opposed to another zip file such as a workbook.

    A truncated archive is recognized too, because its first local file header names the manifest.
    """
    file.seek(0)
    leading_bytes = file.read(64)
    if not leading_bytes.startswith(ZIP_SIGNATURE):
        return False
    if _MANIFEST_FILE.encode() in leading_bytes:
        return True
    try:
        with _annotate_member_errors("the archive"), ZipFile(file) as archive:
            return _MANIFEST_FILE in archive.namelist()
    except MalformedInput:
        return False


@contextmanager
def _annotate_member_errors(member_name: str) -> Iterator[None]:
    """Prefix input errors with `member_name`, and re-raise zip errors as MalformedInput."""
    try:
        yield
    except (InvalidInput, MalformedInput, TooLarge) as error:
        raise type(error)(f"{sanitize_text(member_name)}: {error}") from None
    except BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OSError:
        raise MalformedInput(f"{sanitize_text(member_name)}: is corrupt or cut short") from None


class ArchiveReader:
    """Validates everything except the scans on construction, into `contents`. Scans are streamed."""

    def __init__(self, file: IO[bytes]) -> None:
        with _annotate_member_errors("the archive"):
            self._zip = ZipFile(file)
        with _annotate_member_errors(_MANIFEST_FILE):
            manifest = parse_manifest(load_json(self._read_member(_MANIFEST_FILE, _MAX_MANIFEST_BYTES)))
        _check_archive_limits(self._zip, manifest.scan_count, [entry.file for entry in manifest.plans])
        self._scan_count = manifest.scan_count
        self._has_origin = manifest.settings.origin is not None
        with _annotate_member_errors(_MANIFEST_FILE):
            access_point_locations = parse_access_point_locations(manifest.access_point_locations)
            self._require_origin(find_geographic_location(access_point_locations) is not None)
        with _annotate_member_errors(_ZONES_FILE):
            geojson = load_json(self._read_member(_ZONES_FILE, _MAX_ZONES_BYTES))
            zones = parse_zone_features(geojson, manifest.zone_coordinates, translate=False)
            self._require_origin(any(zone.in_degrees for zone in zones))
        self.import_file_names = self._read_import_file_names()
        self.contents = SiteContents(
            settings={"home_assistant_discovery": True} | manifest.settings.to_site_fields(),
            plans=[self._read_plan(entry) for entry in manifest.plans],
            levels={
                FloorId(entry.building, entry.floor).key: entry.level
                for entry in manifest.floors
                if entry.level is not None
            },
            zones=zones,
            rules=manifest.access_point_rules,
            access_point_locations=access_point_locations,
        )

    def _require_origin(self, has_degrees: bool) -> None:
        if has_degrees and not self._has_origin:
            raise InvalidInput(f"coordinates in degrees require an origin in {_MANIFEST_FILE}")

    def _open_member(self, name: str) -> IO[bytes]:
        try:
            member = self._zip.getinfo(name)
        except KeyError:
            raise InvalidInput("is missing from the archive") from None
        is_encrypted = member.flag_bits & 1
        # zipfile decompresses the other methods without a memory limit.
        if is_encrypted or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise MalformedInput("must be a plain zip member: stored or deflated, without a password")
        return self._zip.open(member)

    def _read_member(self, name: str, max_bytes: int) -> bytes:
        with self._open_member(name) as member:
            content = member.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise TooLarge(f"is larger than {max_bytes // MEGABYTE} MB")
        return content

    def _read_import_file_names(self) -> dict[str, str]:
        if _IMPORTS_FILE not in self._zip.namelist():
            return {}
        with _annotate_member_errors(_IMPORTS_FILE):
            document = load_json(self._read_member(_IMPORTS_FILE, _MAX_MANIFEST_BYTES))
            return validate_input(_FILE_NAMES_ADAPTER, document)

    def _read_plan(self, entry: PlanEntry) -> tuple[Plan, bytes]:
        with _annotate_member_errors(entry.file):
            image = read_plan_image(self._read_member(entry.file, MAX_PLAN_BYTES))
        return make_unscaled_plan(image, FloorId(None, None))._replace(**entry.placement), image.content

    def iter_records(self) -> Iterator[ScanRecord]:
        """Yield each validated scan record. Raises InvalidInput if the count differs from the manifest."""
        line_number = 0
        with (
            _annotate_member_errors(_SCANS_FILE),
            io.BufferedReader(self._open_member(_SCANS_FILE), MEGABYTE) as lines,  # type: ignore[type-var]
        ):
            for line_number, line in enumerate(iter(partial(lines.readline, _MAX_LINE_BYTES), b""), 1):
                if line_number > self._scan_count:
                    break
                try:
                    yield self._parse_record(line)
                except (InvalidInput, MalformedInput, TooLarge) as error:
                    raise type(error)(f"line {line_number}: {error}") from None
            if line_number != self._scan_count:
                raise InvalidInput(f"expected {self._scan_count:,} scans, as declared in {_MANIFEST_FILE}")

    def _parse_record(self, line: bytes) -> ScanRecord:
        if len(line) == _MAX_LINE_BYTES:
            raise TooLarge(f"is longer than {_MAX_LINE_BYTES // MEGABYTE} MB")
        fields = validate_input(_RECORD_ADAPTER, load_json(line))
        scan = parse_survey_scan(fields["scan"], "scan")
        if scan.id is None:
            raise InvalidInput("scan.id: is missing")
        self._require_origin(scan.location.x is None and scan.location.latitude is not None)
        return ScanRecord(scan, bytes.fromhex(fields["digest"]), fields["received_at"], fields["import_id"])
