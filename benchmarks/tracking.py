"""Accuracy of live tracking and path smoothing against single fixes: `python -m benchmarks.tracking DATA`."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import typer
from threadpoolctl import threadpool_limits

from benchmarks import walks
from benchmarks.datasets import load_dataset
from benchmarks.outcomes import BenchmarkEvaluation, build_calibrated_estimator, evaluate_scans
from benchmarks.walks import (
    ReplayWalk,
    add_heading_error,
    build_timed_walk,
    evaluate_live_tracking,
    evaluate_path_smoothing,
    flatten_scans,
    remove_steps,
    throttle_scans,
)
from radiomap.cli.output import print_table
from radiomap.positioning.estimator import Estimator
from radiomap.simulation.building import SimulatedBuilding


def _count_false_changes(evaluation: BenchmarkEvaluation, label: str) -> int:
    """Count changes of the predicted `label` to a wrong value while the true value stays the same."""
    labels = [
        (getattr(truth, label), getattr(fix, label))
        for truth, fix in zip(evaluation.true_locations, evaluation.fixes, strict=True)
    ]
    return sum(
        previous_truth == truth != prediction != previous_prediction
        for (previous_truth, previous_prediction), (truth, prediction) in pairwise(labels)
    )


def _format_row(name: str, evaluation: BenchmarkEvaluation, baseline: BenchmarkEvaluation) -> tuple[str, ...]:
    return (
        name,
        f"{evaluation.errors_m.mean():.2f}",
        f"{evaluation.errors_m.mean() / baseline.errors_m.mean():.3f}",
        f"{evaluation.rejection_rate:.1%}",
        " / ".join(f"{evaluation.compute_coverage(radius):.0%}" for radius in ("accuracy_m", "accuracy95_m")),
        *(
            f"{_count_false_changes(baseline, label)} to {_count_false_changes(evaluation, label)}"
            for label in ("floor", "room")
        ),
    )


def _evaluate_walking(
    name: str, estimator: Estimator, replay_walks: list[ReplayWalk]
) -> Iterator[tuple[str, ...]]:
    baseline = evaluate_scans(estimator, flatten_scans(replay_walks), best_effort=False)
    for variant, evaluation in {
        "single scans": baseline,
        "live, no steps": evaluate_live_tracking(estimator, remove_steps(replay_walks)),
        "live": evaluate_live_tracking(estimator, replay_walks),
        "live, one scan in 15": evaluate_live_tracking(estimator, throttle_scans(replay_walks)),
        "live, compass 45° off": evaluate_live_tracking(estimator, add_heading_error(replay_walks, 45)),
        "live, compass 90° off": evaluate_live_tracking(estimator, add_heading_error(replay_walks, 90)),
        "live, compass 180° off": evaluate_live_tracking(estimator, add_heading_error(replay_walks, 180)),
        "live, headings at random": evaluate_live_tracking(
            estimator, add_heading_error(replay_walks, 0, 1000)
        ),
        "path, no steps": evaluate_path_smoothing(estimator, remove_steps(replay_walks)),
        "path": evaluate_path_smoothing(estimator, replay_walks),
        "path, one scan in 15": evaluate_path_smoothing(estimator, throttle_scans(replay_walks)),
        "path, compass 180° off": evaluate_path_smoothing(estimator, add_heading_error(replay_walks, 180)),
    }.items():
        yield _format_row(f"{name}: {variant}", evaluation, baseline)


def _evaluate_stationary(
    name: str, estimator: Estimator, stationary_walks: list[ReplayWalk]
) -> tuple[str, ...]:
    return _format_row(
        f"{name}: standing",
        evaluate_live_tracking(estimator, stationary_walks),
        evaluate_scans(estimator, flatten_scans(stationary_walks), best_effort=False),
    )


def _evaluate_jump_recovery(
    name: str, estimator: Estimator, replay_walks: list[ReplayWalk]
) -> tuple[str, ...]:
    """Join six scans of each walk to three of the seventh next walk, and evaluate the last of those."""
    long_walks = [flatten_scans([walk]) for walk in replay_walks if len(walk) >= 6]
    joined_walks = [
        build_timed_walk(first[:6] + second[:3])
        for first, second in zip(long_walks, long_walks[7:], strict=False)
    ]
    evaluation = evaluate_live_tracking(estimator, joined_walks, best_effort=True)
    baseline = evaluate_scans(estimator, [walk[-1].scan for walk in joined_walks])
    third_scans = BenchmarkEvaluation(
        evaluation.true_locations[8::9], evaluation.fixes[8::9], len(joined_walks)
    )
    return (
        name,
        str(len(joined_walks)),
        f"{third_scans.errors_m.mean() / baseline.errors_m.mean():.3f}",
        f"{third_scans.match_labels('floor').mean():.0%}",
    )


def main(data_directory: Path) -> None:
    threadpool_limits(1)
    survey, test = load_dataset(data_directory, "mall")
    mall = build_calibrated_estimator(survey)
    mall_walks = walks.load_recorded_walks(test, data_directory / "mall" / "walks.jsonl.gz")
    sparse_mall = build_calibrated_estimator(
        scan
        for group in walks.group_consecutive_scans(survey, lambda scan: scan.survey)[::3]
        for scan in group
    )
    building = SimulatedBuilding(seed=1, access_points_per_floor=6)
    simulated = build_calibrated_estimator(building.simulate_survey(spacing_m=3, rounds=1))
    simulated_walks = walks.simulate_walks(building, 30, 100)
    rows = [
        *_evaluate_walking("mall", mall, mall_walks),
        *_evaluate_walking("a third of mall", sparse_mall, mall_walks),
    ]
    rows += [
        *_evaluate_walking("simulator", simulated, simulated_walks),
        _evaluate_stationary("simulator", simulated, walks.simulate_stationary_devices(building, 150, 20)),
    ]
    for name in ("lib1", "aged"):
        survey, test = load_dataset(data_directory, name)
        stationary_walks = list(
            map(
                build_timed_walk,
                walks.group_consecutive_scans(
                    sorted(test, key=lambda scan: scan.location), lambda scan: scan.location
                ),
            )
        )
        rows.append(_evaluate_stationary(name, build_calibrated_estimator(survey), stationary_walks))
    columns = (
        "case",
        "error (m)",
        "/ single",
        "refused",
        "in radii",
        "false floor changes",
        "false room changes",
    )
    print_table("Tracking", columns, rows)
    jumps = [
        _evaluate_jump_recovery("mall", mall, mall_walks),
        _evaluate_jump_recovery("simulator", simulated, simulated_walks),
    ]
    print_table("The third scan after a jump", ("case", "jumps", "tracked / single", "right floor"), jumps)


if __name__ == "__main__":
    typer.run(main)
