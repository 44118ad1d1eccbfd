"""scikit-learn estimators that wrap `RadioMap`, for pipelines and cross-validation."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from radiomap.domain.fix import LocateResult
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.signals import MIN_RSSI_DBM, Signals
from radiomap.domain.sites.location import Location
from radiomap.library.radio_map import RadioMap
from radiomap.positioning.compiled import FloatArray

# No real reading is stronger, while standardized or normalized values are.
MAX_VALID_RSSI_DBM = -10
_VALIDATION_OPTIONS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _FingerprintEstimator(BaseEstimator):  # type: ignore[misc]
    """Base class that converts an RSSI matrix to scans and fits a `RadioMap` to them."""

    def _convert_to_signals(self, rssi: FloatArray) -> list[Signals]:
        is_detected = (rssi >= MIN_RSSI_DBM) & (rssi <= MAX_VALID_RSSI_DBM)
        # scikit-learn's estimator checks fit arbitrary numbers, so this cannot be an error.
        if not np.array_equal(is_detected, ~np.isnan(rssi)):
            message = (
                f"X must be unscaled RSSI in dBm, from {MIN_RSSI_DBM:g} to {MAX_VALID_RSSI_DBM}; "
                "other values were treated as not detected"
            )
            warnings.warn(message, DataConversionWarning, stacklevel=4)
        names = np.array([f"{index:09}" for index in range(rssi.shape[1])], object)
        return [
            Signals(names[mask].tolist(), row[mask].tolist())
            for row, mask in zip(rssi, is_detected, strict=True)
        ]

    def _fit_radio_map(self, rssi: FloatArray, locations: list[Location]) -> Self:
        scans = map(SurveyScan, locations, self._convert_to_signals(rssi), strict=True)
        self.radio_map_ = RadioMap((scan for scan in scans if scan.signals.rssi), calibrated=False)
        return self

    def _locate_rows(self, rssi: ArrayLike) -> list[LocateResult]:
        check_is_fitted(self)
        scans = self._convert_to_signals(validate_data(self, rssi, reset=False, **_VALIDATION_OPTIONS))
        return self.radio_map_.locate_many(scans, best_effort=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class FingerprintClassifier(ClassifierMixin, _FingerprintEstimator):  # type: ignore[misc]
    """Predicts the room of each scan. It has no hyperparameters.

    `X` has shape (scan_count, access_point_count) and holds RSSI in dBm, with NaN for not detected. `y` has
    shape (scan_count,) and holds room labels. A classifier cannot reject a sample, so a scan with no surveyed
    access point gets the most frequent class.

    >>> nan = float("nan")
    >>> rooms = FingerprintClassifier().fit([[-42, -71, nan], [-74, -48, -62]], ["kitchen", "study"])
    >>> rooms.predict([[-45, -70, nan]]).tolist()
    ['kitchen']
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Build the radio map from the RSSI matrix `X` and the room labels `y`."""
        rssi, rooms = validate_data(self, X, y, **_VALIDATION_OPTIONS)
        check_classification_targets(rooms)
        self.classes_, class_indices, self.class_count_ = np.unique(
            rooms, return_inverse=True, return_counts=True
        )
        return self._fit_radio_map(rssi, [Location(room=f"{index:09}") for index in class_indices])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the room label of each row of `X`, with shape (scan_count,)."""
        rooms = [
            int(fix.room) if fix and fix.room else self.class_count_.argmax() for fix in self._locate_rows(X)
        ]
        predicted: NDArray[Any] = self.classes_[np.array(rooms, int)]
        return predicted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn's estimator checks use data that is not in dBm.
        tags.classifier_tags.poor_score = True
        return tags


class FingerprintRegressor(RegressorMixin, _FingerprintEstimator):  # type: ignore[misc]
    """Predicts the position of each scan on one floor. It has no hyperparameters.

    `X` has shape (scan_count, access_point_count) and holds RSSI in dBm, with NaN for not detected. `y` is in
    meters, with shape (scan_count, 2) for x and y, or (scan_count,) for a distance along a corridor. A
    regressor cannot reject a sample, so a scan with no surveyed access point gets the centroid of `y`.

    >>> levels = [[-40 - 4 * x, -80 + 4 * x] for x in range(11)]
    >>> positions = FingerprintRegressor().fit(levels, [[x, 2] for x in range(11)])
    >>> positions.predict([[-60, -60]]).round().tolist()
    [[5.0, 2.0]]
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Build the radio map from the RSSI matrix `X` and the positions `y`."""
        rssi, targets = validate_data(self, X, y, multi_output=True, y_numeric=True, **_VALIDATION_OPTIONS)
        positions = targets.reshape(len(targets), -1).astype(float)
        if positions.shape[1] > 2:
            raise ValueError(f"y has {positions.shape[1]} columns; the limit is 2 (x and y)")
        self.centroid_ = np.asarray(targets.mean(axis=0), float)
        return self._fit_radio_map(rssi, [Location(x, y[0] if y else 0.0) for x, *y in positions.tolist()])

    def predict(self, X: ArrayLike) -> FloatArray:
        """Return the position in meters of each row of `X`, with the columns of the fitted `y`."""
        results, centroid = self._locate_rows(X), self.centroid_.ravel().tolist()
        positions = [[fix.x, fix.y][: len(centroid)] if fix else centroid for fix in results]
        return np.reshape(np.array(positions, float), (len(results), *self.centroid_.shape))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        # scikit-learn's estimator checks use data that is not in dBm.
        tags.regressor_tags.poor_score = True
        return tags
