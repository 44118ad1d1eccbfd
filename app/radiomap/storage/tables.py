"""The database schema.

Times are epoch seconds, because SQLite drops time zones. Ids are never reused. The columns `device_key`,
`name_key`, `building_key`, `floor_key` and `room_key` hold the `normalize_label` form of a name.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    column,
    true,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def _make_site_id_column(*, primary_key: bool = False) -> Column[Any]:
    return Column(
        "site_id", ForeignKey("sites.id", ondelete="CASCADE"), nullable=False, primary_key=primary_key
    )


sites = Table(
    "sites",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("slug", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("latitude", Double),
    Column("longitude", Double),
    Column("rotation_deg", Double),
    Column("revision", BigInteger, nullable=False),
    Column("rewritten_at_revision", BigInteger, nullable=False),
    Column("scan_count", BigInteger, nullable=False),
    Column("track_secret", LargeBinary, nullable=False),
    Column("away_after_s", Double),
    Column("history_days", Double, nullable=False, server_default="0"),
    Column("home_assistant_discovery", Boolean, nullable=False, server_default=true()),
    sqlite_autoincrement=True,
)

# A new site with this slug continues from this revision, so `min_revision` never accepts the old site's map.
deleted_sites = Table(
    "deleted_sites",
    metadata,
    Column("slug", Text, primary_key=True),
    Column("revision", BigInteger, nullable=False),
)

plans = Table(
    "plans",
    metadata,
    Column("id", Integer, primary_key=True),
    _make_site_id_column(),
    Column("building", Text),
    Column("floor", Text),
    Column("media_type", Text, nullable=False),
    Column("width_px", Integer, nullable=False),
    Column("height_px", Integer, nullable=False),
    Column("metres_per_pixel", Double, nullable=False),
    Column("x", Double, nullable=False),
    Column("y", Double, nullable=False),
    Column("image", LargeBinary, nullable=False),
    Column("rotation_deg", Double, nullable=False, server_default="0"),
    Index(None, "site_id"),
    sqlite_autoincrement=True,
)

# One row per outline, numbered in upload order.
zones = Table(
    "zones",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("building", Text),
    Column("floor", Text),
    # Well-known binary, in the coordinates of the upload.
    Column("shape", LargeBinary, nullable=False),
    Column("in_degrees", Boolean, nullable=False),
    Column("extras", Text, nullable=False),
)

# Only explicitly set levels. Labels are normalized, and a missing label is the empty string.
floor_levels = Table(
    "floor_levels",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("building", Text, primary_key=True),
    Column("floor", Text, primary_key=True),
    Column("level", Double, nullable=False),
)


keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("secret_hash", LargeBinary, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("scopes", Text, nullable=False),
    Column("site", Text),
    Column("device", Text),
    Column("rate_limit", Integer),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
    Column("last_used_at", Double),
    # Ed25519. It verifies the key's tokens.
    Column("public_key", LargeBinary),
)

# It has no foreign keys, because entries outlive their site and their key.
audit_log = Table(
    "audit_log",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("at", Double, nullable=False),
    Column("key_id", Text),
    Column("key_name", Text),
    Column("action", Text, nullable=False),
    Column("site", Text),
    Column("target", Text),
    # Only if `target` is a device.
    Column("device_key", Text),
    Index(None, "at"),
    Index(None, "key_id", "at"),
    Index(None, "site", "id"),
    sqlite_autoincrement=True,
)

# A single row with a counter that every change of keys increments, so polling need not read all keys.
changes = Table(
    "changes",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("keys", BigInteger, nullable=False),
)


def _make_scan_filter_index(name: str, *other_names: str) -> Index:
    """Index the scans whose column `name` is not null.

    `site_id` comes second, so that a query for a whole site cannot choose this index and read out of order.
    """
    has_value = column(name).is_not(None)
    return Index(
        f"ix_scans_{name}", name, "site_id", *other_names, sqlite_where=has_value, postgresql_where=has_value
    )


scans = Table(
    "scans",
    metadata,
    Column("row", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _make_site_id_column(),
    Column("received_at", Double, nullable=False),
    # Hash of the content as received, so that a repeated import does not undo a relabeling.
    Column("digest", LargeBinary, nullable=False),
    Column("id", Text, nullable=False),
    Column("survey", Text),
    Column("device", Text),
    Column("measured_at", Double),
    Column("x", Double),
    Column("y", Double),
    Column("latitude", Double),
    Column("longitude", Double),
    Column("building", Text),
    Column("floor", Text),
    Column("room", Text),
    # One name per line, then parallel arrays of little-endian doubles, with NaN for a missing value.
    Column("access_points", Text, nullable=False),
    Column("rssi", LargeBinary, nullable=False),
    Column("ages_ms", LargeBinary),
    Column("frequencies", LargeBinary),
    # The site's revision when the scan was stored or last relabeled.
    Column("revision", BigInteger, nullable=False, server_default="0"),
    Column("import_id", Text),
    # Parallel to `rssi`.
    Column("distances_m", LargeBinary),
    # The three doubles of each `Step`. NULL if steps were not counted.
    Column("steps", LargeBinary),
    # See `compute_readings_checksum`. An import finds the copies of its scans by it.
    Column("readings_checksum", Integer),
    UniqueConstraint("id", "site_id"),
    Index(None, "site_id", "row"),
    *map(_make_scan_filter_index, ("readings_checksum", "import_id", "survey", "device", "building")),
    _make_scan_filter_index("floor", "building"),
    _make_scan_filter_index("room", "floor", "building"),
    _make_scan_filter_index("x", "y"),
    _make_scan_filter_index("latitude", "longitude"),
    sqlite_autoincrement=True,
)

# The scans that each recent revision relabeled or deleted, so that a radio map need read only those.
scan_edits = Table(
    "scan_edits",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("revision", BigInteger, primary_key=True, autoincrement=False),
    # The site's `rewritten_at_revision` before the edit. It reveals a rewrite that this table lacks.
    Column("previous_revision", BigInteger, nullable=False),
    # The differences between the sorted row numbers, as little-endian int64, compressed with zlib.
    Column("scan_rows", LargeBinary, nullable=False),
)

# Each access point in a site's scans, and the number of scans that have it.
scan_access_points = Table(
    "scan_access_points",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("access_point", Text, primary_key=True),
    Column("scan_count", BigInteger, nullable=False),
)

# Only the imports that have a file name. `id` is the `import_id` of their scans.
imports = Table(
    "imports",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("id", Text, primary_key=True),
    Column("file_name", Text, nullable=False),
)

# The canonical spelling of each label in a site's scans. `folded` is its normalized form.
labels = Table(
    "labels",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("field", Text, primary_key=True),
    Column("folded", Text, primary_key=True),
    Column("spelling", Text, nullable=False),
)

access_point_rules = Table(
    "access_point_rules",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("access_point", Text, primary_key=True),
    # Null excludes the access point.
    Column("replaces", Text),
)

access_point_locations = Table(
    "access_point_locations",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("access_point", Text, primary_key=True),
    Column("x", Double),
    Column("y", Double),
    Column("latitude", Double),
    Column("longitude", Double),
    Column("building", Text),
    Column("floor", Text),
    Column("room", Text),
)


signal_counts = Table(
    "signal_counts",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("building", Text, primary_key=True),
    Column("floor", Text, primary_key=True),
    Column("access_point", Text, primary_key=True),
    Column("heard", Double, nullable=False),
    Column("expected", Double, nullable=False),
    Column("missed", Double, nullable=False),
    Column("instead_of", Text, primary_key=True),
)

dismissed_suspects = Table(
    "dismissed_suspects",
    metadata,
    Column("scan_row", ForeignKey("scans.row", ondelete="CASCADE"), primary_key=True, autoincrement=False),
    # The location that was confirmed, as JSON. Once relabeled, the scan is checked again.
    Column("location", Text, nullable=False),
)


# `sequence` counts the writes of a site's device state, as `sites.revision` counts those of its survey. It
# is a separate row so that these writes do not wait for an import. Its row lock orders the site's events.
fix_sequences = Table(
    "fix_sequences",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("sequence", BigInteger, nullable=False),
    Column("last_event", BigInteger, nullable=False, server_default="0"),
    # The latest of the site's `erasures` and `area_changes`, so that a write seldom has to query those.
    Column("last_erased_at", Double, nullable=False, server_default="0"),
    Column("area_revision", BigInteger, nullable=False, server_default="0"),
)

# The floors, rooms and zones that a revision renamed or deleted, while old maps or history rows name them.
area_changes = Table(
    "area_changes",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("revision", BigInteger, primary_key=True, autoincrement=False),
    Column("changed_at", Double, nullable=False),
    Column("mapping", LargeBinary, nullable=False),
)

devices = Table(
    "devices",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("device_key", Text, primary_key=True),
    Column("device", Text, nullable=False),
    # The API key that first reported the device, and whose quota it counts toward.
    Column("key_id", Text, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("measured_at", Double, nullable=False),
    # Arrival times of the last fix and of the last position update.
    Column("fixed_at", Double, nullable=False),
    Column("heard_at", Double, nullable=False),
    Column("present", Boolean, nullable=False),
    Column("building_key", Text),
    Column("floor_key", Text),
    Column("room_key", Text),
    # `StoredPosition` as JSON.
    Column("position", Text, nullable=False),
    # `PresenceState` as MessagePack.
    Column("state", LargeBinary),
    Index(None, "site_id", "sequence"),
    Index(None, "site_id", "key_id"),
)

# The devices that never expire, and whose sightings are accepted. `attributes` is a JSON object of strings.
registrations = Table(
    "registrations",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("device_key", Text, primary_key=True),
    Column("attributes", Text, nullable=False),
)

# The normalized form of `registrations.attributes`, for filters.
device_attributes = Table(
    "device_attributes",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("device_key", Text, primary_key=True),
    Column("name_key", Text, primary_key=True),
    Column("value_key", Text, nullable=False),
    Index(None, "site_id", "name_key", "value_key"),
)

# Sightings that no scan includes yet, as MessagePack. Every replica inserts, and one joins them.
sighting_batches = Table(
    "sighting_batches",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _make_site_id_column(),
    Column("received_at", Double, nullable=False),
    Column("sightings", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

# Fixed receivers. `has_disconnected` is set by a receiver's MQTT last will.
receivers = Table(
    "receivers",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("receiver", Text, primary_key=True),
    Column("last_seen_at", Double, nullable=False),
    Column("has_disconnected", Boolean, nullable=False),
)

# Position updates that release 0.2.0 stored without applying them, as a MessagePack list.
waiting_reports = Table(
    "waiting_reports",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("reports", LargeBinary, nullable=False),
)

# Tombstones. They stop a queued update from recreating an erased device, and notify streams of the erasure.
erasures = Table(
    "erasures",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("device_hash", LargeBinary, primary_key=True),
    Column("erased_at", Double, nullable=False),
    Column("sequence", BigInteger, nullable=False, server_default="0"),
)


def _make_area_columns() -> list[Column[Any]]:
    return [
        _make_site_id_column(primary_key=True),
        Column("id", BigInteger, primary_key=True, autoincrement=False),
        Column("device_key", Text, nullable=False),
        Column("name_key", Text, nullable=False),
        Column("device", Text, nullable=False),
        Column("kind", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("floor", Text),
        Column("building", Text),
    ]


events = Table(
    "events",
    metadata,
    *_make_area_columns(),
    Column("type", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("reason", Text),
    Index(None, "site_id", "device_key", "id"),
)

# The last event delivered to each webhook and to MQTT. Events after a cursor are retained longer.
event_cursors = Table(
    "event_cursors",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("reader", Text, primary_key=True),
    Column("event_id", BigInteger, nullable=False),
)

visits = Table(
    "visits",
    metadata,
    *_make_area_columns(),
    Column("entered_at", Double, nullable=False),
    Column("left_at", Double),
    # Only for an ended visit. That of an open one is the device's last fix.
    Column("last_seen_at", Double),
    Index(None, "site_id", "device_key", "entered_at"),
    Index(None, "site_id", "entered_at"),
    Index(None, "site_id", "left_at"),
)

history = Table(
    "history",
    metadata,
    _make_site_id_column(primary_key=True),
    Column("device_key", Text, primary_key=True),
    Column("measured_at", Double, primary_key=True),
    Column("device", Text, nullable=False),
    # The fields of `StoredPosition`, in its order.
    Column("x", Double),
    Column("y", Double),
    Column("floor", Text),
    Column("building", Text),
    Column("room", Text),
    Column("latitude", Double),
    Column("longitude", Double),
    Column("accuracy_m", Double),
    Column("accuracy95_m", Double),
    Column("floor_confidence", Double),
    Column("room_confidence", Double),
    # One name per line, and a parallel array of little-endian doubles. Both are NULL without zones.
    Column("zone_names", Text),
    Column("zone_confidences", LargeBinary),
    Column("revision", BigInteger, nullable=False),
    Column("source", Text, nullable=False, server_default="survey"),
    Index(None, "site_id", "measured_at"),
)

captures = Table(
    "captures",
    metadata,
    Column("id", Text, primary_key=True),
    _make_site_id_column(),
    Column("device", Text, nullable=False),
    # JSON null for a capture that only collects scans.
    Column("location", JSON, nullable=False),
    Column("survey", Text, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("ends_at", Double, nullable=False),
    Column("clock_lag_s", Double),
)

collected_scans = Table(
    "collected_scans",
    metadata,
    Column("capture_id", ForeignKey("captures.id", ondelete="CASCADE"), primary_key=True),
    Column("readings_id", Text, primary_key=True),
    Column("number", BigInteger, nullable=False),
    Column("scan", JSON, nullable=False),
)

# Leader election for the jobs that only one process may run.
leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)


webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    _make_site_id_column(),
    Column("url", Text, nullable=False),
    # Unlike an API key, it cannot be stored as a hash, because each delivery is signed with it.
    Column("secret", Text, nullable=False),
    Column("device", Text),
    Column("kind", Text),
    Column("name", Text),
    Column("created_at", Double, nullable=False),
    Column("batch_id", Text),
    Column("batch_last_event_id", BigInteger),
    Column("last_delivery_at", Double),
    Column("failures", Integer, nullable=False),
    Column("last_failure_at", Double),
    Column("last_failure_cause", Text),
    Index(None, "site_id"),
)
