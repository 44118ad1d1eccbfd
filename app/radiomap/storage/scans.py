"""Queries on survey scans, and the packed form in which they are stored."""

import math
import struct
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import batched
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, delete, exists, func, select, update

from radiomap.domain.scans.scan import LABEL_FIELDS, SurveyScan
from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.scans.signals import Signals
from radiomap.domain.scans.step import Step
from radiomap.domain.sites.contents import ScanRecord
from radiomap.domain.sites.location import Location
from radiomap.domain.validation import normalize_label
from radiomap.storage import imports, labels, scan_access_points
from radiomap.storage.database import CHUNK_SIZE
from radiomap.storage.tables import scans

# The values of `_PACKED_NAMES`. Only built-in types, so that an import can spool them to disk.
PackedScan = tuple[Any, ...]
DIGEST_INDEX, ID_INDEX, CHECKSUM_INDEX = 0, 1, -1

_CONTENT_NAMES = [
    *("id", "survey", "device", "measured_at", *Location._fields),
    *("access_points", "rssi", "ages_ms", "frequencies", "distances_m", "steps"),
]
_PACKED_NAMES = ["digest", *_CONTENT_NAMES, "readings_checksum"]
_CONTENT_COLUMNS = [scans.c[name] for name in _CONTENT_NAMES]
_LOCATION_COLUMNS = [scans.c[name] for name in Location._fields]
_NAMES_INDEX = _PACKED_NAMES.index("access_points")
_LOCATION_SLICE = slice(_NAMES_INDEX - len(Location._fields), _NAMES_INDEX)
_STEP_FORMAT = struct.Struct("<3d")
_IS_UNPLACED = and_(scans.c.x.is_(None), scans.c.latitude.is_(None), scans.c.room.is_(None))
_SCAN_TIME = func.coalesce(scans.c.measured_at, scans.c.received_at)


def _pack_optional_floats(values: Sequence[float | None] | None) -> bytes | None:
    if not values:
        return None
    return struct.pack(f"<{len(values)}d", *[math.nan if value is None else value for value in values])


def _unpack_floats(blob: bytes) -> tuple[float, ...]:
    return struct.unpack(f"<{len(blob) // 8}d", blob)


def _unpack_optional_floats(blob: bytes | None) -> Sequence[float | None] | None:
    if blob is None:
        return None
    values = _unpack_floats(blob)
    return [None if math.isnan(value) else value for value in values] if math.isnan(sum(values)) else values


def compute_readings_checksum(signals: Signals) -> int:
    """Return a 31-bit checksum of the sorted names and the sorted RSSI. It is a storage format."""
    packed_rssi = struct.pack(f"<{len(signals.rssi)}d", *sorted(signals.rssi))
    return zlib.crc32("\n".join(sorted(signals.access_points)).encode() + packed_rssi) >> 1


def pack_scan(scan: SurveyScan, scan_id: str, digest: bytes) -> PackedScan:
    """Convert `scan` to column values: newline-separated names, and little-endian float64 arrays.

    NaN encodes a missing age, frequency or range.
    """
    names, rssi, ages, frequencies, _, distances_m = scan.signals
    readings = (
        "\n".join(names),
        struct.pack(f"<{len(rssi)}d", *rssi),
        _pack_optional_floats(ages),
        _pack_optional_floats(frequencies),
        _pack_optional_floats(distances_m),
        None if scan.steps is None else b"".join(_STEP_FORMAT.pack(*step) for step in scan.steps),
    )
    checksum = compute_readings_checksum(scan.signals)
    return digest, scan_id, scan.survey, scan.device, scan.measured_at, *scan.location, *readings, checksum


def _unpack_content(content: Sequence[Any]) -> SurveyScan:
    names, rssi, ages, frequencies, distances_m, packed_steps = content[11:]
    signals = Signals(
        names.split("\n"),
        _unpack_floats(rssi),
        _unpack_optional_floats(ages),
        _unpack_optional_floats(frequencies),
        distances_m=_unpack_optional_floats(distances_m),
    )
    steps = None if packed_steps is None else list(map(Step._make, _STEP_FORMAT.iter_unpack(packed_steps)))
    scan_id, survey, device, measured_at = content[:4]
    return SurveyScan(Location._make(content[4:11]), signals, scan_id, survey, device, measured_at, steps)


def unpack_scan(row: PackedScan) -> SurveyScan:
    return _unpack_content(row[ID_INDEX:CHECKSUM_INDEX])


