"""The IMM Kalman filter and the RTS smoother, against their matrix formulas.

A mode's state vector is (position, rate, bias). An `ImmState` holds the weights, means and covariances.
"""

import math

import numpy as np
import pytest
from scipy import linalg, stats
from scipy.special import softmax

from radiomap.positioning.estimator import LocateOptions
from radiomap.positioning.parameters import DEFAULT_PARAMETERS
from radiomap.positioning.tracking import kalman
from radiomap.positioning.tracking.batch import TrackedObservation, locate_observations, locate_path
from radiomap.positioning.tracking.kalman import (
    COMPASS_MODE,
    MODE_COUNT,
    RATE,
    VELOCITY_MODE,
    ControlInput,
    ImmState,
    Measurement,
)
from tests.positioning.reference import QUERIES, build_estimator

PARAMETERS = DEFAULT_PARAMETERS.tracker
CONTROLS = {
    "steps": ControlInput(2.0, True, 1.5 - 2j, 2.8, False),
    "no steps": ControlInput(3.5, False, 0j, 0.0, False),
    "jump": ControlInput(2.0, True, 1j, 1.4, True),
}
NO_MEASUREMENT = Measurement(0j, math.nan)
for_each_control = pytest.mark.parametrize("control", CONTROLS.values(), ids=CONTROLS)


def compute_adjoint(matrix):
    return matrix.conj().swapaxes(-1, -2)


def get_priors(has_steps):
    if has_steps:
        velocity_prior, offset_prior = kalman.RARE_MODE_PRIOR, PARAMETERS.heading_offset_prior
        return np.array([velocity_prior, 1 - velocity_prior - offset_prior, offset_prior])
    return np.array([1, 0, 0]) + kalman.RARE_MODE_PRIOR * np.array([-1, 0.8, 0.2])


def build_initial_state(position, has_steps):
    variances = [
        [kalman.DIFFUSE_VARIANCE_M2, std**2, 1]
        for std in (PARAMETERS.speed_m_per_s, kalman.COMPASS_RATE_STD, 1)
    ]
    means = np.array([[position, mode == COMPASS_MODE, 0] for mode in range(MODE_COUNT)], complex)
    return ImmState(get_priors(has_steps), means, np.array([np.diag(row) for row in variances], complex))


def build_switching_matrix(control):
    """The matrix exponential of a Markov generator whose stationary distribution is the prior."""
    time_constant_s = (
        kalman.SWITCHING_TIME_CONSTANT_S if control.has_steps else PARAMETERS.mode_time_constant_s
    )
    return linalg.expm(
        (get_priors(control.has_steps) - np.eye(MODE_COUNT)) * control.elapsed_s / time_constant_s
    )


def build_dynamics(mode, control):
    """F, u and Q of x' = F x + u + w, with Q the covariance of w."""
    transition, offset, noise = np.zeros((3, 3), complex), np.zeros(3), np.zeros((3, 3))
    if mode == VELOCITY_MODE:
        # Van Loan's discretization of an integrated Ornstein-Uhlenbeck velocity.
        drift = np.array([[0, 1], [0, -1 / PARAMETERS.velocity_time_constant_s]])
        diffusion = np.diag([0, 2 * PARAMETERS.speed_m_per_s**2 / PARAMETERS.velocity_time_constant_s])
        blocks = linalg.expm(np.block([[-drift, diffusion], [np.zeros((2, 2)), drift.T]]) * control.elapsed_s)
        transition[:2, :2], noise[:2, :2] = blocks[2:, 2:].T, blocks[2:, 2:].T @ blocks[:2, 2:]
        distance_m = control.elapsed_s
    else:
        distance_m, is_compass = control.step_distance_m, mode == COMPASS_MODE
        decay = math.exp(-distance_m / kalman.RATE_DECAY_DISTANCE_M)
        transition[:2, :2], offset[RATE] = (
            [[1, control.step_displacement], [0, decay]],
            (1 - decay) * is_compass,
        )
        noise[0, 0] = (
            PARAMETERS.step_noise_m2_per_m * distance_m + PARAMETERS.drift_m2_per_s * control.elapsed_s
        )
        noise[1, 1] = (kalman.COMPASS_RATE_STD**2 if is_compass else 1) * (1 - decay**2)
    bias_decay = math.exp(-distance_m / PARAMETERS.bias_decay_distance_m)
    if control.resets_position:
        noise[0, 0], bias_decay = kalman.DIFFUSE_VARIANCE_M2, 0
    transition[2, 2], noise[2, 2] = bias_decay, 1 - bias_decay**2
    return transition, offset, noise


