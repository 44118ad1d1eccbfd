"""Kernel regression over neighboring reference points, and the prior, against NumPy."""

import numpy as np

from radiomap.positioning.parameters import DEFAULT_PARAMETERS
from radiomap.positioning.radio_map import signal_model
from tests.positioning.reference import compute_neighbor_distances, decode_signal_model, to_dense_matrix

PARAMETERS = DEFAULT_PARAMETERS.signal_model


def fit_kernel_regression(model):
    """The mean RSSI, the weighted detection count and each point's total kernel weight."""
    distances, table = compute_neighbor_distances(model.reference_points), model.fingerprints
    kernel = PARAMETERS.neighbor_weight / (1 + (distances / PARAMETERS.kernel_bandwidth_m) ** 2) ** 2
    np.fill_diagonal(kernel, 1)
    counts = kernel @ to_dense_matrix(model, table, table.detection_rate)
    totals = kernel @ to_dense_matrix(model, table, table.detection_rate * table.rssi)
    mean = (totals + PARAMETERS.undetected_prior_weight * signal_model.UNDETECTED_DBM) / (
        counts + PARAMETERS.undetected_prior_weight
    )
    return mean, counts, kernel.sum(axis=1, keepdims=True)


def test_mean_rssi_and_detection_probability_are_kernel_averages_over_the_floor(model):
    expected_mean, counts, total_weight = fit_kernel_regression(model)
    probability = counts / total_weight + signal_model.MIN_DETECTION_PROBABILITY
    mean, _, negative_log_probability = decode_signal_model(model)
    np.testing.assert_allclose(mean, expected_mean, atol=0.01)
    np.testing.assert_allclose(negative_log_probability, -np.log(probability), atol=0.001)


def test_precision_falls_with_rssi_and_rises_with_the_detection_count(model):
    mean, counts, _ = fit_kernel_regression(model)
    std_db = PARAMETERS.rssi_std_db * np.exp(PARAMETERS.rssi_std_growth_per_db * (mean + 75))
    expected = (counts / (counts + PARAMETERS.precision_shrinkage) + 0.05) / std_db**2
    np.testing.assert_allclose(decode_signal_model(model)[1], expected, atol=2 * signal_model.PRECISION_UNIT)


def test_the_prior_is_the_inverse_of_the_reference_point_density(model):
    density = np.exp(
        -0.5 * (compute_neighbor_distances(model.reference_points) / PARAMETERS.density_bandwidth_m) ** 2
    ).sum(axis=1)
    assert density.max() > 2 * density.min()
    np.testing.assert_allclose(model.signal_model.log_prior, -np.log(density), atol=1e-6)
