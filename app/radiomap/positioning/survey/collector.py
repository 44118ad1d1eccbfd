"""Collect scans into a `Survey`. Scans are merged in or removed, so a rebuild reads and sorts only those."""

import math
import zlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress, count
from typing import Any, NamedTuple

import numpy as np

from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.signals import Signals
from radiomap.domain.scans.step import compute_step_offset, estimate_duration_s, has_erratic_headings
from radiomap.domain.sites.location import Origin
from radiomap.positioning.compiled import BoolArray, IntArray
from radiomap.positioning.survey.readings import (
    IGNORED_READING,
    MAX_READING_AGE_MS,
    UNKNOWN_ACCESS_POINT,
    Readings,
    classify_bands,
    mark_stale_readings,
)
from radiomap.positioning.survey.table import (
    PER_SCAN_FIELDS,
    AccessPointUsage,
    LocationLabels,
    PositionSource,
    ReadingLogWriter,
    Survey,
    record_access_point_usage,
    summarize_scans,
)

# Maps an access point's name to the name that it is an alias of, or to None to exclude it.
AccessPointRules = Mapping[str, str | None]

# The log has 16 bits for a frequency. Higher frequencies are in the same band as this one.
_MAX_FREQUENCY_MHZ = 65_535


class _PendingScans:
    """The scans since the last build. Labels and tags (walk and device names) are indexed by arrival."""

    def __init__(self, names: defaultdict[str, int]) -> None:
        self.names = names
        self.labels: defaultdict[LocationLabels, int] = defaultdict(count().__next__)
        self.tags: defaultdict[str, int] = defaultdict(count().__next__)
        self.row_offsets, self.access_point_indices, self.rssi = array("q", [0]), array("i"), array("f")
        self.is_fresh = bytearray()
        # Parallel to `rssi`, up to the last scan that has frequencies.
        self.frequencies_mhz = array("H")
        # Only the readings that have a range: their indices in the arrays above, and the ranges.
        self.range_entries, self.distances_m = array("q"), array("f")
        # For each scan: label, walk, device, x, y, timestamp, row id, source, sample weight, and the
        # x, y, count and duration of its steps, and whether those are erratic.
        self.attributes = array("d")

    def append_scan(
        self,
        scan: SurveyScan,
        position: tuple[float, float],
        row: int,
        source: PositionSource,
        sample_weight: float,
        rotation_deg: float,
    ) -> None:
        location, signals = scan.location, scan.signals
        for entry, distance_m in enumerate(signals.distances_m or (), len(self.rssi)):
            if distance_m is not None:
                self.range_entries.append(entry)
                self.distances_m.append(distance_m)
        displacement = (
            sum(compute_step_offset(step, rotation_deg) for step in scan.steps) if scan.steps else 0j
        )
        if signals.frequencies:
            self.frequencies_mhz.frombytes(bytes(2 * (len(self.rssi) - len(self.frequencies_mhz))))
            self.frequencies_mhz.extend(map(_encode_frequency, signals.frequencies))
        # `fromlist` resizes the array once, and `extend` once per item.
        self.access_point_indices.fromlist([self.names[name] for name in signals.access_points])
        self.rssi.fromlist(list(signals.rssi))
        self.is_fresh.extend(_mask_fresh_readings(signals) if signals.ages_ms else b"\1" * len(signals.rssi))
        self.row_offsets.append(len(self.rssi))
        label_index = self.labels[LocationLabels(location.building, location.floor, location.room)]
        walk_index, device_index = self.tags[scan.survey or ""], self.tags[scan.device or ""]
        self.attributes.fromlist(
            [
                label_index,
                walk_index,
                device_index,
                *position,
                scan.measured_at or 0,
                row,
                source,
                sample_weight,
                displacement.real,
                displacement.imag,
                -1 if scan.steps is None else len(scan.steps),
                estimate_duration_s(scan.steps) if scan.steps else 0,
                scan.steps is not None and has_erratic_headings(scan.steps),
            ]
        )

    def to_survey(self, writer: ReadingLogWriter, range_writer: ReadingLogWriter) -> Survey:
        """Append the readings and ranges to their logs, and return the scans as an unsorted `Survey`.

        Its access points are in order of arrival, as in the log.
        """
        names, log_to_survey_indices = list(self.names), np.arange(len(self.names), dtype=np.int32)
        attributes = np.asarray(self.attributes).reshape(-1, 14).T
        label_indices, walk_indices, device_indices, x, y, timestamps, row_ids, source = attributes[:8]
        sample_weights, displacement_x, displacement_y, step_counts, durations_s, is_erratic = attributes[8:]
        log_indices = np.arange(writer.scan_count, writer.scan_count + len(x), dtype=np.int32)
        readings = Readings(*map(np.asarray, (self.row_offsets, self.access_point_indices, self.rssi)))
        log = writer.append(readings, np.frombuffer(self.is_fresh, bool), self.frequencies_mhz)
        entries = np.asarray(self.range_entries)
        ranges = Readings(
            np.searchsorted(entries, readings.row_offsets),
            readings.access_point_indices[entries],
            np.asarray(self.distances_m),
        )
        range_log = range_writer.append(ranges, np.frombuffer(self.is_fresh, bool)[entries])
        summaries = summarize_scans(log, log_indices, log_to_survey_indices, hash_access_point_names(names))
        return Survey(
            access_points=names,
            access_point_index_by_name={},
            access_point_bands=np.zeros(0, np.uint8),
            labels=list(self.labels),
            reading_log=log,
            log_to_survey_indices=log_to_survey_indices,
            label_indices=label_indices.astype(np.int32),
            x=x.copy(),
            y=y.copy(),
            walk_indices=walk_indices.astype(np.int32),
            device_indices=device_indices.astype(np.int32),
            timestamps=timestamps.copy(),
            row_ids=row_ids.astype(np.int64),
            log_indices=log_indices,
            reading_counts=summaries.reading_counts,
            max_rssi=summaries.max_rssi,
            content_hashes=summaries.content_hashes,
            is_duplicate=np.zeros(len(x), bool),
            source=source.astype(np.uint8),
            sample_weights=sample_weights.copy(),
            displacements=(displacement_x + 1j * displacement_y).astype(np.complex64),
            step_counts=step_counts.astype(np.int32),
            has_erratic_steps=is_erratic.astype(bool),
            step_durations_s=durations_s.astype(np.float32),
            range_log=range_log,
        )


