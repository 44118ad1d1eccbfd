"""Mapping of a sheet's columns to scan fields, from its header or, in headerless sheets, by position."""

import dataclasses
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass

from radiomap.domain.errors import InvalidInput
from radiomap.domain.scans.access_point import normalize_access_point_name
from radiomap.domain.sites.location import Location
from radiomap.domain.validation import sanitize_text
from radiomap.formats.options import METERS_PER_UNIT, ReadOptions
from radiomap.formats.raw_scan import COORDINATE_FIELDS, format_unsigned_hint
from radiomap.formats.sheets.cells import MAX_TYPICAL_RSSI_DBM, try_parse_number
from radiomap.formats.sheets.column_names import (
    ACCESS_POINT,
    FIELD_ALIASES,
    POSITION,
    RANGE,
    ColumnClassifier,
    ColumnSpec,
    remove_rssi_word,
)
from radiomap.formats.sheets.column_values import find_position_column, reject_unconfirmed_names
from radiomap.formats.sheets.table import Table

JOIN_FILES_HINT = "the two files must be joined first, on their common column, into one sheet"


class MissingHeaderError(InvalidInput):
    """Raised for a sheet whose best header candidate is a data row."""


def is_data_row(row: Sequence[str]) -> bool:
    """Return whether the header candidate `row` is data: it has an RSSI value, or only numbers."""
    values = [try_parse_number(cell) for cell in row if cell.strip()]
    return bool(values) and (
        None not in values or any((value or 0) <= MAX_TYPICAL_RSSI_DBM for value in values)
    )


def _is_index_header(row: Sequence[str]) -> bool:
    """Return whether `row` counts up from 0 or 1, as in the header of a data frame with unnamed columns."""
    names = [cell.strip() for cell in row if cell.strip()]
    return len(names) > 2 and any(
        names == [str(start + index) for index in range(len(names))] for start in (0, 1)
    )


_LENGTH_SCALES = (
    METERS_PER_UNIT
    | dict.fromkeys(("", "metre", "metres", "meter", "meters"), 1.0)
    | {"feet": METERS_PER_UNIT["ft"]}
)
# Per field, the factor from each unit that a header can declare to meters, milliseconds or MHz.
_UNIT_SCALES = {
    "x": _LENGTH_SCALES,
    "y": _LENGTH_SCALES,
    "distance_m": _LENGTH_SCALES,
    "age_ms": {"": 1.0, "ms": 1.0, "s": 1000.0},
    "frequency": {"": 1.0, "mhz": 1.0, "ghz": 1000.0, "khz": 0.001, "hz": 1e-6},
}
_DEFAULT_UNITS = {"age_ms": "ms", "frequency": "mhz"}
_READING_FIELDS = ("bssid", "ssid", "rssi", "age_ms", "frequency", "distance_m")
_NUMBERED_BSSID_PATTERN = re.compile(r"(bssid|mac)[ _#-]*(\d+)")
_NUMBERED_RSSI_PATTERN = re.compile(r"(?:rssi?|signal|level|strength)[ _#-]*(\d+)")
_SUPPORTED_FORMATS_HINT = (
    "A sheet must have one column per access point, as in x,y,ap1,ap2, "
    "or one row per reading, as in scan,x,y,bssid,rssi"
)