def hash_location_and_readings(row: PackedScan) -> int:
    """Hash the location and RSSI, ignoring label case and reading order. Valid only within a process."""
    readings = frozenset(
        zip(row[_NAMES_INDEX].split("\n"), _unpack_floats(row[_NAMES_INDEX + 1]), strict=True)
    )
    # Hash the text, because hash(-1) == hash(-2).
    return hash((normalize_label(repr(row[_LOCATION_SLICE])), readings))


def insert_scans(
    connection: Connection,
    site_id: int,
    received_at: float,
    rows: list[PackedScan],
    revision: int,
    import_id: str | None,
    access_point_counts: Counter[str],
) -> None:
    """Insert `rows` with their labels in canonical spelling, registering new labels.

    Their access points are added to `access_point_counts`, which the caller must pass to
    `scan_access_points.add_counts` after its last chunk.
    """
    for packed_scan in rows:
        access_point_counts.update(packed_scan[_NAMES_INDEX].split("\n"))
    values = [list(row) for row in rows]
    for field in LABEL_FIELDS:
        column_index = _PACKED_NAMES.index(field)
        distinct_labels = dict.fromkeys(row[column_index] for row in rows if row[column_index])
        spellings = labels.resolve_spellings(connection, site_id, field, distinct_labels, insert_missing=True)
        for row in values:
            row[column_index] = spellings.get(row[column_index])
    # Bypass SQLAlchemy: its per-row processing would triple the duration of an import.
    names = ["site_id", "received_at", "revision", "import_id", *_PACKED_NAMES]
    placeholders = ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * len(names))
    connection.exec_driver_sql(
        f"INSERT INTO scans ({', '.join(names)}) VALUES ({placeholders})",
        [(site_id, received_at, revision, import_id, *row) for row in values],
    )


def _build_unindexed_site_condition(site_id: int) -> ColumnElement[bool]:
    """Match the site's scans in a lookup by a list of keys.

    "+ 0" prevents use of the site_id index, which a planner without statistics may choose, and then read all
    scans of the site for each list.
    """
    return scans.c.site_id + 0 == site_id


def get_digests(connection: Connection, site_id: int, ids: list[str]) -> dict[str, bytes]:
    """Map each of `ids` that is stored to the digest of its scan as first ingested."""
    query = select(scans.c.id, scans.c.digest).where(
        _build_unindexed_site_condition(site_id), scans.c.id.in_(ids)
    )
    return {scan_id: digest for scan_id, digest in connection.execute(query)}  # noqa: C416


def has_local_coordinates(connection: Connection, site_id: int) -> bool:
    """Return whether any scan of the site has x and y."""
    return bool(connection.scalar(select(exists().where(scans.c.site_id == site_id, scans.c.x.is_not(None)))))


def has_geographic_coordinates(connection: Connection, site_id: int) -> bool:
    """Return whether any scan of the site has latitude and longitude but no x and y."""
    only_degrees = and_(scans.c.x.is_(None), scans.c.latitude.is_not(None))
    return bool(connection.scalar(select(exists().where(scans.c.site_id == site_id, only_degrees))))


def _build_condition(site_id: int, selection: ScanSelection) -> ColumnElement[bool]:
    in_site = _build_unindexed_site_condition(site_id) if selection.id else scans.c.site_id == site_id
    conditions = [in_site, *(scans.c[name].is_(None) for name in selection.without)]
    for name in ("id", "import_id", "survey", "device", *Location._fields):
        if values := getattr(selection, name):
            allowed_values = (
                labels.select_spellings(site_id, name, values) if name in LABEL_FIELDS else values
            )
            conditions.append(scans.c[name].in_(allowed_values))
    if selection.own_device is not None:
        own_spellings = labels.select_spellings(site_id, "device", [selection.own_device])
        conditions.append(scans.c.device.is_(None) | scans.c.device.in_(own_spellings))
    if selection.is_unplaced is not None:
        conditions.append(_IS_UNPLACED if selection.is_unplaced else ~_IS_UNPLACED)
    if selection.max_revision is not None:
        conditions.append(scans.c.revision <= selection.max_revision)
    if selection.since is not None:
        conditions.append(selection.since <= _SCAN_TIME)
    if selection.until is not None:
        conditions.append(selection.until >= _SCAN_TIME)
    return and_(*conditions)