def build_observation(measurement):
    """H and R of z = H x + v, with R the variance of v."""
    observation = np.array(
        [1, 0, measurement.radius_m * math.sqrt(PARAMETERS.bias_variance_fraction)], complex
    )
    return observation, measurement.radius_m**2 * (1 - PARAMETERS.bias_variance_fraction)


def mix_state(state, control):
    """Moment matching. Each mode keeps its own rate, uncorrelated with the other modes' states."""
    joint = state.mode_probabilities[:, None] * build_switching_matrix(control)
    means, covariances, shared_mask = [], [], np.diag([1, 0, 1])
    for target, probabilities in enumerate((joint / joint.sum(axis=0)).T):
        rate_mask = np.eye(3) - shared_mask
        source_means = state.means @ shared_mask + state.means[target] @ rate_mask
        source_covariances = (
            shared_mask @ state.covariances @ shared_mask + rate_mask @ state.covariances[target] @ rate_mask
        )
        source_covariances[target] = state.covariances[target]
        means.append(probabilities @ source_means)
        between_covariance = np.cov(source_means.T, aweights=probabilities, ddof=0)
        covariances.append(np.tensordot(probabilities, source_covariances, 1) + between_covariance)
    return ImmState(joint.sum(axis=0), np.array(means), np.array(covariances))


def stack_dynamics(control):
    return map(np.array, zip(*(build_dynamics(mode, control) for mode in range(MODE_COUNT)), strict=True))


def predict_state(state, control):
    transition, offset, noise = stack_dynamics(control)
    covariance = transition @ state.covariances @ compute_adjoint(transition) + noise
    return ImmState(state.mode_probabilities, np.matvec(transition, state.means) + offset, covariance)


def update_state(state, measurement):
    """The Kalman update with a Student's t likelihood, and an inflated variance for outliers."""
    if math.isnan(measurement.radius_m):
        return state
    rows, degrees = [], PARAMETERS.degrees_of_freedom
    for weight, mean, covariance in zip(*state, strict=True):
        observation, noise = build_observation(measurement)
        innovation = measurement.position - observation @ mean
        variance = (observation @ covariance @ observation.conj()).real + noise
        density = stats.multivariate_t.pdf(
            [innovation.real, innovation.imag], shape=np.eye(2) * variance / 2, df=degrees
        )
        nis = 2 * abs(innovation) ** 2 / variance
        gain = covariance @ observation.conj() / (variance * max(1, (degrees + nis) / (degrees + 2)))
        posterior_covariance = (np.eye(3) - np.outer(gain, observation)) @ covariance
        rows.append((weight * density, mean + gain * innovation, posterior_covariance))
    weights, means, covariances = map(np.array, zip(*rows, strict=True))
    return ImmState(weights / weights.sum(), means, covariances)


def compute_estimate(state):
    position = state.mode_probabilities @ state.means[:, 0]
    variance = state.mode_probabilities @ (
        state.covariances[:, 0, 0].real + abs(state.means[:, 0] - position) ** 2
    )
    return position, math.sqrt(variance)


def run_filter(controls, measurements):
    """The filtered state at each time."""
    states = [
        update_state(build_initial_state(measurements[0].position, controls[1].has_steps), measurements[0])
    ]
    for control, measurement in zip(controls[1:], measurements[1:], strict=True):
        states.append(update_state(predict_state(mix_state(states[-1], control), control), measurement))
    return states


