"""The library's entry points: `read_survey` reads a survey file, and `RadioMap` locates scans in it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from radiomap.domain.fix import LocateResult
from radiomap.domain.scans.observation import parse_signals
from radiomap.domain.scans.scan import SurveyScan, canonicalize_labels, parse_survey_scan
from radiomap.domain.scans.signals import Signals
from radiomap.domain.scans.walk import WalkStatus, interpolate_walk
from radiomap.domain.sites.access_point_locations import (
    infer_origin,
    parse_access_point_locations,
    serialize_locations,
)
from radiomap.domain.sites.location import Origin
from radiomap.formats.json.scans import read_walk
from radiomap.formats.options import ReadOptions, ReadSummary
from radiomap.formats.plausibility import SourcedScan, filter_sentinel_readings
from radiomap.formats.sites.access_point_locations import read_location_file
from radiomap.formats.source import open_file_bundle
from radiomap.formats.survey_file import read_scans
from radiomap.positioning.estimator import Estimator, LocateOptions
from radiomap.positioning.evaluation.calibration import calibrate_survey
from radiomap.positioning.lateration import AccessPointLocator
from radiomap.positioning.survey.collector import SurveyCollector
from radiomap.positioning.uncertainty.confidence import Calibration

JsonSignals = Mapping[str, float] | Sequence[Mapping[str, Any]]

# Thread limits are process-wide, so concurrent builds would restore each other's temporary limit.
_BUILD_LOCK = Lock()


def read_survey(
    path: str | PathLike[str], *more_paths: str | PathLike[str], **options: Any
) -> list[dict[str, Any]]:
    """Return the scans of a survey file as JSON objects. The format is detected from the content.

    `options` are those of `radiomap import`, as in `read_survey("survey.csv", date_order="dmy")`.
    `more_paths` are files that belong with `path`, such as a separate file of coordinates. An invalid or
    ambiguous file raises `RadiomapError`, which names the row and the cause.
    """
    with open_file_bundle(list(map(Path, (path, *more_paths)))) as file:
        return [scan.to_json() for scan in read_scans(file, ReadOptions(**options), ReadSummary())]


def read_access_point_locations(path: str | PathLike[str], **options: Any) -> list[dict[str, Any]]:
    """Return the access point locations in a sheet or JSON file as JSON objects, for `RadioMap`.

    `options` are `columns`, `unit`, `keep_far`, `encoding` and `sheet`, as for `read_survey`.
    """
    with Path(path).open("rb") as file:
        return serialize_locations(read_location_file(file, ReadOptions(**options)))


def _convert_to_builtins(signals: object) -> object:
    """Convert NumPy scalars and arbitrary mappings to the built-in types of JSON."""

    def convert_value(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        return dict(value) if isinstance(value, Mapping) else repr(value)

    return msgspec.to_builtins(signals, enc_hook=convert_value)


def _parse_scan(scan: Mapping[str, Any], json_path: str) -> SurveyScan:
    has_signals = isinstance(scan, Mapping) and "signals" in scan
    return parse_survey_scan(
        {**scan, "signals": _convert_to_builtins(scan["signals"])} if has_signals else scan, json_path
    )


def _parse_scans(
    scans: Iterable[Mapping[str, Any] | SurveyScan], origin: Origin | None
) -> Iterator[SourcedScan]:
    for index, item in enumerate(scans):
        json_path = f"scans[{index}]"
        if isinstance(item, SurveyScan):
            yield json_path, item
        elif isinstance(item, Mapping) and isinstance(item.get("scans"), list):
            walk = read_walk(iter({**item, "scans": map(_convert_to_builtins, item["scans"])}.items()))
            yield from ((json_path, scan) for scan in interpolate_walk(walk, origin).scans)
        else:
            yield json_path, _parse_scan(item, json_path)


def _normalize_scans(
    scans: Iterable[Mapping[str, Any] | SurveyScan], origin: Origin | None
) -> Iterator[SurveyScan]:
    """Validate `scans`, drop sentinel readings and empty scans, and unify labels, as the service does."""
    parsed_scans = _parse_scans(scans, origin)
    filtered_scans = filter_sentinel_readings(parsed_scans, ReadOptions(), ReadSummary())
    return canonicalize_labels(scan for _, scan in filtered_scans if scan.signals.rssi)


class RadioMap:
    """Locates scans in one survey, with the same results as the service after calibration.

    `scans` are survey scans as JSON objects, such as `read_survey` returns, or walks as the service takes
    them. `access_point_locations` locate the scans that the survey does not cover.

    `origin` georeferences x and y: (latitude, longitude) or (latitude, longitude, rotation), in degrees. By
    default it is the first scan with geographic coordinates.
    `calibrated=False` builds faster and gives the same locations, but only
    approximate accuracy radii and rejections. A map is immutable, thread-safe and picklable.

    >>> radio_map = RadioMap(
    ...     {"location": {"x": x, "y": 0}, "signals": {"ap1": -40 - 4 * x, "ap2": -80 + 4 * x}}
    ...     for x in range(11)
    ... )
    >>> round(radio_map.locate({"ap1": -60, "ap2": -60}).x)
    5
    >>> answer = radio_map.locate({"elsewhere": -50})
    >>> bool(answer), answer.reason
    (False, 'too_few_access_points')
    """

    def __init__(
        self,
        scans: Iterable[Mapping[str, Any] | SurveyScan] = (),
        origin: Sequence[float] | None = None,
        *,
        calibrated: bool = True,
        access_point_locations: Iterable[Mapping[str, Any]] = (),
    ) -> None:
        locations = parse_access_point_locations(
            _convert_to_builtins(item) for item in access_point_locations
        )
        site_origin = Origin(*origin) if origin else None
        collector = SurveyCollector(site_origin).add_scans(_normalize_scans(scans, site_origin))
        survey = collector.build_survey()
        site_origin = collector.origin or infer_origin(locations, bool(survey.has_coordinates.any()))
        locator = AccessPointLocator(locations, {}, site_origin, ()) if locations else None
        # The matrices are small, so more BLAS threads only add synchronization overhead.
        with _BUILD_LOCK, threadpool_limits(1):
            estimator = Estimator.build(
                survey, Calibration(), site_origin, access_point_locator=locator
            ).place_walks()
            self._estimator = (
                replace(estimator, calibration=calibrate_survey(estimator.survey))
                if calibrated
                else estimator
            )

    def locate(self, signals: JsonSignals, *, best_effort: bool = False) -> LocateResult:
        """Return the scan's `Fix`, or a `NoFix`, which is falsy and has a `reason`.

        `signals` maps access points to RSSI in dBm, or lists readings with `bssid`, `rssi` and optionally
        `age_ms`. With `best_effort`, any scan with one fresh reading of a surveyed access point gets a fix.
        """
        return self.locate_many([signals], best_effort=best_effort)[0]

    def locate_many(
        self, scans: Iterable[JsonSignals | Signals], *, best_effort: bool = False
    ) -> list[LocateResult]:
        """Return the result of `locate` for each item of `scans`. One batch is several times faster."""
        parsed_scans = [
            scan if isinstance(scan, Signals) else parse_signals(_convert_to_builtins(scan)) for scan in scans
        ]
        return self._estimator.locate(parsed_scans, LocateOptions(best_effort)).answers

    @property
    def walk_statuses(self) -> Mapping[str, WalkStatus]:
        """The `placement` and `reason` of each walk without waypoints, by its `survey` name."""
        return dict(self._estimator.placement.statuses) if self._estimator.placement else {}

    def __repr__(self) -> str:
        survey = self._estimator.survey
        return f"<RadioMap of {len(survey):,} scans and {len(survey.access_points):,} access points>"
