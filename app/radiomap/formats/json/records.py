"""Conversion of parsed JSON of any shape to rows: one for each reading, with the values around it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import count, groupby, pairwise
from typing import Any, NamedTuple

from radiomap.domain.errors import InvalidInput
from radiomap.domain.scans.access_point import is_opted_out, parse_mac_address
from radiomap.domain.scans.signals import MIN_RSSI_DBM
from radiomap.domain.validation import sanitize_text
from radiomap.formats.options import OPT_OUT_SKIP_REASON, ReadOptions, ReadSummary
from radiomap.formats.sheets.cells import MAX_TYPICAL_RSSI_DBM, try_parse_number
from radiomap.formats.sheets.column_names import ACCESS_POINT, IGNORE, ColumnClassifier
from radiomap.formats.sheets.column_values import POSITION_NAME_PATTERN
from radiomap.formats.sheets.layout import try_parse_epoch_seconds
from radiomap.formats.source import check_import_size


class Column(NamedTuple):
    """The origin of a cell: the nesting `depth` of its record, and the member names within that record."""

    depth: int
    path: tuple[str, ...]


Cells = dict[Column, str]
_Members = dict[tuple[str, ...], str]

# Readings are at this depth however deeply they are nested, so that they share their columns.
READING_DEPTH = 1000
# The name of the member that contains a nested record, which can be data, such as a room.
KEY_PATH = ("key",)
POINT_COORDINATES = "point coordinates"
# The number of the scan that the nesting assigns a reading to.
SCAN_COLUMN = Column(READING_DEPTH + 1, ("scan number",))

# Longer arrays of scalars are series, not coordinates.
_MAX_VECTOR_LENGTH = 4
# The approximate memory use of a cell in a dictionary.
_BYTES_PER_CELL = 64
# One top-level value may take the import limit divided by this, since it is all in memory at once.
_MEMORY_MARGIN_FACTOR = 3
_BAND_PATTERN = re.compile(r"(?:band|wifi)?[ _-]?(?:2(?:[._,]?4)?|5|6)[ _-]?g(?:hz)?", re.IGNORECASE)
_OTHER_RADIO_PATTERN = re.compile(
    r"(?:ble|bt|bluetooth|i?beacon|cell|cellular|gsm|lte)s?[ _-]?"
    r"(?:data|scans?|results?|list|readings|devices|beacons|towers|info|signals|records|rssi?)?",
    re.IGNORECASE,
)
_RSSI_NAME_PATTERN = re.compile(r"rss|signal|level|dbm|strength", re.IGNORECASE)
_READINGS_NAME_PATTERN = re.compile(
    r"(?:wi.?fi|wlan|rssi?|signal|fingerprint|reading|ap|access.?point|network)s?(?:.?(?:data|values|map))?",
    re.IGNORECASE,
)
_SCAN_KEY_FIELDS = frozenset({"x", "y", "latitude", "longitude", "room", "scan"})
# Sets of members that identify Android's ScanResult or Termux's output, whose `timestamp` counts from boot.
_SCAN_RESULT_SIGNATURES = ({"capabilities"}, {"frequency_mhz"}, {"level", "frequency"})
# A sweep of all channels has no longer interval between two readings.
_MAX_READING_GAP_S = 5.0


def is_scan_result(member_names: Iterable[str]) -> bool:
    """Return whether a reading with `member_names` is an Android scan result."""
    names = set(member_names)
    return any(signature <= names for signature in _SCAN_RESULT_SIGNATURES)


def _format_cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _is_container(value: Any) -> bool:
    return isinstance(value, dict | list)


def _is_dbm(value: Any) -> bool:
    number = try_parse_number(value) if isinstance(value, str) else value
    return isinstance(number, int | float) and MIN_RSSI_DBM <= number <= MAX_TYPICAL_RSSI_DBM


def _is_mac_address(value: Any) -> bool:
    """Twelve decimal digits are more likely a time or an id."""
    return isinstance(value, str) and not value.isdigit() and parse_mac_address(value) is not None


def _is_scalar_list(value: Any) -> bool:
    return isinstance(value, list) and not any(map(_is_container, value))


def _rename_point_member(name: str, parent: dict[str, Any]) -> str:
    """Return `POINT_COORDINATES` for the coordinates of a GeoJSON point, which are degrees; else `name`."""
    is_point = name == "coordinates" and str(parent.get("type")).lower() == "point"
    return POINT_COORDINATES if is_point else name


def _flatten_members(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield (path, cell) for the scalars in `value`, in its nested objects and in its short arrays."""
    if isinstance(value, dict):
        for name, member in value.items():
            if not _is_mac_address(name):
                yield from _flatten_members(member, (*path, _rename_point_member(name, value)))
    elif not isinstance(value, list):
        yield path, _format_cell(value)
    elif len(value) <= _MAX_VECTOR_LENGTH and _is_scalar_list(value):
        yield from (((*path, str(number)), _format_cell(item)) for number, item in enumerate(value, 1))