def iter_scans(
    connection: Connection,
    site_id: int,
    selection: ScanSelection,
    after_row: int = 0,
    limit: int | None = None,
) -> Iterator[tuple[int, SurveyScan]]:
    """Yield (row number, scan) for up to `limit` scans of `selection` after `after_row`, in row order.

    The site's lock ensures that later commits have higher row numbers.
    """
    query = select(scans.c.row, *_CONTENT_COLUMNS).where(
        _build_condition(site_id, selection), scans.c.row > after_row
    )
    query = query.order_by(scans.c.row).limit(limit)
    # Close the result even if the caller stops early: an open SQLite cursor pins its connection to an old
    # snapshot.
    with connection.execute(query, execution_options={"yield_per": 250}) as result:
        for row in result:
            yield row[0], _unpack_content(row[1:])


def get_last_scan(connection: Connection, site_id: int, selection: ScanSelection) -> SurveyScan | None:
    query = (
        select(*_CONTENT_COLUMNS)
        .where(_build_condition(site_id, selection))
        .order_by(scans.c.row.desc())
        .limit(1)
    )
    row = connection.execute(query).first()
    return None if row is None else _unpack_content(row)


def iter_scans_by_row(connection: Connection, rows: Sequence[int]) -> Iterator[tuple[int, SurveyScan]]:
    for start in range(0, len(rows), CHUNK_SIZE):
        query = select(scans.c.row, *_CONTENT_COLUMNS).where(
            scans.c.row.in_(rows[start : start + CHUNK_SIZE])
        )
        for row in connection.execute(query):
            yield row[0], _unpack_content(row[1:])


def list_rows(connection: Connection, site_id: int, selection: ScanSelection) -> list[int]:
    """Return the row numbers of the scans of `selection`, in any order."""
    return list(connection.scalars(select(scans.c.row).where(_build_condition(site_id, selection))))


def find_label_examples(
    connection: Connection, site_id: int, label_tuples: Iterable[tuple[str | None, str | None, str | None]]
) -> set[tuple[str | None, str | None, str | None]]:
    """Return the `label_tuples` that a scan has, and the labels of one scan on each of their floors.

    Each tuple is (building, floor, room).
    """
    rooms_by_floor = defaultdict(list)
    for building, floor, room in label_tuples:
        rooms_by_floor[building, floor].append(room)
    examples: set[tuple[str | None, str | None, str | None]] = set()
    for (building, floor), rooms in rooms_by_floor.items():
        floor_query = select(scans.c.room).where(
            scans.c.site_id == site_id, scans.c.building == building, scans.c.floor == floor
        )
        # `floor_query` runs once per floor: no index serves it if `building` and `floor` are None.
        for query in (floor_query, *(floor_query.where(scans.c.room == room) for room in rooms)):
            examples.update((building, floor, room) for room in connection.scalars(query.limit(1)))
    return examples


def count_scans(connection: Connection, site_id: int, selection: ScanSelection) -> int:
    return connection.scalar(select(func.count()).where(_build_condition(site_id, selection))) or 0


def _get_distinct_labels(
    connection: Connection, site_id: int, selection: ScanSelection, fields: Iterable[str]
) -> dict[str, list[str]]:
    condition = _build_condition(site_id, selection)
    labels_by_field = {
        field: list(filter(None, connection.scalars(select(scans.c[field]).where(condition).distinct())))
        for field in fields
    }
    return {field: names for field, names in labels_by_field.items() if names}


def delete_scans(connection: Connection, site_id: int, selection: ScanSelection) -> int:
    """Delete the scans of `selection`, and return their count.

    The labels, access points and file names that no scan has afterwards are deleted too.
    """
    condition = _build_condition(site_id, selection)
    access_point_counts: Counter[str] = Counter()
    names_query = select(scans.c.access_points).where(condition)
    for names in connection.scalars(names_query, execution_options={"yield_per": 1000}):
        access_point_counts.update(names.split("\n"))
    scan_access_points.subtract_counts(connection, site_id, access_point_counts)
    old_labels = _get_distinct_labels(connection, site_id, selection, LABEL_FIELDS)
    deleted_count = connection.execute(delete(scans).where(condition)).rowcount
    labels.delete_unused_labels(connection, site_id, old_labels)
    imports.delete_unused_file_names(connection, site_id)
    return deleted_count


