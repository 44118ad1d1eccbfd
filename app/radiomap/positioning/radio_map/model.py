"""The radio map of one survey, and the matching of scans against it."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from radiomap.domain.fix import Neighbor
from radiomap.domain.sites.location import Location
from radiomap.positioning.compiled import FloatArray, IntArray, RecordArray
from radiomap.positioning.matching.mixed_layers import LayerPosteriors, compute_overlaps, merge_layers
from radiomap.positioning.matching.position import estimate_locations
from radiomap.positioning.matching.posterior import Posterior, compute_posterior
from radiomap.positioning.matching.ranges import apply_ranges, build_range_map
from radiomap.positioning.parameters import DEFAULT_PARAMETERS, EstimatorParameters
from radiomap.positioning.radio_map.candidate_index import CandidateIndex, Candidates
from radiomap.positioning.radio_map.floor_maps import FloorMaps, build_floor_maps
from radiomap.positioning.radio_map.reference_points import (
    ReferencePointSpatialIndex,
    convert_to_strengths,
    make_reference_points,
)
from radiomap.positioning.survey.packing import AccessPointNameIndex
from radiomap.positioning.survey.readings import UNKNOWN_ACCESS_POINT, Readings
from radiomap.positioning.survey.table import Survey, make_location
from radiomap.positioning.uncertainty.rejection import SurveyScanStatistics

# The cap on `SurveyScanStatistics.min_reading_count`.
MAX_REQUIRED_READING_COUNT = 2
# The maximum number of room-only points that `mean_overlap` is averaged over.
OVERLAP_SAMPLE_SIZE = 200


class MatchResult(NamedTuple):
    """A batch of scans, their posterior, and the `ESTIMATE_DTYPE` records that follow from it."""

    readings: Readings
    posterior: Posterior
    estimates: RecordArray


def _compute_scan_statistics(survey: Survey) -> SurveyScanStatistics:
    p1_count, median_count = np.quantile(
        survey.reading_counts[~survey.is_duplicate], [0.01, 0.5], method="lower"
    )
    max_rssi = survey.max_rssi[~survey.is_duplicate]
    return SurveyScanStatistics(
        int(min(MAX_REQUIRED_READING_COUNT, p1_count)),
        float(np.quantile(max_rssi, 0.01)),
        float(median_count),
    )


class _Layer(NamedTuple):
    """The reference points with coordinates, or those without, as a radio map of their own.

    `max_strength` has an entry for each access point, which is 0 if none of these points detects it.
    """

    candidate_index: CandidateIndex
    max_strength: FloatArray


def _restrict_readings(scans: Readings, layer: _Layer) -> Readings:
    """Mark the access points that `layer` never detects as `UNKNOWN_ACCESS_POINT`."""
    is_unknown = (scans.access_point_indices >= 0) & (
        layer.max_strength[np.maximum(scans.access_point_indices, 0)] == 0
    )
    return scans._replace(
        access_point_indices=np.where(is_unknown, np.int32(UNKNOWN_ACCESS_POINT), scans.access_point_indices)
    )


class RadioMapModel:
    """The reference points of a survey with at least one scan, their signal model and their index."""

    def __init__(
        self,
        survey: Survey,
        parameters: EstimatorParameters = DEFAULT_PARAMETERS,
        previous: RadioMapModel | None = None,
    ) -> None:
        """`previous`, a model with the same `parameters`, speeds up the build and changes no answer."""
        self.parameters = parameters
        self.labels = survey.labels
        self.access_points = survey.access_points
        access_point_count = len(self.access_points)
        self._floor_maps: FloorMaps = build_floor_maps(
            survey, parameters.signal_model, previous._floor_maps if previous else None
        )
        fitted = self._floor_maps.points
        self.fingerprints, self.signal_model = fitted.fingerprints, fitted.signal_model
        self.reference_points = make_reference_points(
            survey.select_scans(self._floor_maps.first_scan_indices), fitted.sample_weights
        )
        self.point_label_indices: list[int] = self.reference_points.label_indices.tolist()
        # By access point. The extra last entry is False, for the index `UNKNOWN_ACCESS_POINT` (-1).
        self._is_surveyed = (
            np.bincount(self.fingerprints.access_point_indices, minlength=access_point_count + 1) > 0
        )
        self.name_index = AccessPointNameIndex(
            survey.access_point_index_by_name, UNKNOWN_ACCESS_POINT, self._is_surveyed
        )
        self.access_point_bands = survey.access_point_bands
        self.scan_statistics = _compute_scan_statistics(survey)
        # Keyed by `has_coordinates`. Each is searched alone, so room-only scans never move a position.
        self._layers = {
            has_coordinates: self._build_layer(survey, has_coordinates, previous)
            for has_coordinates in np.unique(self.reference_points.has_coordinates).tolist()
        }
        # By access point. In a mixed survey, a fix's neighbors say nothing of one that their layer lacks.
        self.is_in_every_layer = np.all([layer.max_strength > 0 for layer in self._layers.values()], axis=0)
        # By access point: its strength where it is strongest.
        self.max_strength = np.max([layer.max_strength for layer in self._layers.values()], axis=0)
        self.mean_overlap = self._compute_mean_overlap() if len(self._layers) > 1 else 0.0
        self.range_map = build_range_map(survey, self._floor_maps.first_scan_indices, self.reference_points)
        arrays = (*self.reference_points, *self.fingerprints, *self.signal_model)
        self.nbytes = sum(values.nbytes for values in arrays) + self.name_index.nbytes
        self.nbytes += sum(
            layer.candidate_index.nbytes + layer.max_strength.nbytes for layer in self._layers.values()
        )

    def _build_layer(
        self, survey: Survey, has_coordinates: bool, previous_model: RadioMapModel | None
    ) -> _Layer:
        fingerprints, is_member = self.fingerprints, self.reference_points.has_coordinates == has_coordinates
        is_member_entry = np.repeat(is_member, np.diff(fingerprints.row_offsets))
        max_rssi = np.full(len(self.access_points), -np.inf, np.float32)
        np.maximum.at(
            max_rssi, fingerprints.access_point_indices[is_member_entry], fingerprints.rssi[is_member_entry]
        )
        previous_layer = previous_model._layers.get(has_coordinates) if previous_model else None
        candidate_index = CandidateIndex(
            fingerprints,
            survey,
            self.reference_points.label_indices,
            np.flatnonzero(is_member),
            previous_layer.candidate_index if previous_layer else None,
        )
        return _Layer(candidate_index, convert_to_strengths(max_rssi))

    def _compute_mean_overlap(self) -> float:
        """Return the mean of `compute_overlaps` with a sample of the room-only points as queries."""
        points = np.flatnonzero(~self.reference_points.has_coordinates)
        sample = points[:: math.ceil(len(points) / OVERLAP_SAMPLE_SIZE)]
        queries, _ = self.fingerprints.to_readings().select_scans(sample)
        return float(compute_overlaps(self.match_both_layers(queries)).mean())

    @cached_property
    def spatial_index(self) -> ReferencePointSpatialIndex:
        return ReferencePointSpatialIndex(self.reference_points, self.labels, self.signal_model.log_prior)

    def mask_unsurveyed_readings(self, scans: Readings) -> Readings:
        """Mark the access points that no reference point detects as `UNKNOWN_ACCESS_POINT`.

        For a model of a subset of a survey, whose `scans` use the access point indices of the whole survey.
        """
        return scans._replace(
            access_point_indices=np.where(
                self._is_surveyed[scans.access_point_indices],
                scans.access_point_indices,
                np.int32(UNKNOWN_ACCESS_POINT),
            )
        )

    def match(self, scans: Readings, ranges: Readings | None = None) -> Posterior:
        """Return the weights over reference points for each of `scans`, which may have `ranges` in meters."""
        points = self.reference_points
        if len(self._layers) == 1:
            posterior = self._match_layer(scans, *self._layers.values())
        else:
            posterior = merge_layers(
                self.match_both_layers(scans), points, self.mean_overlap, self.parameters.coverage
            )
        if ranges and self.range_map:
            estimates = estimate_locations(posterior, points)
            apply_ranges(ranges, self.range_map, points, self.signal_model.log_prior, estimates, posterior)
        return posterior

    def locate(self, scans: Readings, ranges: Readings | None = None) -> MatchResult:
        """Return the posterior of `scans`, with the floor, position and room that follow from it."""
        posterior = self.match(scans, ranges)
        return MatchResult(scans, posterior, estimate_locations(posterior, self.reference_points))

    def compute_match_features(self, scans: Readings, point_indices: IntArray) -> RecordArray:
        """Return each scan's match features against its row of `point_indices`, which may hold repeats."""
        candidates = Candidates(point_indices, np.full(len(point_indices), point_indices.shape[1]))
        max_strength = np.zeros(len(self.access_point_bands), np.float32)
        return self._match_candidates(scans, candidates, max_strength).features

    def match_both_layers(self, scans: Readings) -> LayerPosteriors:
        """Match `scans` against each layer of a mixed survey separately."""

        def match_restricted(readings: Readings, layer: _Layer) -> Posterior:
            return self._match_layer(_restrict_readings(readings, layer), layer)

        with_coordinates, room_layer = match_restricted(scans, self._layers[True]), self._layers[False]
        best_fingerprints, _ = self.fingerprints.to_readings().select_scans(
            with_coordinates.best_point_indices
        )
        return LayerPosteriors(
            with_coordinates,
            match_restricted(scans, room_layer),
            match_restricted(best_fingerprints, room_layer),
        )

    def _match_layer(self, scans: Readings, layer: _Layer) -> Posterior:
        return self._match_candidates(scans, layer.candidate_index.find_candidates(scans), layer.max_strength)

    def _match_candidates(
        self, scans: Readings, candidates: Candidates, max_strength: FloatArray
    ) -> Posterior:
        return compute_posterior(
            scans,
            candidates,
            self.reference_points,
            self.fingerprints,
            self.signal_model,
            self.access_point_bands,
            max_strength,
            self.parameters,
        )

    def get_location(self, point_index: int) -> Location:
        """Return the labels and coordinates of reference point `point_index`."""
        return make_location(
            self.labels[self.point_label_indices[point_index]],
            self.reference_points.x[point_index],
            self.reference_points.y[point_index],
        )

    def list_neighbors(self, posterior: Posterior, scan_index: int) -> list[Neighbor]:
        """Return the reference points of nonzero weight in row `scan_index` of `posterior`."""
        arrays = (posterior.reference_point_indices, posterior.distances, posterior.weights)
        rows = zip(*(values[scan_index].tolist() for values in arrays), strict=True)
        return [
            Neighbor(self.get_location(point), distance, weight)
            for point, distance, weight in rows
            if weight > 0
        ]