class _Reading(NamedTuple):
    """`sample_index` is the position of the RSSI in an access point's array of them."""

    members: _Members
    sample_index: int = 0


class _Record(NamedTuple):
    """An object or array that contains readings, directly or in the `children` under its keys."""

    members: _Members
    readings: list[_Reading]
    children: list[tuple[str | None, _Record]]


def _count_readings(record: _Record) -> int:
    return len(record.readings) + sum(_count_readings(child) for _, child in record.children)


class JsonFlattener:
    """Finds the readings in JSON values by their names and contents. Numbers scans across all its calls."""

    def __init__(self, options: ReadOptions, summary: ReadSummary) -> None:
        classifier = ColumnClassifier(options.columns)
        self._get_field = lru_cache(maxsize=10_000)(lambda name: classifier.classify_column(name).field)
        self._date_order = options.date_order
        self._summary = summary
        self._scan_numbers = count(1)
        # The cells of the readings of the current top-level value.
        self._cell_count = 0

    def iter_reading_rows(self, value: Any) -> Iterator[Cells]:
        """Yield the cells of each reading in the top-level `value`."""
        self._cell_count = 0
        parsed = self._parse_value(value)
        if isinstance(parsed, _Record):
            yield from self._iter_record_rows(parsed, {}, 0)
        else:
            for reading in self._filter_opted_out_readings(parsed):
                yield {Column(READING_DEPTH, path): cell for path, cell in reading.members.items()}

    def _parse_value(self, value: Any, bssid: str | None = None) -> _Record | list[_Reading]:
        """Return a record, or the readings of one access point; none if `value` contains no reading.

        `bssid` is the key of `value`, if that is an access point's name.
        """
        if isinstance(value, list):
            return self._parse_array(value, bssid)
        if not isinstance(value, dict):
            return [_Reading({("bssid",): bssid, ("rssi",): _format_cell(value)})] if bssid else []
        parsed = self._parse_object(value)
        # A scan can have the address and RSSI of its connected network, beside its nested readings.
        if isinstance(parsed, _Record) and (parsed.children or len(parsed.readings) > 1):
            return self._filter_opted_out_network(parsed)
        return self._parse_reading_object(value, bssid) or parsed

    def _filter_opted_out_readings(self, readings: list[_Reading]) -> list[_Reading]:
        """The SSID has no fixed name or position, so any member of a reading can opt out."""
        kept = [reading for reading in readings if not any(map(is_opted_out, reading.members.values()))]
        self._summary.record_skipped(OPT_OUT_SKIP_REASON, len(readings) - len(kept))
        return kept

    def _filter_opted_out_network(self, record: _Record) -> _Record | list[_Reading]:
        """Return no readings if `record` lists the access points of a network that opted out.

        A record with a location is a scan, whose SSID is only that of the connected network.
        """
        names = [cell for path, cell in record.members.items() if len(path) == 1]
        if not any(map(is_opted_out, names)) or any(
            self._get_field(path[-1]) in _SCAN_KEY_FIELDS or POSITION_NAME_PATTERN.search(path[0])
            for path in record.members
        ):
            return record
        self._summary.record_skipped(OPT_OUT_SKIP_REASON, _count_readings(record))
        return []

    def _parse_array(self, items: list[Any], bssid: str | None) -> _Record | list[_Reading]:
        if not _is_scalar_list(items):
            record = _Record({}, [], [])
            for index, item in enumerate(items):
                parsed = self._parse_value(item, bssid)
                if isinstance(parsed, _Record):
                    record.children.append((None, parsed))
                elif bssid:
                    record.readings.extend(_Reading(reading.members, index) for reading in parsed)
                else:
                    record.readings.extend(parsed)
            return record if record.children or (record.readings and not bssid) else record.readings
        if bssid and any(map(is_opted_out, items)):
            self._summary.record_skipped(OPT_OUT_SKIP_REASON)
            return []
        if bssid:
            # An array that mixes RSSI with other values is a tuple, such as [SSID, RSSI, frequency].
            is_series = all(item in (None, 0, 100) or _is_dbm(item) or str(item)[:1] == "-" for item in items)
            rssi_values = items if is_series else list(filter(_is_dbm, items))[:1]
            return [
                _Reading({("bssid",): bssid, ("rssi",): _format_cell(rssi)}, index)
                for index, rssi in enumerate(rssi_values)
            ]
        addresses, rssi_values = list(filter(_is_mac_address, items)), list(filter(_is_dbm, items))
        if len(addresses) != 1 or len(rssi_values) != 1:
            return []
        names = {items.index(addresses[0]): "bssid", items.index(rssi_values[0]): "rssi"}
        return [
            _Reading(
                {
                    (names.get(index, f"item {index + 1}"),): _format_cell(item)
                    for index, item in enumerate(items)
                }
            )
        ]

    def _parse_reading_object(self, value: dict[str, Any], bssid: str | None) -> list[_Reading]:
        """Return the readings of `value` if its own members are an access point and its RSSI."""
        scalars = {name: member for name, member in value.items() if not _is_container(member)}
        names_by_field = {self._get_field(name): name for name in scalars}
        address_name = names_by_field.get("bssid") or next(
            (name for name, member in scalars.items() if _is_mac_address(member)), None
        )
        if not (bssid or address_name or "ssid" in names_by_field):
            return []
        rssi_name = self._find_rssi_member(value)
        if rssi_name is None or (_is_container(value[rssi_name]) and not _is_scalar_list(value[rssi_name])):
            return []
        others = {name: member for name, member in value.items() if name not in (rssi_name, address_name)}
        members = dict(_flatten_members(others))
        if address_name and (not bssid or _is_mac_address(value[address_name])):
            is_named = self._get_field(address_name) == "bssid"
            members[(address_name if is_named else "bssid",)] = _format_cell(value[address_name])
        elif bssid:
            members[("bssid",)] = bssid
        samples = value[rssi_name] if isinstance(value[rssi_name], list) else [value[rssi_name]]
        self._cell_count += len(samples) * len(members)
        check_import_size(self._cell_count * _BYTES_PER_CELL * _MEMORY_MARGIN_FACTOR)
        if self._get_field(rssi_name) in (None, IGNORE) and _RSSI_NAME_PATTERN.search(rssi_name):
            rssi_name = "rssi"
        return [
            _Reading(members | {(rssi_name,): _format_cell(rssi)}, index)
            for index, rssi in enumerate(samples)
        ]

    def _find_rssi_member(self, value: dict[str, Any]) -> str | None:
        """Return the name of the member of `value` that most likely has the RSSI, or an array of them."""
        if name := next((name for name in value if self._get_field(name) == "rssi"), None):
            return name
        names = [
            name
            for name, member in value.items()
            if name.lower() == "level"
            or (
                (self._get_field(name) is None or _RSSI_NAME_PATTERN.search(name))
                and any(map(_is_dbm, member if isinstance(member, list) else [member]))
            )
        ]
        return max(names, key=lambda name: bool(_RSSI_NAME_PATTERN.search(name)), default=None)

    def _parse_object(self, value: dict[str, Any]) -> _Record | list[_Reading]:
        record = _Record({}, self._parse_parallel_arrays(value), [])
        has_keyed_readings = bool(record.readings)
        for name, member in value.items():
            if is_opted_out(name):
                self._summary.record_skipped(OPT_OUT_SKIP_REASON)
                continue
            is_access_point = self._get_field(name) == ACCESS_POINT and not name.isdigit()
            if not is_access_point and not _is_container(member):
                record.members[(name,)] = _format_cell(member)
                continue
            parsed = self._parse_value(member, name if is_access_point else None)
            parsed = parsed or self._parse_rssi_map(name, member)
            if not parsed:
                record.members.update(_flatten_members(member, (_rename_point_member(name, value),)))
            elif _OTHER_RADIO_PATTERN.fullmatch(name):
                self._summary.record_skipped("lists of cell towers and Bluetooth devices")
            elif isinstance(parsed, _Record):
                record.children.append((name, parsed))
            else:
                record.readings.extend(parsed)
                has_keyed_readings |= is_access_point
        if record.children and all(self._is_band(key, child) for key, child in record.children):
            band_readings = [reading for _, child in record.children for reading in child.readings]
            return _Record(record.members, record.readings + band_readings, [])
        if record.children:
            # Beside nested scans, a single reading describes the connected network.
            return record if has_keyed_readings or len(record.readings) > 1 else record._replace(readings=[])
        if len(record.readings) == 1 and record.members and not has_keyed_readings:
            # A wrapper of one reading, as a GeoJSON feature is, is that reading.
            return [_Reading(record.members | record.readings[0].members)]
        return record if record.readings else []

    def _is_band(self, key: str | None, record: _Record) -> bool:
        """Return whether `key` names a frequency band, and `record` has no other field of a scan."""
        has_field = any(self._get_field(path[-1]) not in (None, IGNORE) for path in record.members)
        return bool(_BAND_PATTERN.fullmatch(key or "")) and not (has_field or record.children)

    def _parse_rssi_map(self, name: str, value: Any) -> _Record | list[_Reading]:
        """Return the readings of a member such as "wifi": {"lobby": -48}, whose keys are not addresses.

        Only `name` distinguishes it from other negative quantities, such as a magnetic field.
        """
        if not isinstance(value, dict) or not _READINGS_NAME_PATTERN.fullmatch(name):
            return []
        if not any(map(_is_dbm, value.values())) or any(map(_is_container, value.values())):
            return []
        readings = [
            _Reading({("ssid",): key, ("bssid",): key, ("rssi",): _format_cell(rssi)})
            for key, rssi in value.items()
        ]
        return _Record({}, readings, [])

    def _parse_parallel_arrays(self, value: dict[str, Any]) -> list[_Reading]:
        """Return the readings of an object such as {"macs": [A, B], "levels": [-48, -71]}."""
        arrays = {name: member for name, member in value.items() if member and _is_scalar_list(member)}
        addresses = next((array for array in arrays.values() if all(map(_is_mac_address, array))), None)
        if addresses is None:
            return []
        arrays = {name: array for name, array in arrays.items() if len(array) == len(addresses)}
        rssi_names = [name for name, array in arrays.items() if any(map(_is_dbm, array))]
        rssi_name = max(
            rssi_names, key=lambda name: self._get_field(name.removesuffix("s")) == "rssi", default=None
        )
        if rssi_name is None:
            return []
        columns = {
            name.removesuffix("s"): array
            for name, array in arrays.items()
            if array is not addresses and name != rssi_name
        }
        columns |= {"bssid": addresses, "rssi": arrays[rssi_name]}
        return [
            _Reading({(name,): _format_cell(array[index]) for name, array in columns.items()})
            for index in range(len(addresses))
        ]

    def _iter_record_rows(self, record: _Record, inherited: Cells, depth: int) -> Iterator[Cells]:
        context = inherited | {Column(depth, path): cell for path, cell in record.members.items()}
        readings = self._filter_opted_out_readings(record.readings)
        scan_numbers = self._number_scans(readings, context, depth) if readings else []
        for reading, scan_number in zip(readings, scan_numbers, strict=True):
            cells = context | {Column(READING_DEPTH, path): cell for path, cell in reading.members.items()}
            yield cells if scan_number is None else cells | {SCAN_COLUMN: str(scan_number)}
        for key, child in record.children:
            key_cell = {} if key is None else {Column(depth + 1, KEY_PATH): key}
            yield from self._iter_record_rows(child, context | key_cell, depth + 1)

    def _number_scans(self, readings: list[_Reading], context: Cells, depth: int) -> list[int | None]:
        """Number the scans among the sibling `readings` of a record at `depth`, which has `context`.

        They are one scan, unless their ids, times or addresses show several. Readings that have their own
        location get None, and are grouped as the rows of any long sheet are.
        """
        paths = {self._get_field(path[-1]): path for path in readings[0].members}
        if not _SCAN_KEY_FIELDS.isdisjoint(paths) or any(
            "coordinates" in name for path in paths.values() for name in path
        ):
            return [None] * len(readings)
        names, ids, times = (
            [reading.members.get(path or (), "") for reading in readings]
            for path in (paths.get("bssid") or paths.get("ssid"), paths.get("id"), paths.get("measured_at"))
        )
        # If the object that contains the readings has a time, theirs are when each was last received.
        has_scan_time = any(
            column.depth >= depth - 1 and self._get_field(column.path[-1]) == "measured_at"
            for column in context
        )
        keys: list[object]
        if any(ids) and _are_values_shared(ids):
            keys = [*ids]
        elif _are_values_shared(times) and len(set(zip(names, times, strict=True))) > len(set(names)):
            # An access point has readings at several of the shared times, so each time is a scan.
            keys = [*times]
        elif has_scan_time or is_scan_result(path[-1] for path in readings[0].members):
            keys = [None] * len(readings)
        else:
            keys = [*map(self._cluster_times(times).get, times)]
            if min(Counter(keys).values()) == 1 and len(set(names)) == len(names):
                # Isolated times of distinct access points say when each was last received.
                keys = [None] * len(readings)
        indices_by_key: defaultdict[object, list[int]] = defaultdict(list)
        for index, (reading, key) in enumerate(zip(readings, keys, strict=True)):
            indices_by_key[reading.sample_index, key].append(index)
        scan_numbers: list[int | None] = [None] * len(readings)
        for indices in indices_by_key.values():
            # One SSID can belong to several access points of a scan.
            ends_at_duplicate = "bssid" in paths and _has_several_scans([names[index] for index in indices])
            scan_number, scan_names = next(self._scan_numbers), set[str]()
            for index in indices:
                if ends_at_duplicate and names[index] in scan_names:
                    scan_number, scan_names = next(self._scan_numbers), set()
                scan_names.add(names[index])
                scan_numbers[index] = scan_number
        return scan_numbers

    def _cluster_times(self, cells: list[str]) -> dict[str, int]:
        """Map each valid time in `cells` to an index that increases at gaps over `_MAX_READING_GAP_S`."""
        times = sorted(
            (time_s, cell)
            for cell in set(cells)
            if (time_s := try_parse_epoch_seconds(cell, self._date_order)) is not None
        )
        # A reading without a valid time is in the first cluster.
        cluster_by_cell = dict.fromkeys(cells, 0)
        for (previous_s, previous_cell), (time_s, cell) in pairwise(times):
            cluster_by_cell[cell] = cluster_by_cell[previous_cell] + (
                time_s - previous_s > _MAX_READING_GAP_S
            )
        return cluster_by_cell