@dataclass
class SheetHeader:
    """The interpreted header row. Column indices are 0-based, and `row_number` is 1-based.

    `field_columns` maps a field to its column. `access_point_columns` maps a column of a wide sheet to its
    normalized access point name, and is filled by `set_access_points`.
    """

    row_number: int
    column_names: list[str]
    column_specs: list[ColumnSpec]
    field_columns: dict[str, int]
    access_point_columns: dict[int, str]
    options: ReadOptions
    # Maps an access point's column to the column of its ranges.
    range_columns: dict[int, int] = dataclasses.field(default_factory=dict)

    @property
    def is_long_format(self) -> bool:
        """Whether the sheet has one row per reading."""
        return "bssid" in self.field_columns and "rssi" in self.field_columns

    @property
    def lists_first_sightings(self) -> bool:
        """Whether the time is that of a network's discovery, so that the rows are not complete scans."""
        return any(re.sub(r"[\W_]", "", spec.stem) == "firstseen" for spec in self.column_specs)

    def make_cell_error(self, row_number: int, column: int, cause: object) -> InvalidInput:
        """Return an error for `cause` that names the row, and the column by name or else by number."""
        name = f"'{sanitize_text(self.column_names[column])}'" if self.column_names[column] else column + 1
        return InvalidInput(f"row {row_number}, column {name}: {cause}")

    @property
    def is_export(self) -> bool:
        """Whether radiomap wrote the sheet, so that each name in it is one that a site has stored."""
        return self.field_columns.keys() >= {"scan", "id", "steps"}

    def get_column_indices(self, *fields: str) -> list[int]:
        """Return the columns of those `fields` that the sheet has, in argument order."""
        return [self.field_columns[field] for field in fields if field in self.field_columns]

    def is_user_mapped(self, field: str) -> bool:
        """Return whether `options.columns` selected the column of `field`."""
        return self.column_specs[self.field_columns[field]].rank < 0

    def get_unit(self, field: str) -> str:
        """Return the unit of `field`: from `options.unit`, else from the header, else the default."""
        unit_override = self.options.unit if field in ("x", "y") else None
        header_unit = self.column_specs[self.field_columns[field]].unit
        return str(unit_override or header_unit or _DEFAULT_UNITS.get(field, ""))

    def format_column_hint(self, field: str, column_name: str = "HEADER") -> str:
        """Format the option that maps `column_name` to `field`, for an error message."""
        return self.options.format_column_options({column_name: field})

    def format_column_names(self) -> str:
        """List the column names for an error message, with access point columns reduced to a count."""
        names = [
            name
            for name, spec in zip(self.column_names, self.column_specs, strict=True)
            if spec.field != ACCESS_POINT
        ]
        quoted = [f"'{sanitize_text(name)}'" for name in names if name]
        if len(quoted) > 16:
            quoted[8:-8] = ["…"]
        if access_point_count := len(self.column_names) - len(names):
            quoted.append(f"{access_point_count:,} access point{'s' * (access_point_count > 1)}")
        return ", ".join(quoted) or "no columns"

    def get_scale_factor(self, field: str) -> float:
        """Return the factor from the header's unit of `field` to meters, milliseconds or MHz.

        It is 1 for x and y if `options.unit` is set, because `validate_scan_coordinates` converts those.
        """
        if field in ("x", "y") and self.options.unit:
            return 1.0
        return _UNIT_SCALES.get(field, {}).get(self.column_specs[self.field_columns[field]].unit, 1.0)

    def get_meters_per_unit(self, column: int) -> float:
        """Return the factor from the length unit in the header of `column` to meters."""
        return _LENGTH_SCALES.get(self.column_specs[column].unit, 1.0)

    def set_access_points(self, columns: list[int]) -> None:
        """Register `columns` as access points.

        Raises InvalidInput if `columns` is empty, or for a percentage unit or an invalid or duplicate name.
        """
        seen_names: set[str] = set()
        range_columns = {
            spec.stem: column for column, spec in enumerate(self.column_specs) if spec.field == RANGE
        }
        for column in sorted(columns):
            self.reject_percentages(column)
            stem = self.column_specs[column].stem
            if remove_rssi_word(stem) in range_columns:
                stem = remove_rssi_word(stem)
                self.range_columns[column] = range_columns[stem]
            try:
                name = normalize_access_point_name(stem)
            except ValueError as error:
                raise self.make_cell_error(self.row_number, column, error) from None
            if name in seen_names:
                raise self.make_cell_error(
                    self.row_number,
                    column,
                    f"an earlier column has the same access point '{sanitize_text(name)}'; "
                    "rename or remove one",
                )
            seen_names.add(name)
            self.access_point_columns[column] = name
        if not columns:
            raise InvalidInput(
                f"row {self.row_number}: no column contains RSSI in dBm, such as -67 "
                f"(percentages are not supported), among {self.format_column_names()}; "
                f"{format_unsigned_hint(self.options)}. {_SUPPORTED_FORMATS_HINT}; "
                f"if the RSSI column has another name, set {self.format_column_hint('rssi')}"
            )

    def reject_percentages(self, column: int) -> None:
        """Raise InvalidInput if the header of `column` declares a percentage unit."""
        if self.column_specs[column].unit in ("%", "pct", "percent"):
            raise self.make_cell_error(
                self.row_number, column, "RSSI must be in dBm, such as -67, not in percentages"
            )