def relabel_scans(
    connection: Connection,
    site_id: int,
    selection: ScanSelection,
    values: Mapping[str, Any],
    revision: int | None = None,
) -> int:
    """Set `values`, and `revision` if given, on the scans of `selection`. Returns the scan count.

    A label is stored in canonical spelling, unless every scan that has it is selected: then the spelling in
    `values` becomes the canonical one.
    """
    condition = _build_condition(site_id, selection)
    old_labels = _get_distinct_labels(connection, site_id, selection, values.keys() & LABEL_FIELDS)
    respelled_labels = {
        field: values[field]
        for field, names in old_labels.items()
        if values[field]
        and normalize_label(values[field]) in map(normalize_label, names)
        and _selects_all_with_label(connection, site_id, condition, field, values[field])
    }
    canonical_values = (
        labels.canonicalize_labels(connection, site_id, values, insert_missing=True) | respelled_labels
    )
    revision_values = {} if revision is None else {"revision": revision}
    updated_count = connection.execute(
        update(scans).where(condition).values(**canonical_values, **revision_values)
    ).rowcount
    for field, spelling in respelled_labels.items():
        labels.update_spelling(connection, site_id, field, spelling)
    labels.delete_unused_labels(connection, site_id, old_labels)
    return updated_count


def rebuild_device_index(connection: Connection) -> None:
    """On SQLite, rebuild the index of device names, which reads the scans of all sites.

    Rebalancing an index can leave copies of entries in a page's unallocated space. `secure_delete` overwrites
    those only when the page is freed.
    """
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("REINDEX ix_scans_device")


def _selects_all_with_label(
    connection: Connection, site_id: int, condition: ColumnElement[bool], field: str, label: str
) -> bool:
    """Return whether `condition` selects every scan of the site whose `field` is `label`."""
    label_condition = and_(
        scans.c.site_id == site_id, scans.c[field].in_(labels.select_spellings(site_id, field, [label]))
    )
    total_count, selected_count = connection.execute(
        select(func.count(), func.count().filter(condition)).where(label_condition)
    ).one()
    return bool(total_count == selected_count)


def sample_locations(connection: Connection, site_id: int, count: int) -> list[Location]:
    """Return the locations of the `count` oldest and `count` newest scans, at a cost independent of size."""
    query = select(*_LOCATION_COLUMNS).where(scans.c.site_id == site_id).limit(count)
    orders = scans.c.row, scans.c.row.desc()
    return [Location._make(row) for order in orders for row in connection.execute(query.order_by(order))]


def iter_packed_scans_by_checksum(
    connection: Connection, site_id: int, checksums: Collection[int], excluded_import_id: str
) -> Iterator[PackedScan]:
    """Yield the scans whose `readings_checksum` is in `checksums`, except those of `excluded_import_id`."""
    query = select(*(scans.c[name] for name in _PACKED_NAMES)).where(
        _build_unindexed_site_condition(site_id), scans.c.import_id.is_distinct_from(excluded_import_id)
    )
    for chunk in batched(sorted(checksums), CHUNK_SIZE, strict=False):
        chunk_query = query.where(scans.c.readings_checksum.in_(chunk))
        yield from map(tuple, connection.execute(chunk_query, execution_options={"yield_per": 1000}))


def aggregate_scans(
    connection: Connection, site_id: int, selection: ScanSelection, *group_by: str
) -> list[dict[str, Any]]:
    """Group the scans of `selection` by the columns `group_by`.

    Each row has those columns, `scan_count`, and the `first` and `last` Unix time.
    """
    columns = [scans.c[name] for name in group_by]
    totals = (
        func.count().label("scan_count"),
        func.min(_SCAN_TIME).label("first"),
        func.max(_SCAN_TIME).label("last"),
    )
    query = select(*columns, *totals).where(_build_condition(site_id, selection)).group_by(*columns)
    return [dict(row) for row in connection.execute(query).mappings()]


def iter_scan_records(connection: Connection, site_id: int) -> Iterator[ScanRecord]:
    """Yield the site's scans with their ingestion metadata, in row order."""
    query = (
        select(scans.c.digest, scans.c.received_at, scans.c.import_id)
        .where(scans.c.site_id == site_id)
        .order_by(scans.c.row)
    )
    with connection.execute(query, execution_options={"yield_per": 1000}) as metadata_rows:
        all_scans = (scan for _, scan in iter_scans(connection, site_id, ScanSelection()))
        for scan, metadata in zip(all_scans, metadata_rows, strict=True):
            yield ScanRecord(scan, bytes(metadata.digest), metadata.received_at, metadata.import_id)