def run_smoother(controls, measurements):
    """The RTS recursion for each mode's state, and the backward recursion for the mode weights."""
    *earlier_states, smoothed = run_filter(controls, measurements)
    estimates = [compute_estimate(smoothed)]
    for filtered, control in zip(earlier_states[::-1], controls[:0:-1], strict=True):
        mixed, (transition, _, _) = mix_state(filtered, control), stack_dynamics(control)
        predicted = predict_state(mixed, control)
        gain = mixed.covariances @ compute_adjoint(transition) @ np.linalg.inv(predicted.covariances)
        mean = mixed.means + np.matvec(gain, smoothed.means - predicted.means)
        covariance = mixed.covariances + gain @ (
            smoothed.covariances - predicted.covariances
        ) @ compute_adjoint(gain)
        # The mixed state is conditioned on the next time's mode, so it takes that time's weights.
        estimates.append(compute_estimate(ImmState(smoothed.mode_probabilities, mean, covariance)))
        weight = filtered.mode_probabilities * (
            build_switching_matrix(control) @ (smoothed.mode_probabilities / mixed.mode_probabilities)
        )
        smoothed = ImmState(weight, mean, covariance)
    return estimates[::-1]


def simulate_track(has_steps, length=10):
    """A track from the origin with a compass offset, and no measurement at index 4."""
    random, position = np.random.default_rng(3), 0j
    controls, measurements = [CONTROLS["no steps"]], [Measurement(0j, 3.0)]
    for _ in range(1, length):
        steps = complex(*random.normal([2, 1], 0.5))
        position += steps * complex(np.exp(0.3j))
        steps *= has_steps
        controls.append(ControlInput(random.uniform(1, 3), has_steps, steps, abs(steps), False))
        measured = position + complex(*random.normal(0, 2, 2))
        measurements.append(Measurement(measured, random.uniform(2, 4)))
    measurements[4] = NO_MEASUREMENT
    return controls, measurements


@pytest.fixture
def state():
    random = np.random.default_rng(0)
    values = random.normal(size=(MODE_COUNT, 4, 3)) + 1j * random.normal(size=(MODE_COUNT, 4, 3))
    return ImmState(
        random.dirichlet(np.ones(MODE_COUNT)),
        values[:, 0].copy(),
        values[:, 1:] @ compute_adjoint(values[:, 1:]),
    )


def assert_states_equal(actual, expected, tolerance=1e-9):
    for name, values, expected_values in zip(ImmState._fields, actual, expected, strict=True):
        np.testing.assert_allclose(values, expected_values, rtol=tolerance, atol=tolerance, err_msg=name)


@for_each_control
def test_mixing_matches_mixture_moments(state, control):
    assert_states_equal(
        kalman.mix_modes(state, kalman.compute_mode_transition_matrix(control, PARAMETERS)),
        mix_state(state, control),
    )


@for_each_control
def test_predict_matches_matrix_formula(state, control):
    expected = predict_state(state, control)
    kalman.predict(state, control, PARAMETERS)
    assert_states_equal(state, expected)


@pytest.mark.parametrize(
    "measurement",
    [Measurement(1 + 1j, 3.0), Measurement(40 - 9j, 3.0), NO_MEASUREMENT],
    ids=["inlier", "outlier", "none"],
)
def test_update_matches_matrix_formula(state, measurement):
    expected = update_state(ImmState(*map(np.copy, state)), measurement)
    kalman.update(state, measurement, PARAMETERS)
    assert_states_equal(state, expected)


def test_packing_preserves_state_to_single_precision(state):
    packed = np.full(kalman.PACKED_SHAPE, np.nan, np.float32)
    kalman._pack_state(state, packed)
    assert_states_equal(kalman._unpack_state(packed), state, tolerance=1e-6)


@pytest.mark.parametrize("has_steps", [True, False])
def test_advance_packed_state_matches_reference_filter(has_steps):
    controls, measurements = simulate_track(has_steps)
    packed, position, estimates = np.zeros(kalman.PACKED_SHAPE, np.float32), 0j, []
    for control, measurement in zip(controls[1:], measurements[1:], strict=True):
        relative = measurement._replace(position=measurement.position - position)
        displacement, rms_error = kalman.advance_packed_state(
            packed, measurements[0].radius_m, control, relative, PARAMETERS
        )
        position += displacement
        estimates.append((position, rms_error))
    expected = [compute_estimate(state) for state in run_filter(controls, measurements)[1:]]
    np.testing.assert_allclose(estimates, expected, atol=1e-4)