class SurveyCollector:
    """Accumulates scans. Without an `origin`, the first scan in degrees defines it."""

    def __init__(self, origin: Origin | None = None) -> None:
        self.origin = origin
        self._has_geographic_coordinates = False
        # Indexed like the log's scans: whether the position was given in degrees.
        self._is_geographic = bytearray()
        self._names: defaultdict[str, int] = defaultdict(count().__next__)
        self._pending, self._writers = _PendingScans(self._names), (ReadingLogWriter(), ReadingLogWriter())
        self._sorted_survey = _PendingScans(self._names).to_survey(*self._writers)
        self._usage = _make_empty_usage(0)

    @property
    def removed_scan_count(self) -> int:
        """The number of removed scans, whose readings still occupy memory in the log."""
        return self._writers[0].scan_count - len(self._sorted_survey)

    def add_scan(
        self,
        scan: SurveyScan,
        row_id: int = 0,
        *,
        source: PositionSource = PositionSource.MEASURED,
        sample_weight: float = 1.0,
    ) -> None:
        """Add `scan` under the identifier `row_id`, unless it has no readings.

        `sample_weight` is its weight in the radio map, relative to 1 for an ordinary survey scan.
        """
        if not 0 < sample_weight < math.inf:
            raise ValueError(f"sample_weight must be positive and finite, got {sample_weight}")
        location, signals = scan.location, scan.signals
        is_geographic = False
        if location.x is None and location.latitude is not None and location.longitude is not None:
            self._has_geographic_coordinates = is_geographic = True
            self.origin = self.origin or scan.origin or Origin(location.latitude, location.longitude)
        if signals.rssi:
            position = location.to_meters(self.origin) or (math.nan, math.nan)
            source = source if location.is_known else PositionSource.ESTIMATED
            rotation_deg = self.origin.rotation_deg if self.origin else 0.0
            self._pending.append_scan(scan, position, row_id, source, sample_weight, rotation_deg)
            self._is_geographic.append(is_geographic)

    def add_scans(self, scans: Iterable[SurveyScan]) -> SurveyCollector:
        """Add measured `scans` with their positions in the iterable as row ids, and return this collector."""
        for row, scan in enumerate(scans):
            self.add_scan(scan, row)
        return self

    def remove_scans(self, row_ids: Sequence[int]) -> None:
        """Remove the scans with `row_ids`, which leaves the same survey as if they had never been added."""
        self._merge_pending_scans()
        old = self._sorted_survey
        is_removed = np.isin(old.row_ids, row_ids)
        if not is_removed.any():
            return
        survey = old.select_scans(np.flatnonzero(~is_removed))
        affected = np.flatnonzero(np.isin(survey.label_indices, old.label_indices[is_removed]))
        survey.is_duplicate[affected] = _mask_duplicates(
            {name: getattr(survey, name)[affected] for name in PER_SCAN_FIELDS}
        )
        labels, (label_indices,) = _drop_unused_items(survey.labels, survey.label_indices)
        tags, (walk_indices, device_indices) = _drop_unused_items(
            survey.tags, survey.walk_indices, survey.device_indices
        )
        self._has_geographic_coordinates = bool(np.array(self._is_geographic)[survey.log_indices].any())
        self._usage = _make_empty_usage(len(self._names))
        record_access_point_usage(survey.reading_log, survey.log_indices, survey.row_ids, self._usage)
        self._sorted_survey = replace(
            self._index_access_points(survey),
            labels=labels,
            label_indices=label_indices,
            tags=tags,
            walk_indices=walk_indices,
            device_indices=device_indices,
        )

    def build_survey(self, rules: AccessPointRules | None = None) -> Survey:
        """Return all scans added and not removed, with the aliases and exclusions in `rules` applied."""
        self._merge_pending_scans()
        survey = _apply_access_point_rules(self._sorted_survey, rules) if rules else self._sorted_survey
        names = survey.access_points
        frequencies = dict(zip(self._names, self._usage.frequencies_mhz.tolist(), strict=True))
        return replace(
            survey,
            access_point_bands=classify_bands(names, [frequencies.get(name, 0) for name in names]),
            has_geographic_coordinates=self._has_geographic_coordinates,
        )

    def _merge_pending_scans(self) -> None:
        if not self._pending.attributes:
            return
        new = replace(self._pending.to_survey(*self._writers), tags=list(self._pending.tags))
        self._pending = _PendingScans(self._names)
        added_usage = _make_empty_usage(len(self._names) - len(self._usage.is_used))
        self._usage = AccessPointUsage._make(map(np.concatenate, zip(self._usage, added_usage, strict=True)))
        record_access_point_usage(new.reading_log, new.log_indices, new.row_ids, self._usage)
        self._sorted_survey = self._index_access_points(_merge_surveys(self._sorted_survey, new))

    def _index_access_points(self, survey: Survey) -> Survey:
        """Return `survey` with the access points that are in use, sorted by name."""
        names = sorted(compress(self._names, self._usage.is_used.tolist()))
        index_by_name = {name: index for index, name in enumerate(names)}
        indices = [index_by_name.get(name, UNKNOWN_ACCESS_POINT) for name in self._names]
        return replace(
            survey,
            access_points=names,
            access_point_index_by_name=index_by_name,
            log_to_survey_indices=np.array(indices, np.int32),
        )


