import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import DataConversionWarning
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from radiomap import FingerprintClassifier, FingerprintRegressor, RadioMap
from radiomap.simulation.building import SimulatedBuilding

SCANS = SimulatedBuilding(floor_count=1, rooms_per_row=3, access_points_per_floor=8).simulate_survey(rounds=1)
RSSI = pd.DataFrame([scan.to_json()["signals"] for scan in SCANS]).sort_index(axis=1)
ROOMS = [scan.location.room for scan in SCANS]
POSITIONS = np.array([(scan.location.x, scan.location.y) for scan in SCANS])


@pytest.mark.filterwarnings("ignore:X must be unscaled", "ignore:Skipping check")
@pytest.mark.parametrize(
    ("estimator", "expected_failures"),
    [(FingerprintClassifier(), set()), (FingerprintRegressor(), {"check_regressor_multioutput"})],
)
def test_scikit_learn_checks_pass_except_for_five_output_columns(estimator, expected_failures):
    results = check_estimator(estimator, on_fail=None)
    assert {result["check_name"] for result in results if result["status"] == "failed"} == expected_failures


def test_fit_warns_about_values_outside_dbm_range():
    with pytest.warns(DataConversionWarning, match="dBm"):
        FingerprintClassifier().fit([[-40, 100], [100, -40]], ["a", "b"])


def test_estimators_work_in_pipelines_and_cross_validation():
    folds = KFold(3, shuffle=True, random_state=0)
    for estimator, target in ((FingerprintClassifier(), ROOMS), (FingerprintRegressor(), POSITIONS)):
        pipeline = make_pipeline(FunctionTransformer(np.round), estimator)
        assert cross_val_score(pipeline, RSSI, target, cv=folds).mean() > 0.75


def test_unpickled_regressor_matches_radio_map_positions():
    regressor = pickle.loads(pickle.dumps(FingerprintRegressor().fit(RSSI[::2], POSITIONS[::2])))
    radio_map = RadioMap(
        {"location": {"x": x, "y": y}, "signals": scan.to_json()["signals"]}
        for scan, (x, y) in zip(SCANS[::2], POSITIONS[::2].tolist(), strict=True)
    )
    fixes = radio_map.locate_many([scan.signals for scan in SCANS[1::2]], best_effort=True)
    assert regressor.predict(RSSI[1::2]) == pytest.approx(
        np.array([(fix.x, fix.y) for fix in fixes]), abs=1e-3
    )


def test_empty_scan_gets_most_frequent_class_or_centroid():
    empty_scan = np.full((1, 2), np.nan)
    rssi = [[-40, -80], [-80, -40], [-78, -42]]
    assert FingerprintClassifier().fit(rssi, [7, 9, 9]).predict(empty_scan).tolist() == [9]
    assert FingerprintRegressor().fit(rssi, [0, 6, 9]).predict(empty_scan).tolist() == [5]