@pytest.mark.parametrize("has_steps", [True, False])
def test_smoother_matches_rts_recursion(has_steps):
    track = simulate_track(has_steps)
    np.testing.assert_allclose(kalman.smooth_positions(*track, PARAMETERS), run_smoother(*track), atol=1e-6)


def test_smoother_matches_batch_conditioning_for_gaussian_errors_without_mode_switching(monkeypatch):
    controls, measurements = simulate_track(has_steps=True)
    observed = [
        index for index, measurement in enumerate(measurements) if not math.isnan(measurement.radius_m)
    ]
    initial, size, rows = build_initial_state(0j, has_steps=True), 3 * len(controls), []
    for mode in range(MODE_COUNT):
        # All states as one vector: x = A x + u + w, with the transitions below A's diagonal.
        transitions, offsets, noises = zip(
            *(build_dynamics(mode, control) for control in controls[1:]), strict=True
        )
        propagation = linalg.inv(np.eye(size) - np.pad(linalg.block_diag(*transitions), [(3, 0), (0, 3)]))
        mean = propagation @ np.concatenate([initial.means[mode], *offsets])
        covariance = (
            propagation @ linalg.block_diag(initial.covariances[mode], *noises) @ compute_adjoint(propagation)
        )
        observations, variances = zip(
            *(build_observation(measurement) for measurement in measurements), strict=True
        )
        observation = linalg.block_diag(*observations)[observed]
        innovation = np.array([measurements[index].position for index in observed]) - observation @ mean
        precision = linalg.inv(
            observation @ covariance @ compute_adjoint(observation) + np.diag(np.array(variances)[observed])
        )
        gain = covariance @ compute_adjoint(observation) @ precision
        log_likelihood = np.linalg.slogdet(precision)[1] - (innovation.conj() @ precision @ innovation).real
        posterior_variances = np.diag(covariance - gain @ observation @ covariance).real
        rows.append((log_likelihood, (mean + gain @ innovation)[::3], posterior_variances[::3]))
    log_likelihoods, positions, variances = map(np.array, zip(*rows, strict=True))
    weights = softmax(np.log(initial.mode_probabilities) + log_likelihoods)
    expected_positions = weights @ positions
    expected_rms_errors = np.sqrt(weights @ (variances + abs(positions - expected_positions) ** 2))

    monkeypatch.setattr(kalman, "compute_mode_transition_matrix", lambda *_: np.eye(MODE_COUNT))
    estimates = kalman.smooth_positions(controls, measurements, PARAMETERS._replace(degrees_of_freedom=1e8))
    np.testing.assert_allclose(
        estimates, np.column_stack([expected_positions, expected_rms_errors]), atol=1e-4
    )


def test_live_tracks_are_filtered_and_paths_are_smoothed():
    estimator, options, interval_s = build_estimator(), LocateOptions(best_effort=True), 10.0
    fixes = estimator.locate(QUERIES[:6], options).answers
    queries, fixes = zip(
        *(pair for pair in zip(QUERIES[:6], fixes, strict=True) if pair[1].floor == "1"), strict=True
    )
    assert len(queries) >= 3
    controls = [ControlInput(interval_s, False, 0j, 0.0, False)] * len(fixes)
    measurements = [Measurement(complex(fix.x, fix.y), fix.accuracy_m) for fix in fixes]
    observations = [TrackedObservation(index * interval_s, signals) for index, signals in enumerate(queries)]

    track, live_positions = None, []
    for observation in observations:
        result, (track,) = locate_observations(estimator, [observation._replace(track=track)], options)
        live_positions.append(complex(result.answers[0].x, result.answers[0].y))
    filtered = [compute_estimate(state)[0] for state in run_filter(controls, measurements)]
    np.testing.assert_allclose(live_positions, filtered, atol=2e-3)

    path_positions = [complex(fix.x, fix.y) for fix in locate_path(estimator, observations, options)]
    smoothed = [position for position, _ in run_smoother(controls, measurements)]
    assert np.abs(np.subtract(smoothed, filtered)).max() > 0.05
    np.testing.assert_allclose(path_positions, smoothed, atol=2e-3)
