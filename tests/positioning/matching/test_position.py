"""Location estimates and zone probabilities as functions of the posterior, against NumPy."""

import numpy as np
import pytest
import shapely

from radiomap.domain.sites.zone import Zone
from radiomap.positioning.estimator import LocateOptions
from radiomap.positioning.matching.position import ODDS_SMOOTHING, SPREAD_EXPONENT
from radiomap.positioning.zones import MIN_ZONE_PROBABILITY
from tests.positioning.reference import QUERIES, build_estimator


@pytest.fixture(scope="module")
def weights(model, matches):
    """The weight of each reference point for each query."""
    dense = np.zeros((len(QUERIES), len(model.reference_points.x)))
    np.put_along_axis(dense, matches.posterior.reference_point_indices, matches.posterior.weights, axis=1)
    return dense


def select_floor_and_room(points, weight):
    """Masks of the reference points on the winning floor, and in the winning room on it."""
    on_floor = points.floor_indices == np.bincount(points.floor_indices, weight).argmax()
    return on_floor, on_floor & (
        points.room_indices == np.bincount(points.room_indices, weight * on_floor).argmax()
    )


def test_the_position_is_the_weighted_mean_on_the_floor_with_most_weight(model, matches, weights):
    points = model.reference_points
    for weight, estimate in zip(weights, matches.estimates, strict=True):
        on_floor, in_room = select_floor_and_room(points, weight)
        assert on_floor[estimate["floor_point_index"]] and in_room[estimate["room_point_index"]]
        position = np.average([points.x, points.y], axis=1, weights=weight * on_floor)
        assert [estimate["x"], estimate["y"]] == pytest.approx(position)


def test_the_spread_is_the_rms_distance_under_tempered_weights(model, matches, weights):
    points = model.reference_points
    for weight, estimate in zip(weights, matches.estimates, strict=True):
        on_floor, _ = select_floor_and_room(points, weight)
        squared_distances = (points.x - estimate["x"]) ** 2 + (points.y - estimate["y"]) ** 2
        variance = np.average(squared_distances, weights=on_floor * weight**SPREAD_EXPONENT)
        assert estimate["spread_m"] == pytest.approx(np.sqrt(variance))


def test_floor_and_room_log_odds_compare_sums_of_root_weights(model, matches, weights):
    for weight, estimate in zip(weights, matches.estimates, strict=True):
        expected = [
            np.log(
                (ODDS_SMOOTHING + np.sqrt(weight[mask]).sum())
                / (ODDS_SMOOTHING + np.sqrt(weight[~mask]).sum())
            )
            for mask in select_floor_and_room(model.reference_points, weight)
        ]
        assert [estimate["floor_log_odds"], estimate["room_log_odds"]] == pytest.approx(expected)


def test_a_zones_probability_is_the_total_weight_of_the_reference_points_inside(model, weights):
    x, y = model.reference_points.x, model.reference_points.y
    floors = np.array([model.get_location(index).floor for index in range(len(x))])
    zones_and_masks = [
        (Zone("west", None, "1", shapely.box(-99, -99, 8, 99)), (x <= 8) & (floors == "1")),
        (Zone("south", None, None, shapely.box(-99, -99, 99, 10)), y <= 10),
        (Zone("upper floor", None, "2", shapely.box(-99, -99, 99, 99)), floors == "2"),
        (Zone("unsurveyed", None, None, shapely.box(200, 200, 210, 210)), x >= 200),
    ]
    estimator = build_estimator(zones=[zone for zone, _ in zones_and_masks])
    fixes = estimator.locate(QUERIES, LocateOptions(best_effort=True)).answers
    for weight, fix in zip(weights, fixes, strict=True):
        totals = {zone.name: min(weight[mask].sum(), 0.999) for zone, mask in zones_and_masks}
        expected = {name: total for name, total in totals.items() if total > MIN_ZONE_PROBABILITY}
        assert {zone.name: zone.confidence for zone in fix.zones} == pytest.approx(expected)
        assert [zone.confidence for zone in fix.zones] == pytest.approx(sorted(expected.values())[::-1])
    assert {zone.name for fix in fixes for zone in fix.zones} == {"west", "south", "upper floor"}