# Cached because a lookup is faster than the conversion, and there are few distinct frequencies.
@lru_cache(1024)
def _encode_frequency(frequency_mhz: float | None) -> int:
    return min(max(int(frequency_mhz), 1), _MAX_FREQUENCY_MHZ) if frequency_mhz else 0


def _make_empty_usage(access_point_count: int) -> AccessPointUsage:
    return AccessPointUsage._make(
        np.zeros(access_point_count, dtype) for dtype in (bool, np.uint16, np.int64)
    )


def _drop_unused_items[T](items: Sequence[T], *index_arrays: IntArray) -> tuple[list[T], list[IntArray]]:
    """Return the `items` that `index_arrays` refer to, and those arrays as indices into the new list."""
    is_used = np.zeros(len(items), bool)
    for indices in index_arrays:
        is_used[indices] = True
    index_map = np.cumsum(is_used, dtype=np.int32) - 1
    return list(compress(items, is_used)), [index_map[indices] for indices in index_arrays]


class _SortedUnion(NamedTuple):
    """The sorted union of two lists, and the index in it of each old and each new item."""

    items: list[Any]
    old_indices: IntArray
    new_indices: IntArray

    def map_indices(self, old: IntArray, new: IntArray) -> IntArray:
        """Convert indices into the old and the new list to indices into `items`, and concatenate them."""
        return np.concatenate([self.old_indices[old], self.new_indices[new]])


