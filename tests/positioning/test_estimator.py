import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.neighbors import KDTree

from radiomap.domain.scans.signals import Signals
from radiomap.positioning.estimator import LocateOptions
from radiomap.positioning.radio_map import candidate_index
from tests.positioning.scans import locate_signals, simulate_test_scans
from tests.support.estimators import FixEvaluation, build_calibrated_estimator, evaluate_scans


def test_error_is_lower_than_classic_knn(estimator, building):
    scans = simulate_test_scans(building, 400)
    evaluation = evaluate_scans(estimator, scans, best_effort=False)
    classic = FixEvaluation(
        scans, estimator.locate([scan.signals for scan in scans], LocateOptions(classic_k=5)).answers
    )
    assert evaluation.errors_m.mean() < 0.85 * classic.errors_m.mean()
    assert evaluation.match_labels("floor").mean() > 0.99
    assert evaluation.rejection_rate <= 0.02


def test_radii_and_confidences_are_calibrated(estimator, building):
    evaluation = evaluate_scans(estimator, simulate_test_scans(building, 1000))
    assert 0.55 < evaluation.compute_coverage("accuracy_m") < 0.85
    assert evaluation.compute_coverage("accuracy95_m") > 0.9
    assert spearmanr(evaluation.errors_m, evaluation.get_values("accuracy_m")).statistic > 0.1
    assert evaluation.get_values("room_confidence").mean() == pytest.approx(
        evaluation.match_labels("room").mean(), abs=0.05
    )


def test_batch_answers_equal_single_scan_answers(estimator, building):
    scans = [scan.signals for scan in simulate_test_scans(building, 50)]
    batch_answers = estimator.locate(scans).answers
    assert batch_answers == [locate_signals(estimator, signals) for signals in scans]


def test_candidate_index_is_as_accurate_as_exhaustive_scoring(estimator, building, monkeypatch):
    scans, point_count = simulate_test_scans(building, 400), len(estimator.model.reference_points.x)
    # The patch applies to every estimator, so the candidate index must be evaluated before it.
    indexed_errors_m = evaluate_scans(estimator, scans).errors_m
    all_points = candidate_index.Candidates(
        np.tile(np.arange(point_count), (len(scans), 1)), np.full(len(scans), point_count)
    )
    monkeypatch.setattr(candidate_index.CandidateIndex, "find_candidates", lambda self, readings: all_points)
    exhaustive_errors_m = evaluate_scans(estimator, scans).errors_m
    assert not np.array_equal(indexed_errors_m, exhaustive_errors_m)
    assert indexed_errors_m.mean() < 1.03 * exhaustive_errors_m.mean()


def test_each_query_searches_kd_tree(survey_scans, monkeypatch):
    query_sizes = []

    class RecordingKDTree(KDTree):
        def query(self, points, *arguments, **options):
            query_sizes.append(len(points))
            return super().query(points, *arguments, **options)

    monkeypatch.setattr(candidate_index, "KDTree", RecordingKDTree)
    single_scan_estimator = build_calibrated_estimator(survey_scans[:1])
    query_sizes.clear()
    locate_signals(single_scan_estimator, survey_scans[0].signals)
    assert query_sizes == [1]


def test_device_offset_barely_increases_error(estimator, building):
    scans = simulate_test_scans(building, 400)
    attenuated = [
        scan._replace(signals=Signals(scan.signals[0], np.subtract(scan.signals[1], 10).tolist()))
        for scan in scans
    ]
    assert (
        evaluate_scans(estimator, attenuated).errors_m.mean()
        < 1.15 * evaluate_scans(estimator, scans).errors_m.mean()
    )


def test_stale_readings_are_ignored(estimator, building):
    signals = simulate_test_scans(building, 1, floor=0)[0].signals
    cached_names = [name for name in building.access_points[-14:] if name not in signals.access_points]
    ages = [100] * len(signals.rssi) + [20_000] * len(cached_names)
    padded = Signals(
        [*signals.access_points, *cached_names], [*signals.rssi, *[-45] * len(cached_names)], ages
    )
    fix = locate_signals(estimator, padded, explain=True)
    assert fix.x == locate_signals(estimator, signals).x
    assert fix.explanation.ignored == [(name, "stale") for name in cached_names]