def read_header(table: Table, options: ReadOptions) -> SheetHeader:
    """Map the columns of `table` to fields, by their names and `options.columns`.

    Raises InvalidInput if the header is missing, has no location, or is neither wide nor long.
    """
    header = _classify_columns(table, options)
    if table.has_header:
        header.column_specs = reject_unconfirmed_names(
            table, header.column_specs, is_unsigned=options.unsigned
        )
    _assign_fields(header)
    _assign_position_column(table, header)
    _require_location(header)
    _reject_numbered_groups(header)
    _resolve_sheet_format(header)
    _check_units(header)
    return header


def read_location_header(table: Table, options: ReadOptions) -> SheetHeader:
    """Like `read_header`, for a sheet without readings. Only location columns are mapped to fields."""
    header = _classify_columns(table, options)
    _assign_fields(header, Location._fields)
    _require_location(header)
    _check_units(header)
    return header


def _classify_columns(table: Table, options: ReadOptions) -> SheetHeader:
    names, classifier = [name.strip() for name in table.column_names], ColumnClassifier(options.columns)
    header = SheetHeader(
        table.header_row_number or 1, names, list(map(classifier.classify_column, names)), {}, {}, options
    )
    if not table.has_header:
        _assign_access_point_names(header)
    elif is_data_row(names) and not _is_index_header(names):
        raise MissingHeaderError(f"row {table.header_row_number}: the sheet has no header")
    if unmatched_names := classifier.find_unmatched_overrides(names):
        raise InvalidInput(
            f"column: '{sanitize_text(unmatched_names[0])}' is not in the header; "
            f"row {header.row_number} has {header.format_column_names()}"
        )
    return header


def _require_location(header: SheetHeader) -> None:
    options = header.options
    if (
        not header.get_column_indices("x", "y", "latitude", "longitude", "room")
        and not options.has_default_location
    ):
        raise InvalidInput(
            f"row {header.row_number}: no location column (x and y, latitude and longitude, or room) "
            f"among {header.format_column_names()}; if it has another name, map it, as in "
            f"{header.format_column_hint('room')}; "
            f"if all rows have the same location, set it, as in {options.format_option('room', 'hall')}; "
            f"if the locations are in another file, {JOIN_FILES_HINT}"
        )


def _assign_position_column(table: Table, header: SheetHeader) -> None:
    """Map both coordinate fields, and `POSITION`, to a column that has both coordinates in each cell."""
    specs, fields = header.column_specs, header.field_columns
    column = next((column for column, spec in enumerate(specs) if spec.field == POSITION), None)
    if column is None and table.has_header and not header.get_column_indices(*COORDINATE_FIELDS):
        has_location = "room" in fields or header.options.has_default_location
        column = find_position_column(table, specs, requires_position_name=has_location)
    if column is None:
        return
    name = header.column_names[column].lower()
    axes = ["x", "y"]
    if "lat" in name and (longitude := re.search("lo?ng|lon", name)):
        axes = ["latitude", "longitude"][:: 1 if name.index("lat") < longitude.start() else -1]
    # The brackets of "Position (x, y)" contain no unit.
    unit = specs[column].unit if specs[column].unit in (*_LENGTH_SCALES, "px") else ""
    specs[column] = specs[column]._replace(field=POSITION, unit=unit)
    header.field_columns = {
        field: index for field, index in fields.items() if index != column and field not in COORDINATE_FIELDS
    } | dict.fromkeys((*axes, POSITION), column)


