"""Classification of a sheet's columns by name: scan field, access point, ignored or unknown."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from radiomap.domain.errors import InvalidInput
from radiomap.domain.limits import MAX_LABEL_LENGTH
from radiomap.domain.scans.access_point import BEACON_PREFIX, is_opted_out, parse_mac_address
from radiomap.domain.validation import sanitize_text
from radiomap.formats.sheets.translations import TRANSLATED_ALIASES

IGNORE, ACCESS_POINT = "ignore", "access_point"
# A column of a wide sheet with one access point's round-trip-time ranges.
RANGE = "range"
# A column with both coordinates in each cell.
POSITION = "position"
# Translated names rank below the English ones, and their values must confirm them: "data" and "piano" are
# also English words, and "Sala" can be a network's name.
MIN_TRANSLATED_RANK = 200

# Matched ignoring case, spaces and punctuation. If a sheet has two aliases of a field, the earlier one wins.
FIELD_ALIASES = {
    "x": "x posx xpos positionx xposition coordx xcoord xcoordinate locationx easting ecoord",
    "y": "y posy ypos positiony yposition coordy ycoord ycoordinate locationy northing ncoord",
    "latitude": "latitude lat locationlatitude currentlatitude gpslatitude gpslat latitud",
    "longitude": "longitude lon lng long locationlongitude currentlongitude gpslongitude gpslon longitud",
    "building": "building buildingname buildingid bldg locationbuilding",
    "floor": "floor floorname floorid floornumber floorno storey locationfloor level",
    "room": "room roomname roomid roomnumber roomno locationroom location place zone area label",
    "id": "scanid fingerprintid sampleid id",
    "scan": "scan scanno scannumber scanindex sample fingerprint",
    "survey": "survey surveyid surveyname walk batch session",
    "device": "device devicename deviceid phone phoneid handset scanner",
    "measured_at": "measuredat timestamp datetime scantime time ts epoch unixtime when firstseen",
    "date": "date",
    "bssid": "bssid mac macaddress apmac accesspoint ap apid apname wap",
    "ssid": "ssid essid",
    "rssi": "rssi rss signalstrength signallevel signal dbm strength",
    "age_ms": "agems age",
    "frequency": "frequency freq",
    "distance_m": "distancem",
    "steps": "walksteps",
    "origin": "siteorigin",
    "skip_checks": "skipchecks",
}


def _fold_alias(name: str) -> str:
    """Remove the accents, spaces and punctuation of `name`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFD", name.casefold()))


_FIELD_AND_RANK_BY_ALIAS = {
    _fold_alias(name): (field, rank)
    for aliases, first_rank in ((TRANSLATED_ALIASES, MIN_TRANSLATED_RANK), (FIELD_ALIASES, 0))
    for field, names in aliases.items()
    for rank, name in enumerate(names.split(), first_rank)
}
_LOCATION_FIELDS = {"x", "y", "latitude", "longitude", "room"}

_UNIT_SUFFIX_PATTERN = re.compile(
    r"[(\[]([^()\[\]]*)[)\]]$|[ _/](m|cm|mm|ft|px|met(?:er|re)s|deg|dbm|mhz|ghz|ms|s|utc|%|pct|percent)$"
)
_NUMBERED_ACCESS_POINT_PATTERN = re.compile(r"(w?ap|bssid|mac|beacon|router|rssi?)[ _#-]*\d+")
_READING_PREFIX_PATTERN = re.compile(r"^(rssi?|w?ap|bssid|mac|wifi|wlan)[ _:-]+")
_BEACON_PREFIX_PATTERN = re.compile(r"^(bluetooth|ble)[ _:-]+")
# Words for "coordinate" that accompany an axis name in several languages: X-Koordinate, coordenada y.
_COORDINATE_WORD_REGEX = (
    r"(?:[ck]o?[oö]rd[^\W\d]*|pos(?:i[tczs][^\W\d]*)?|axis|achse|axe|eje|wert|value|ref|坐标|座標|좌표)"
)
_AXIS_PATTERN = re.compile(rf"{_COORDINATE_WORD_REGEX}?(?P<axis>[xy]){_COORDINATE_WORD_REGEX}?")
# A name that only matches the axis pattern has lower priority than every alias.
_AXIS_PATTERN_RANK = 100
_RANGE_WORD_PATTERN = re.compile(r"(?<![a-z])(rtt|ftm|range|distance)(?![a-z])")
_RSSI_WORD_PATTERN = re.compile(r"(?<![a-z])rssi?(?![a-z])")
# Names of other measurements and of annotations, whose values can resemble dBm.
_NON_RSSI_NAME_PATTERN = re.compile(
    r"(?<![a-z])(z|alt|altitude|elev|elevation|height|depth|temp|temperature|notes?|comments?|remarks?"
    r"|user(id)?|noise|snr|heading|azimuth|bearing|orientation|angle|yaw|pitch|roll|offset|accuracy"
    r"|(mag|magnetic|acc|accel|gyro)[xyz]?|mean|average|avg|min|max|total|relativeposition|unnamed"
    r"|[ck]o?ord[a-z]*|lat|lon|lng|latitude|longitude|easting|northing)(?![a-z])"
)


class ColumnSpec(NamedTuple):
    """The classification of one column name.

    `field` is a key of `FIELD_ALIASES`, `ACCESS_POINT`, `RANGE`, `POSITION`, `IGNORE`, or None
    if inconclusive.
    `stem` is the normalized name without its `unit`. Among columns of one field the lowest `rank` wins,
    and a user override has rank -1.
    """

    field: str | None
    stem: str = ""
    unit: str = ""
    rank: int = 0


