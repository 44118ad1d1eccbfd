"""Fit the tracking filter on survey walks that are held out of their map. Test walks are not used."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import walks
from benchmarks.datasets import load_dataset
from benchmarks.fit.descent import Residuals, linearize_residuals, take_gauss_newton_step
from benchmarks.fit.parameters import list_parameter_names
from benchmarks.outcomes import BenchmarkEvaluation, build_calibrated_estimator
from benchmarks.walks import (
    ReplayWalk,
    add_heading_error,
    evaluate_live_tracking,
    evaluate_path_smoothing,
    remove_steps,
    throttle_scans,
)
from radiomap.positioning.estimator import Estimator
from radiomap.positioning.parameters import EstimatorParameters
from radiomap.simulation.building import SimulatedBuilding

# The radius scales do not affect positions, and are fitted separately.
PARAMETER_NAMES = [name for name in list_parameter_names("tracker") if not name[1].endswith("_scale")]
HOLDOUT_INTERVAL = 5


class TrackingScenario(NamedTuple):
    """Walks to replay with `evaluate_walks`, and their weight in the objective."""

    weight: float
    evaluate_walks: Callable[..., BenchmarkEvaluation]
    estimator: Estimator
    replay_walks: list[ReplayWalk]

    def evaluate_parameters(self, parameters: EstimatorParameters) -> BenchmarkEvaluation:
        return self.evaluate_walks(
            replace(self.estimator, parameters=parameters), self.replay_walks, best_effort=True
        )


def _build_scenarios(data_directory: Path, parameters: EstimatorParameters) -> Iterator[TrackingScenario]:
    for walks_file in sorted(data_directory.glob("*/walks.jsonl.gz")):
        all_walks = walks.load_recorded_walks(
            load_dataset(data_directory, walks_file.parent.name).survey, walks_file
        )
        test_walks = all_walks[::HOLDOUT_INTERVAL]
        train_walks = [walk for index, walk in enumerate(all_walks) if index % HOLDOUT_INTERVAL]
        estimator, sparse_estimator = (
            build_calibrated_estimator(walks.flatten_scans(survey_walks), parameters)
            for survey_walks in (train_walks, train_walks[::2])
        )
        yield TrackingScenario(1.0, evaluate_live_tracking, estimator, test_walks)
        yield TrackingScenario(2.0, evaluate_path_smoothing, estimator, test_walks)
        yield TrackingScenario(0.7, evaluate_live_tracking, estimator, throttle_scans(test_walks))
        yield TrackingScenario(0.6, evaluate_live_tracking, estimator, remove_steps(test_walks))
        yield TrackingScenario(0.4, evaluate_live_tracking, sparse_estimator, test_walks)
        for degrees, scatter_deg in ((45, 0), (150, 0), (0, 1000)):
            yield TrackingScenario(
                0.25, evaluate_live_tracking, estimator, add_heading_error(test_walks, degrees, scatter_deg)
            )
        yield TrackingScenario(0.4, evaluate_path_smoothing, estimator, add_heading_error(test_walks, 150))
    # Simulated, because the recorded walks never stop and seldom turn.
    building = SimulatedBuilding(seed=2, access_points_per_floor=8)
    estimator = build_calibrated_estimator(building.simulate_survey(spacing_m=3, rounds=1), parameters)
    replay_walks = walks.simulate_walks(building, 12, 80)
    yield TrackingScenario(0.2, evaluate_live_tracking, estimator, replay_walks)
    yield TrackingScenario(0.5, evaluate_live_tracking, estimator, remove_steps(replay_walks))
    yield TrackingScenario(0.3, evaluate_path_smoothing, estimator, remove_steps(replay_walks))
    yield TrackingScenario(
        0.3, evaluate_live_tracking, estimator, walks.simulate_stationary_devices(building, 50, 20)
    )


def fit_tracker_parameters(
    data_directory: Path, parameters: EstimatorParameters, round_count: int
) -> EstimatorParameters:
    """Take `round_count` Gauss-Newton steps, then scale the radii to 68% and 95% coverage."""
    if not round_count:
        return parameters
    scenarios = list(_build_scenarios(data_directory, parameters))

    def compute_residuals(candidate: EstimatorParameters) -> Residuals:
        evaluations = (scenario.evaluate_parameters(candidate) for scenario in scenarios)
        return [
            np.column_stack([*evaluation.residuals_m, np.zeros(len(evaluation.fixes))])
            for evaluation in evaluations
        ]

    weights = np.array([scenario.weight for scenario in scenarios])
    for index in range(round_count):
        parameters = take_gauss_newton_step(
            compute_residuals,
            parameters,
            PARAMETER_NAMES,
            linearize_residuals(compute_residuals, parameters, PARAMETER_NAMES, (-1) ** index),
            weights,
        )
    tracker = parameters.tracker
    evaluations = [scenario.evaluate_parameters(parameters) for scenario in scenarios[:4]]
    ratios = np.concatenate(
        [evaluation.errors_m / evaluation.get_values("accuracy_m") for evaluation in evaluations]
    )
    radius, radius_95 = (tracker.radius_scale * np.quantile(ratios, [0.68, 0.95])).tolist()
    return parameters._replace(tracker=tracker._replace(radius_scale=radius, radius_95_scale=radius_95))