def _build_sorted_union(
    old: Sequence[Any], new: Sequence[Any], key: Callable[[Any], Any] | None = None
) -> _SortedUnion:
    items = sorted(dict.fromkeys([*old, *new]), key=key or str)
    index_by_item = {item: index for index, item in enumerate(items)}
    return _SortedUnion(
        items, *(np.array([index_by_item[item] for item in part], np.int32) for part in (old, new))
    )


def _get_label_sort_key(labels: LocationLabels) -> list[str]:
    return [label or "" for label in labels]


def add_floor_labels(survey: Survey) -> Survey:
    """Return `survey` with a label without a room for each of its floors."""
    floor_labels = [labels._replace(room=None) for labels in survey.labels]
    labels = _build_sorted_union(survey.labels, floor_labels, _get_label_sort_key)
    return replace(survey, labels=labels.items, label_indices=labels.old_indices[survey.label_indices])


def _merge_surveys(old: Survey, new: Survey) -> Survey:
    """Merge the unsorted `new` into the sorted `old`. Only the labels that `new` has are sorted again."""
    labels = _build_sorted_union(old.labels, new.labels, _get_label_sort_key)
    tags = _build_sorted_union(old.tags, new.tags)
    scans: dict[str, Any] = {
        name: np.concatenate([getattr(old, name), getattr(new, name)]) for name in PER_SCAN_FIELDS
    }
    scans["label_indices"] = labels.map_indices(old.label_indices, new.label_indices)
    scans["walk_indices"] = tags.map_indices(old.walk_indices, new.walk_indices)
    scans["device_indices"] = tags.map_indices(old.device_indices, new.device_indices)

    order = np.argsort(scans["label_indices"], kind="stable")
    is_affected = np.isin(scans["label_indices"][order], labels.new_indices)
    affected = order[is_affected]
    affected_scans = {name: values[affected] for name, values in scans.items()}
    scans["is_duplicate"][affected] = _mask_duplicates(affected_scans)
    sort_keys = (
        "row_ids",
        "device_indices",
        "walk_indices",
        "content_hashes",
        "timestamps",
        "source",
        "y",
        "x",
        "label_indices",
    )
    order[is_affected] = affected[np.lexsort([affected_scans[name] for name in sort_keys])]
    sorted_scans = {name: scans.pop(name)[order] for name in PER_SCAN_FIELDS}
    return replace(new, labels=labels.items, tags=tags.items, **sorted_scans)