def _are_values_shared(cells: list[str]) -> bool:
    """Return whether each distinct value occurs twice on average, so that it is not a reading's own."""
    return 2 * len(set(cells)) <= len(cells)


def _has_several_scans(addresses: list[str]) -> bool:
    """Return whether over a quarter of `addresses` are repeats. Fewer, or one, are duplicates in one scan.

    Raises InvalidInput if they are also sorted by address, because their order then delimits no scans.
    """
    counts = Counter(filter(None, addresses))
    if counts.total() - len(counts) <= max(1, counts.total() / 4):
        return False
    if 1 < len(counts) == sum(1 for _ in groupby(addresses)):
        address, reading_count = counts.most_common(1)[0]
        raise InvalidInput(
            f"an array has {reading_count} consecutive readings of '{sanitize_text(address)}' and repeats "
            "many addresses, so it can be one scan or several; put each scan in its own array, or "
            "give each reading a member named scan that numbers its scan"
        )
    return True


def convert_table_to_objects(value: Any) -> Any:
    """Return an object for each row if `value` is a table, as data frames are serialized; else `value`.

    A table is an array of rows below a header, `columns` and `data`, or an object with a member per column.
    """
    if isinstance(value, dict) and value.keys() >= {"columns", "data"} and isinstance(value["data"], list):
        rows = [value["columns"], *value["data"]]
    elif isinstance(value, dict) and len(value) > 1:
        return _transpose_columns(value) or value
    else:
        rows = value
    if not (isinstance(rows, list) and len(rows) > 1 and all(map(_is_scalar_list, rows))):
        return value
    is_header = all(isinstance(name, str) and not _is_dbm(name) for name in rows[0])
    if not is_header or any(len(row) != len(rows[0]) for row in rows):
        return value
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def _transpose_columns(value: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Return the rows if all members are arrays of one length, or objects with the same row numbers."""
    first, *others = columns = list(value.values())
    if isinstance(first, dict) and all(map(str.isdigit, first)):
        if not all(isinstance(column, dict) and column.keys() == first.keys() for column in others):
            return None
        columns = [[column[row_key] for row_key in first] for column in columns]
    if not all(_is_scalar_list(column) and len(column) == len(first) for column in columns):
        return None
    return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]


def iter_object_rows(value: Any, inherited: Cells | None = None, depth: int = 0) -> Iterator[Cells]:
    """Yield a row for each innermost array item of `value`, for JSON in which no reading was identified."""
    if isinstance(value, list) and not _is_scalar_list(value):
        for item in filter(_is_container, value):
            yield from iter_object_rows(item, inherited, depth + 1)
        return
    members = (
        value if isinstance(value, dict) else {f"item {number}": item for number, item in enumerate(value, 1)}
    )
    context = (inherited or {}) | {Column(depth, path): cell for path, cell in _flatten_members(members)}
    arrays = [
        member for member in members.values() if isinstance(member, list) and not _is_scalar_list(member)
    ]
    if arrays:
        yield from iter_object_rows(max(arrays, key=len), context, depth)
    else:
        yield context
