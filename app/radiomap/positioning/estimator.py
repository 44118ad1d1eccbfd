"""The entry point of positioning: locates query scans on one revision of one site."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

from radiomap.domain.fix import Explanation, Fix, LocateResult, Neighbor, NoFix
from radiomap.domain.scans.sentinels import remove_scan_sentinels
from radiomap.domain.scans.signals import Signals
from radiomap.domain.sites.location import Origin
from radiomap.domain.sites.zone import Zone
from radiomap.positioning.classic import ClassicKnn
from radiomap.positioning.compiled import RecordArray
from radiomap.positioning.lateration import AccessPointLocator, LocatedReadings
from radiomap.positioning.mapping.placement import WalkPlacement, place_walks, reuse_placement
from radiomap.positioning.parameters import DEFAULT_PARAMETERS, EstimatorParameters
from radiomap.positioning.radio_map.model import MatchResult, RadioMapModel
from radiomap.positioning.radio_map.reference_points import rssi_to_strength
from radiomap.positioning.survey.readings import (
    encode_ranges,
    encode_scans,
    encode_usable_readings,
    mark_stale_readings,
)
from radiomap.positioning.survey.table import Survey
from radiomap.positioning.uncertainty.confidence import Calibration, estimate_uncertainty
from radiomap.positioning.uncertainty.rejection import ACCEPTED, REJECTION_REASONS
from radiomap.positioning.zones import ZoneIndex

# A scan that the survey accepts may still be from an unsurveyed area if it exceeds the survey by this much.
MIN_SURVEY_EXCESS_DB = 6.0


def build_explanation(
    signals: Signals, used_names: list[str], survey: Survey, neighbors: Iterable[Neighbor]
) -> Explanation:
    """List `neighbors` by distance, and give a reason for each reading of `signals` not in `used_names`."""

    def get_reason(name: str) -> str:
        if name in survey.access_point_index_by_name:
            return "stale"
        return "excluded" if name in survey.excluded_access_points else "not_surveyed"

    used_name_set = set(used_names)
    ignored = [(name, get_reason(name)) for name in signals.access_points if name not in used_name_set]
    nearest_first = sorted(neighbors, key=lambda neighbor: neighbor.distance) if used_names else []
    return Explanation(nearest_first, used_names, [*signals.discarded, *ignored])


class LocateOptions(NamedTuple):
    """Options of a query.

    `best_effort` returns a fix for a rejected scan if it has a known access point. `explain` adds an
    `Explanation`. A nonzero `classic_k` selects textbook kNN with that k.
    """

    best_effort: bool = False
    explain: bool = False
    classic_k: int = 0


DEFAULT_LOCATE_OPTIONS = LocateOptions()


class BatchResult(NamedTuple):
    """One answer per scan. `matches` and `uncertainties` are None for classic kNN or an empty survey."""

    answers: list[LocateResult]
    matches: MatchResult | None = None
    uncertainties: RecordArray | None = None


@dataclass(frozen=True, eq=False)
class Estimator:
    """An immutable radio map with its calibration and zones. `model` is None if `survey` is empty.

    `unplaced_survey` is the survey as collected while its walks without waypoints await `place_walks`. Until
    then, `survey` has them where an earlier revision's `placement` put them.
    """

    survey: Survey
    model: RadioMapModel | None
    calibration: Calibration
    origin: Origin | None = None
    revision: int = 0
    parameters: EstimatorParameters = DEFAULT_PARAMETERS
    zone_index: ZoneIndex | None = None
    zones: Sequence[Zone] = ()
    access_point_locator: AccessPointLocator | None = None
    unplaced_survey: Survey | None = None
    placement: WalkPlacement | None = None

    @classmethod
    def build(
        cls,
        survey: Survey,
        calibration: Calibration,
        origin: Origin | None = None,
        revision: int = 0,
        parameters: EstimatorParameters = DEFAULT_PARAMETERS,
        zones: Sequence[Zone] = (),
        previous: RadioMapModel | None = None,
        access_point_locator: AccessPointLocator | None = None,
        placement: WalkPlacement | None = None,
    ) -> Estimator:
        """Build the model of `survey`, reusing the unchanged parts of the model `previous`."""
        unplaced_survey = None
        if survey.is_unplaced.any():
            unplaced_survey, survey = survey, reuse_placement(survey, placement)
        model = RadioMapModel(survey, parameters, previous) if len(survey) else None
        zone_index = ZoneIndex(model, zones) if model and zones else None
        return cls(
            survey,
            model,
            calibration,
            origin,
            revision,
            parameters,
            zone_index,
            zones,
            access_point_locator,
            unplaced_survey,
        )

    def place_walks(self) -> Estimator:
        """Return an estimator with the walks of `unplaced_survey` placed, or this one if there are none."""
        if self.unplaced_survey is None:
            return self
        survey, placement = place_walks(self.unplaced_survey)
        placed = Estimator.build(
            survey,
            self.calibration,
            self.origin,
            self.revision,
            self.parameters,
            self.zones,
            self.model,
            self.access_point_locator,
        )
        return replace(placed, placement=placement)

    @property
    def nbytes(self) -> int:
        return sum(
            part.nbytes for part in (self.survey, self.model, self.access_point_locator) if part is not None
        )

    def has_labels(self, building: str | None, floor: str | None, room: str | None) -> bool:
        """Return whether a fix can have these labels, which is false once they are renamed or deleted."""
        floors, rooms = self._label_sets
        return (building, floor) in floors and (room is None or room in rooms)

    @cached_property
    def _label_sets(self) -> tuple[set[tuple[str | None, str | None]], set[str | None]]:
        locator = self.access_point_locator
        labels = [*self.survey.labels, *(locator.locations if locator else ())]
        return {(item.building, item.floor) for item in labels}, {item.room for item in labels}

    def supports_tracking(self, options: LocateOptions) -> bool:
        """Return whether fixes under `options` have the radii that a track needs."""
        return not options.classic_k and (self.model is not None or self.access_point_locator is not None)

    def locate(
        self,
        scans: Sequence[Signals],
        options: LocateOptions = DEFAULT_LOCATE_OPTIONS,
        windows_ms: Sequence[float] = (),
    ) -> BatchResult:
        """Locate each of `scans`. An answer does not depend on the other scans of the batch.

        `windows_ms` optionally replaces `FRESH_WINDOW_MS` for each scan.
        """
        if self.model is None:
            batch = BatchResult([NoFix("empty_survey", self.revision) for _ in scans])
        elif options.classic_k:
            batch = BatchResult([self._locate_classic(signals, options) for signals in scans])
        else:
            batch = self._locate_in_survey(self.model, scans, options, windows_ms)
        if (locator := self.access_point_locator) and not options.classic_k:
            for index, readings in enumerate(locator.select_readings(scans, windows_ms)):
                is_accepted = (
                    batch.uncertainties is not None and batch.uncertainties[index]["decision"] == ACCEPTED
                )
                batch.answers[index] = self._choose_source(
                    locator, readings, batch.answers[index], is_accepted, options
                )
        return batch

    def _choose_source(
        self,
        locator: AccessPointLocator,
        readings: LocatedReadings,
        survey_answer: LocateResult,
        is_accepted: bool,
        options: LocateOptions,
    ) -> LocateResult:
        """Return `survey_answer` wherever the survey covers the scan, and else the answer of `locator`."""
        if is_accepted and not self._exceeds_survey(locator, readings):
            return survey_answer
        answer = locator.locate(readings, self.revision, options.best_effort and not survey_answer)
        if self.model and (not answer or (survey_answer and self._is_covered(self.model, answer))):
            return survey_answer
        if answer:
            locator.assign_zones(answer)
        if options.explain:
            answer.explanation = Explanation(
                [], [locator.names[index] for index in readings.access_point_indices], []
            )
        return answer

    def _exceeds_survey(self, locator: AccessPointLocator, readings: LocatedReadings) -> bool:
        """Return whether the strongest located access point is stronger than anywhere in the survey."""
        if self.model is None or not len(readings.rssi):
            return False
        index = self.survey.access_point_index_by_name.get(locator.names[readings.access_point_indices[0]])
        return index is None or bool(
            rssi_to_strength(readings.rssi[0] - MIN_SURVEY_EXCESS_DB) > self.model.max_strength[index]
        )

    @staticmethod
    def _is_covered(model: RadioMapModel, fix: Fix) -> bool:
        """Return whether the survey has a reference point near `fix`, or else in its room."""
        if fix.x is None or fix.y is None or fix.accuracy_m is None:
            return fix.room is None or any(labels.room == fix.room for labels in model.labels)
        nearby = model.spatial_index.find_nearby_points(
            fix.building, fix.floor, fix.x, fix.y, fix.accuracy_m / 2
        )
        return len(nearby.reference_point_indices) > 0

    def _locate_in_survey(
        self,
        model: RadioMapModel,
        scans: Sequence[Signals],
        options: LocateOptions,
        windows_ms: Sequence[float],
    ) -> BatchResult:
        readings = encode_usable_readings(scans, model.name_index, windows_ms)
        has_ranges = model.range_map is not None and any(signals.distances_m for signals in scans)
        matches = model.locate(readings, encode_ranges(scans, readings) if has_ranges else None)
        posterior = matches.posterior
        posterior.features["lacks_ages"] = [not signals.ages_ms for signals in scans]
        uncertainties = estimate_uncertainty(
            posterior.features,
            matches.estimates,
            model.scan_statistics,
            self.calibration,
            self.parameters.uncertainty,
        )
        answers = self._build_answers(model, matches, uncertainties, options.best_effort)
        if self.zone_index:
            self.zone_index.assign_zone_probabilities(
                answers, posterior.reference_point_indices, posterior.weights
            )
        if options.explain:
            for index, signals in enumerate(scans):
                entries = slice(readings.row_offsets[index], readings.row_offsets[index + 1])
                used_names = list(
                    compress(signals.access_points, readings.access_point_indices[entries] >= 0)
                )
                answers[index].explanation = build_explanation(
                    remove_scan_sentinels(signals),
                    used_names,
                    self.survey,
                    model.list_neighbors(posterior, index),
                )
        return BatchResult(answers, matches, uncertainties)

    def _build_answers(
        self, model: RadioMapModel, matches: MatchResult, uncertainties: RecordArray, best_effort: bool
    ) -> list[LocateResult]:
        answers: list[LocateResult] = []
        estimates = matches.estimates.tolist()
        for (floor_point, room_point, x, y, *_, has_coordinates), uncertainty in zip(
            estimates, uncertainties.tolist(), strict=True
        ):
            decision, radius_m, radius_95_m, floor_confidence, room_confidence, _ = uncertainty
            if decision != ACCEPTED and not (
                best_effort and matches.posterior.features[len(answers)]["known_count"]
            ):
                answers.append(NoFix(REJECTION_REASONS[decision], self.revision))
                continue
            labels = model.labels[model.point_label_indices[floor_point]]
            room = model.labels[model.point_label_indices[room_point]].room
            building, floor = labels.building, labels.floor
            fix = Fix(
                floor=floor,
                building=building,
                room=room,
                floor_confidence=None if floor is None else floor_confidence,
                room_confidence=None if room is None else room_confidence,
                revision=self.revision,
            )
            if has_coordinates:
                fix.set_position(x, y, self.origin)
                fix.accuracy_m, fix.accuracy95_m = radius_m, radius_95_m
            answers.append(fix)
        return answers

    @cached_property
    def _classic(self) -> ClassicKnn:
        return ClassicKnn(self._measured_survey)

    @cached_property
    def _measured_survey(self) -> Survey:
        return self.survey.select_measured_scans()

    def _locate_classic(self, signals: Signals, options: LocateOptions) -> LocateResult:
        readings = encode_scans([signals], self._classic.name_index)
        mark_stale_readings([signals], readings.row_offsets, readings.access_point_indices, [math.inf])
        (scan_indices,), (distances,) = self._classic.find_nearest_scans(readings, options.classic_k)
        used_names = list(compress(signals.access_points, readings.access_point_indices >= 0))
        answer: LocateResult = NoFix("too_few_access_points", self.revision)
        if used_names:
            vote = self._classic.compute_majority_vote(scan_indices)
            building, floor, room = vote.labels
            answer = Fix(
                floor=floor,
                building=building,
                room=room,
                floor_confidence=None if floor is None else vote.floor_vote_fraction,
                room_confidence=None if room is None else vote.room_vote_fraction,
                revision=self.revision,
            )
            if vote.has_coordinates:
                answer.set_position(vote.x, vote.y, self.origin)
        if options.explain:
            pairs = zip(scan_indices, distances.tolist(), strict=True)
            neighbors = [
                Neighbor(self._measured_survey.get_location(scan), distance, 1 / len(scan_indices))
                for scan, distance in pairs
            ]
            answer.explanation = build_explanation(signals, used_names, self.survey, neighbors)
        return answer