def _mask_duplicates(scans: Mapping[str, Any]) -> BoolArray:
    """Mark all but one of each group of equal scans: the one of largest weight, then of lowest row id."""
    position = (np.nan_to_num(scans[axis], nan=np.inf) for axis in "xy")
    keys = (*position, scans["label_indices"], scans["source"], scans["content_hashes"])
    order = np.lexsort((scans["row_ids"], -scans["sample_weights"], *keys))
    is_duplicate = np.zeros(len(order), bool)
    is_duplicate[order[1:]] = np.all([values[order[1:]] == values[order[:-1]] for values in keys], axis=0)
    return is_duplicate


def _apply_access_point_rules(survey: Survey, rules: AccessPointRules) -> Survey:
    """Merge aliased access points, and drop excluded ones and any scan left without fresh readings."""
    canonical_names = {name: name for name in survey.access_points} | dict(rules)
    names = sorted({canonical_names[name] or "" for name in survey.access_points} - {""})
    index_by_name = {name: index for index, name in enumerate(names)}
    index_by_name |= {
        name: index_by_name[canonical_name]
        for name, canonical_name in canonical_names.items()
        if canonical_name in index_by_name
    }
    indices = [index_by_name.get(name, UNKNOWN_ACCESS_POINT) for name in survey.access_points]
    # The extra last entry maps UNKNOWN_ACCESS_POINT (-1) to itself.
    index_map = np.array([*indices, UNKNOWN_ACCESS_POINT], np.int32)
    renamed = replace(
        survey,
        access_points=names,
        access_point_index_by_name=index_by_name,
        excluded_access_points=frozenset(
            name for name, canonical_name in canonical_names.items() if canonical_name is None
        ),
    )
    return _remap_readings(renamed, index_map[survey.log_to_survey_indices])


def exclude_access_points(survey: Survey, names: Sequence[str]) -> Survey:
    """Return `survey` without the readings of its access points `names`. Their indices remain."""
    indices = survey.log_to_survey_indices
    is_excluded = np.isin(indices, [survey.access_point_index_by_name[name] for name in names])
    return _remap_readings(survey, np.where(is_excluded, np.int32(UNKNOWN_ACCESS_POINT), indices))


def _remap_readings(survey: Survey, log_to_survey_indices: IntArray) -> Survey:
    """Return `survey` with these `log_to_survey_indices`, and only the scans that keep a fresh reading."""
    name_hashes = hash_access_point_names(survey.access_points)
    summaries = summarize_scans(survey.reading_log, survey.log_indices, log_to_survey_indices, name_hashes)
    survey = replace(
        survey,
        log_to_survey_indices=log_to_survey_indices,
        reading_counts=summaries.reading_counts,
        max_rssi=summaries.max_rssi,
        content_hashes=summaries.content_hashes,
    )
    return (
        survey
        if summaries.fresh_reading_counts.all()
        else survey.select_scans(np.flatnonzero(summaries.fresh_reading_counts))
    )


def _mask_fresh_readings(signals: Signals) -> bytes:
    access_points = np.zeros(len(signals.rssi), np.int32)
    # A stored scan keeps its freshest readings however old they are, so that it never drops out of the map.
    min_age_ms = min(age or 0.0 for age in signals.ages_ms or ())
    mark_stale_readings(
        [signals],
        np.array([0, len(access_points)]),
        access_points,
        max_age_ms=min_age_ms + MAX_READING_AGE_MS,
    )
    return bytes(np.not_equal(access_points, IGNORED_READING))


def hash_access_point_names(names: Sequence[str]) -> IntArray:
    """Return the CRC-32 of each name: unlike its index, it is stable when other access points are added."""
    return np.array([zlib.crc32(name.encode()) for name in names], np.int64)