def _assign_access_point_names(header: SheetHeader) -> None:
    """Name the unmapped columns of a headerless sheet ap1, ap2 and so on."""
    unmapped_columns = [
        column for column, spec in enumerate(header.column_specs) if spec.field in (None, ACCESS_POINT)
    ]
    for number, column in enumerate(unmapped_columns, 1):
        header.column_specs[column] = header.column_specs[column]._replace(stem=f"ap{number}")


def _reject_numbered_groups(header: SheetHeader) -> None:
    """Reject MAC1, Signal1, MAC2, Signal2: each column is an index in a list, not one access point."""
    stems = [spec.stem if spec.rank >= 0 else "" for spec in header.column_specs]
    rssi_group_numbers = {match[1] for match in map(_NUMBERED_RSSI_PATTERN.fullmatch, stems) if match}
    for column, match in enumerate(map(_NUMBERED_BSSID_PATTERN.fullmatch, stems)):
        if match and match[2] in rssi_group_numbers:
            raise header.make_cell_error(
                header.row_number,
                column,
                f"numbered column groups are not supported. {_SUPPORTED_FORMATS_HINT}",
            )


def _assign_fields(header: SheetHeader, fields: Container[str] = FIELD_ALIASES) -> None:
    for column, spec in sorted(enumerate(header.column_specs), key=lambda item: item[1].rank):
        if spec.field is None or spec.field not in fields:
            continue
        first_column = header.field_columns.setdefault(spec.field, column)
        if first_column != column and header.column_specs[first_column].rank == spec.rank:
            cause = (
                f"columns {first_column + 1} and {column + 1} both map to {spec.field}; rename or ignore one"
            )
            raise header.make_cell_error(header.row_number, column, cause)
    header.field_columns = dict(sorted(header.field_columns.items(), key=lambda item: item[1]))


def _resolve_sheet_format(header: SheetHeader) -> None:
    """Decide between long and wide format, and remove the per-reading fields from a wide header."""
    fields = header.field_columns
    has_access_points = any(spec.field == ACCESS_POINT for spec in header.column_specs)
    if "ssid" in fields and "rssi" in fields and not has_access_points:
        # Without a BSSID column, the SSID identifies the access point.
        fields.setdefault("bssid", fields["ssid"])
    if "bssid" in fields and "rssi" not in fields:
        _map_level_to_rssi(header)
    if header.is_long_format:
        header.reject_percentages(fields["rssi"])
        return
    for present_field, missing_field in (("bssid", "rssi"), ("rssi", "bssid")):
        if present_field in fields and not has_access_points:
            hint = header.format_column_hint(missing_field)
            cause = f"requires a matching {missing_field} column; map one with {hint}"
            raise header.make_cell_error(header.row_number, fields[present_field], cause)
    for field in _READING_FIELDS:
        fields.pop(field, None)


def _map_level_to_rssi(header: SheetHeader) -> None:
    """Android names its RSSI field "level", which is otherwise an alias of floor."""
    for column, spec in enumerate(header.column_specs):
        if spec.stem == "level" and spec.rank >= 0:
            header.field_columns["rssi"] = column
            if header.field_columns.get("floor") == column:
                del header.field_columns["floor"]


def _check_units(header: SheetHeader) -> None:
    for field, column in header.field_columns.items():
        unit = header.column_specs[column].unit
        is_overridden = header.is_user_mapped(field) or (field in ("x", "y") and header.options.unit)
        if field in _UNIT_SCALES and unit not in _UNIT_SCALES[field] and not is_overridden:
            supported_units = ", ".join(filter(None, _UNIT_SCALES[field]))
            cause = f"the unit '{sanitize_text(unit)}' is not one of {supported_units}"
            if field in ("x", "y"):
                cause += f"; set the meters per unit, as in {header.options.format_option('unit', 0.05)}"
            raise header.make_cell_error(header.row_number, column, cause)