def _normalize_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _remove_words(pattern: re.Pattern[str], stem: str) -> str:
    name = pattern.sub("", stem).strip(" _:-")
    return parse_mac_address(name) or name


def remove_rssi_word(stem: str) -> str:
    """Return the access point in a name such as "ap1 rss", spelled as the stem of its `RANGE` column."""
    return _remove_words(_RSSI_WORD_PATTERN, stem)


def _classify_name(name: str) -> ColumnSpec:
    match = _UNIT_SUFFIX_PATTERN.search(name)
    stem, unit = (
        (name[: match.start()].strip(), (match[1] or match[2] or "").strip()) if match else (name, "")
    )
    # Without a unit, a range could be in millimeters as well as in meters.
    if unit in ("m", "cm", "mm", "ft") and _RANGE_WORD_PATTERN.search(stem):
        access_point = _remove_words(_RANGE_WORD_PATTERN, stem)
        return ColumnSpec(RANGE if access_point else "distance_m", access_point, unit)
    if field_and_rank := _FIELD_AND_RANK_BY_ALIAS.get(_fold_alias(stem)):
        return ColumnSpec(field_and_rank[0], stem, unit, field_and_rank[1])
    if axis := _AXIS_PATTERN.fullmatch(re.sub(r"[\W_]", "", stem)):
        return ColumnSpec(axis["axis"], stem, unit, _AXIS_PATTERN_RANK)
    if _BEACON_PREFIX_PATTERN.match(stem) and (
        beacon := parse_mac_address(_BEACON_PREFIX_PATTERN.sub("", stem))
    ):
        return ColumnSpec(ACCESS_POINT, BEACON_PREFIX + beacon, unit)
    if (
        mac := parse_mac_address(stem)
        or parse_mac_address(_READING_PREFIX_PATTERN.sub("", stem))
        or parse_mac_address(unit)
    ):
        return ColumnSpec(ACCESS_POINT, mac, unit)
    # Brackets that contain no RSSI unit are part of the access point's name, as in "Lobby (east)".
    full_name = stem if unit in ("dbm", "db") else name
    if _NUMBERED_ACCESS_POINT_PATTERN.fullmatch(stem):
        return ColumnSpec(ACCESS_POINT, full_name, unit)
    is_other_quantity = unit in ("m", "cm", "mm", "ft", "deg", "°", "°c", "°f", "c", "s", "ms")
    if not name or is_other_quantity or _NON_RSSI_NAME_PATTERN.search(stem) or is_opted_out(stem):
        return ColumnSpec(IGNORE, full_name, unit)
    return ColumnSpec(None, full_name, unit)


def is_reading_name(spec: ColumnSpec) -> bool:
    """Return whether the name suggests RSSI, as "RSSI kitchen" does. The values must still confirm it."""
    return spec.field == ACCESS_POINT or _READING_PREFIX_PATTERN.match(spec.stem) is not None


def _parse_field_name(text: str) -> str:
    name, fields = text.strip().lower(), [*FIELD_ALIASES, POSITION, ACCESS_POINT, IGNORE]
    if name in fields:
        return name
    if name in _FIELD_AND_RANK_BY_ALIAS:
        return _FIELD_AND_RANK_BY_ALIAS[name][0]
    raise InvalidInput(f"column: '{sanitize_text(name)}' is not one of {', '.join(fields)}")


class ColumnClassifier:
    """Classifies column names by the built-in aliases, unless `overrides` maps the name to a field."""

    def __init__(self, overrides: Mapping[str, str]) -> None:
        self._overrides = {
            _normalize_name(name): _parse_field_name(field) for name, field in overrides.items()
        }

    def classify_column(self, name: str) -> ColumnSpec:
        """Classify `name`. A name longer than `MAX_LABEL_LENGTH` is ignored."""
        if len(name) > MAX_LABEL_LENGTH:
            return ColumnSpec(IGNORE)
        normalized_name = _normalize_name(name)
        spec = _classify_name(normalized_name)
        if normalized_name in self._overrides:
            return spec._replace(field=self._overrides[normalized_name], rank=-1)
        return spec

    def find_unmatched_overrides(self, header: Sequence[str]) -> list[str]:
        """Return the normalized override names that are absent from `header`, sorted."""
        return sorted(self._overrides.keys() - set(map(_normalize_name, header)))

    def score_header(self, row: Sequence[str]) -> tuple[int, ...]:
        """Return a sort key for header candidates: (has a location field, field count, text cell count)."""
        text_cells = [
            cell
            for cell in set(row)
            if any(map(str.isalpha, cell)) or _normalize_name(cell) in self._overrides
        ]
        fields = {self.classify_column(cell).field for cell in text_cells} - {None, IGNORE}
        return len(text_cells) > 1 and not fields.isdisjoint(_LOCATION_FIELDS), len(fields), len(text_cells)

    def has_reading_columns(self, header: Sequence[str]) -> bool:
        """Return whether a name in `header` identifies an RSSI or access point column."""
        return any(self.classify_column(name).field in ("rssi", ACCESS_POINT) for name in header)

    def has_bssid_column(self, header: Sequence[str]) -> bool:
        specs = map(self.classify_column, header)
        return any(spec.field == "bssid" or "bssid" in spec.stem for spec in specs)

    def may_have_reading_columns(self, header: Sequence[str]) -> bool:
        """Return whether `header` has an unclassified column, which can be an access point.

        False if it also has a BSSID column: that sheet lists access points and their locations.
        """
        fields = {self.classify_column(name).field for name in header}
        return None in fields and "bssid" not in fields
