"""An interacting multiple model (IMM) Kalman filter for a pedestrian, and its Rauch-Tung-Striebel smoother.

Positions are complex numbers in meters, so one multiplication rotates and scales a step. The state of
each mode is

    position   the device's position
    rate       the factor in  position += rate × input
    bias       the autocorrelated part of the scan error, in units of the scan's error radius

and a scan measures  position + radius × bias.

    mode             input          rate
    VELOCITY         elapsed time   a random velocity. This mode ignores steps, which limits their harm.
    COMPASS          the steps      near 1: the compass is about right, and the stride length is estimated
    HEADING_OFFSET   the steps      unconstrained: the compass offset is estimated too

Without steps the last two modes are stationary. Bar-Shalom, Li and Kirubarajan, "Estimation with
Applications to Tracking and Navigation", describes the IMM filter and the smoother.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from radiomap.positioning.compiled import FloatArray, compiled, compiled_with_gil
from radiomap.positioning.parameters import TrackerParameters

ComplexArray = NDArray[np.complexfloating[Any, Any]]

VELOCITY_MODE, COMPASS_MODE, HEADING_OFFSET_MODE = range(3)
POSITION, RATE, BIAS = range(3)
MODE_COUNT = STATE_SIZE = 3
# The variance of an unknown position.
DIFFUSE_VARIANCE_M2 = 1e6
# The prior of a mode that should win only on strong evidence: VELOCITY with steps, the others without.
RARE_MODE_PRIOR = 0.0005
# With steps, the time constant of mode switching. A short one would prevent estimating a compass offset.
SWITCHING_TIME_CONSTANT_S = 15.0
# The standard deviation of the COMPASS mode's rate, and the distance over which an estimated rate decays.
COMPASS_RATE_STD, RATE_DECAY_DISTANCE_M = 0.05, 1000.0
# One row per mode: its probability, then for each state variable the real and imaginary parts of its mean
# and its row of the covariance.
PACKED_SHAPE = (MODE_COUNT, 1 + 2 * STATE_SIZE + STATE_SIZE**2)


class ImmState(NamedTuple):
    """Probabilities (modes,), means (modes, 3) and covariances (modes, 3, 3) of the filter's modes."""

    mode_probabilities: FloatArray
    means: ComplexArray
    covariances: ComplexArray


class ControlInput(NamedTuple):
    """Motion since the last update. With `resets_position`, the new position is independent of the old."""

    elapsed_s: float
    has_steps: bool
    step_displacement: complex
    step_distance_m: float
    resets_position: bool


class Measurement(NamedTuple):
    """A single-scan position and its 68% error radius, which is NaN if there is no measurement."""

    position: complex
    radius_m: float


@compiled
def _get_mode_priors(has_steps: bool, parameters: TrackerParameters) -> tuple[float, float, float]:
    if has_steps:
        return (
            RARE_MODE_PRIOR,
            1 - RARE_MODE_PRIOR - parameters.heading_offset_prior,
            parameters.heading_offset_prior,
        )
    return 1 - RARE_MODE_PRIOR, 0.8 * RARE_MODE_PRIOR, 0.2 * RARE_MODE_PRIOR


@compiled
def initialize_state(measurement: Measurement, has_steps: bool, parameters: TrackerParameters) -> ImmState:
    """Return the diffuse prior updated with a track's first `measurement`."""
    state = _allocate_state()
    rate_std = (parameters.speed_m_per_s, COMPASS_RATE_STD, 1.0)
    for mode in range(MODE_COUNT):
        state.mode_probabilities[mode] = _get_mode_priors(has_steps, parameters)[mode]
        state.means[mode, POSITION], state.means[mode, RATE] = measurement.position, mode == COMPASS_MODE
        state.covariances[mode, POSITION, POSITION] = DIFFUSE_VARIANCE_M2
        state.covariances[mode, RATE, RATE] = rate_std[mode] ** 2
        state.covariances[mode, BIAS, BIAS] = 1
    update(state, measurement, parameters)
    return state


@compiled
def _allocate_state() -> ImmState:
    shape = (MODE_COUNT, STATE_SIZE, STATE_SIZE)
    return ImmState(np.zeros(MODE_COUNT), np.zeros(shape[:2], np.complex128), np.zeros(shape, np.complex128))


@compiled
def compute_mode_transition_matrix(control: ControlInput, parameters: TrackerParameters) -> FloatArray:
    """Return the Markov matrix (modes, modes) of probabilities from the row's mode to the column's."""
    time_constant_s = SWITCHING_TIME_CONSTANT_S if control.has_steps else parameters.mode_time_constant_s
    persistence = math.exp(-control.elapsed_s / time_constant_s)
    priors = _get_mode_priors(control.has_steps, parameters)
    mode_transitions = np.empty((MODE_COUNT, MODE_COUNT))
    for source in range(MODE_COUNT):
        for target in range(MODE_COUNT):
            mode_transitions[source, target] = (1 - persistence) * priors[target] + persistence * (
                source == target
            )
    return mode_transitions


@compiled
def mix_modes(state: ImmState, mode_transitions: FloatArray) -> ImmState:
    """Return the state after the IMM mixing step. Rates are not mixed: their units differ by mode."""
    mixed, offset = _allocate_state(), np.empty(STATE_SIZE, np.complex128)
    for target in range(MODE_COUNT):
        for source in range(MODE_COUNT):
            mixed.mode_probabilities[target] += (
                state.mode_probabilities[source] * mode_transitions[source, target]
            )
        for source in range(MODE_COUNT):
            weight = (
                state.mode_probabilities[source]
                * mode_transitions[source, target]
                / mixed.mode_probabilities[target]
            )
            for row in range(STATE_SIZE):
                mixed.means[target, row] += weight * state.means[target if row == RATE else source, row]
        for source in range(MODE_COUNT):
            weight = (
                state.mode_probabilities[source]
                * mode_transitions[source, target]
                / mixed.mode_probabilities[target]
            )
            for row in range(STATE_SIZE):
                offset[row] = 0 if row == RATE else state.means[source, row] - mixed.means[target, row]
            for row in range(STATE_SIZE):
                for column in range(STATE_SIZE):
                    entry = state.covariances[source, row, column]
                    if source != target and (row == RATE or column == RATE):
                        entry = state.covariances[target, RATE, RATE] * (row == column)
                    entry += offset[row] * offset[column].conjugate()
                    mixed.covariances[target, row, column] += weight * entry
    return mixed


@compiled
def predict(state: ImmState, control: ControlInput, parameters: TrackerParameters) -> ComplexArray:
    """Apply x = F x and P = F P F* + Q in place. Return each mode's transition matrix F (modes, 3, 3)."""
    transitions = np.zeros((MODE_COUNT, STATE_SIZE, STATE_SIZE), np.complex128)
    for mode in range(MODE_COUNT):
        mean, covariance = state.means[mode], state.covariances[mode]
        if mode == VELOCITY_MODE:
            # An integrated Ornstein-Uhlenbeck velocity.
            time_constant_s, variance = parameters.velocity_time_constant_s, parameters.speed_m_per_s**2
            decay = math.exp(-control.elapsed_s / time_constant_s)
            # The bias decays as if the device walked at 1 m/s.
            mean_rate, distance_m = 0.0, control.elapsed_s
            rate_gain = complex(time_constant_s * (1 - decay))
            position_noise = (
                variance
                * time_constant_s
                * (2 * control.elapsed_s - time_constant_s * (3 - 4 * decay + decay**2))
            )
            cross_noise = variance * time_constant_s * (1 - decay) ** 2
        else:
            variance, mean_rate = (COMPASS_RATE_STD**2, 1.0) if mode == COMPASS_MODE else (1.0, 0.0)
            distance_m, rate_gain = control.step_distance_m, control.step_displacement
            decay = math.exp(-distance_m / RATE_DECAY_DISTANCE_M)
            position_noise = (
                parameters.step_noise_m2_per_m * distance_m + parameters.drift_m2_per_s * control.elapsed_s
            )
            cross_noise = 0.0
        bias_decay = math.exp(-distance_m / parameters.bias_decay_distance_m)
        if control.resets_position:
            position_noise, bias_decay = DIFFUSE_VARIANCE_M2, 0.0
        transition = transitions[mode]
        transition[POSITION, POSITION], transition[POSITION, RATE] = 1, rate_gain
        transition[RATE, RATE], transition[BIAS, BIAS] = decay, bias_decay
        # F is upper triangular, so rows and then columns can be replaced in order.
        for row in range(STATE_SIZE):
            mean[row] = transition[row, row] * mean[row] + (rate_gain * mean[RATE] if row == POSITION else 0)
            for column in range(STATE_SIZE):
                rate_term = rate_gain * covariance[RATE, column] if row == POSITION else 0
                covariance[row, column] = transition[row, row] * covariance[row, column] + rate_term
        for column in range(STATE_SIZE):
            for row in range(STATE_SIZE):
                rate_term = rate_gain.conjugate() * covariance[row, RATE] if column == POSITION else 0
                covariance[row, column] = transition[column, column] * covariance[row, column] + rate_term
        mean[RATE] += (1 - decay) * mean_rate
        covariance[POSITION, POSITION] += position_noise
        covariance[POSITION, RATE] += cross_noise
        covariance[RATE, POSITION] += cross_noise
        covariance[RATE, RATE] += variance * (1 - decay**2)
        covariance[BIAS, BIAS] += 1 - bias_decay**2
    return transitions


@compiled
def update(state: ImmState, measurement: Measurement, parameters: TrackerParameters) -> None:
    """Apply the Kalman update in place, with Student's t errors so that an outlier has little effect."""
    if math.isnan(measurement.radius_m):
        return
    degrees_of_freedom, cross_covariance = parameters.degrees_of_freedom, np.empty(STATE_SIZE, np.complex128)
    for mode in range(MODE_COUNT):
        mean, covariance = state.means[mode], state.covariances[mode]
        observation = (
            complex(1),
            0j,
            complex(measurement.radius_m * math.sqrt(parameters.bias_variance_fraction)),
        )
        innovation = measurement.position
        variance = measurement.radius_m**2 * (1 - parameters.bias_variance_fraction)
        for row in range(STATE_SIZE):
            cross_covariance[row] = 0
            for column in range(STATE_SIZE):
                cross_covariance[row] += covariance[row, column] * observation[column].conjugate()
            innovation -= observation[row] * mean[row]
            variance += (observation[row] * cross_covariance[row]).real
        # The normalized innovation squared.
        nis = 2 * (innovation.real**2 + innovation.imag**2) / variance
        likelihood = (1 + nis / degrees_of_freedom) ** (-1 - degrees_of_freedom / 2) / variance
        state.mode_probabilities[mode] *= likelihood
        variance *= max(1.0, (degrees_of_freedom + nis) / (degrees_of_freedom + 2))
        for row in range(STATE_SIZE):
            kalman_gain = cross_covariance[row] / variance
            mean[row] += kalman_gain * innovation
            for column in range(STATE_SIZE):
                covariance[row, column] -= kalman_gain * cross_covariance[column].conjugate()
    total_probability = state.mode_probabilities.sum()
    for mode in range(MODE_COUNT):
        state.mode_probabilities[mode] = max(state.mode_probabilities[mode] / total_probability, 1e-9)


@compiled
def combine_estimates(state: ImmState) -> tuple[complex, float]:
    """Return the mean position over all modes, and its RMS error in meters."""
    position, variance = 0j, 0.0
    for mode in range(MODE_COUNT):
        position += state.mode_probabilities[mode] * state.means[mode, POSITION]
    position /= float(state.mode_probabilities.sum())
    for mode in range(MODE_COUNT):
        mode_variance = state.covariances[mode, POSITION, POSITION].real
        variance += state.mode_probabilities[mode] * (
            mode_variance + abs(state.means[mode, POSITION] - position) ** 2
        )
    return position, math.sqrt(max(variance, 0.0))


@compiled_with_gil
def advance_packed_state(
    packed: FloatArray,
    initial_radius_m: float,
    control: ControlInput,
    measurement: Measurement,
    parameters: TrackerParameters,
) -> tuple[complex, float]:
    """Run one filter cycle on `packed` (`PACKED_SHAPE`) in place. Return the position and its RMS error.

    Positions are relative to the previous estimate, which keeps them small enough for single precision.
    An all-zero `packed` denotes a track with a single fix, whose error radius is `initial_radius_m`.
    """
    if packed[VELOCITY_MODE, 0] == 0:
        state = initialize_state(Measurement(0j, initial_radius_m), control.has_steps, parameters)
    else:
        state = _unpack_state(packed)
    state = mix_modes(state, compute_mode_transition_matrix(control, parameters))
    predict(state, control, parameters)
    update(state, measurement, parameters)
    position, rms_error_m = combine_estimates(state)
    for mode in range(MODE_COUNT):
        state.means[mode, POSITION] -= position
    _pack_state(state, packed)
    return position, rms_error_m


@compiled
def _pack_state(state: ImmState, packed: FloatArray) -> None:
    """A covariance is Hermitian: its real parts go above the diagonal, and its imaginary ones below."""
    for mode in range(MODE_COUNT):
        packed[mode, 0] = state.mode_probabilities[mode]
        for row in range(STATE_SIZE):
            offset = 1 + row * (2 + STATE_SIZE)
            packed[mode, offset], packed[mode, offset + 1] = (
                state.means[mode, row].real,
                state.means[mode, row].imag,
            )
            for column in range(STATE_SIZE):
                entry = state.covariances[mode, row, column]
                packed[mode, offset + 2 + column] = entry.real if column >= row else entry.imag


@compiled
def _unpack_state(packed: FloatArray) -> ImmState:
    state = _allocate_state()
    for mode in range(MODE_COUNT):
        state.mode_probabilities[mode] = packed[mode, 0]
        for row in range(STATE_SIZE):
            offset = 1 + row * (2 + STATE_SIZE)
            state.means[mode, row] = complex(packed[mode, offset], packed[mode, offset + 1])
            for column in range(STATE_SIZE):
                component = packed[mode, offset + 2 + column] * (1 + 0j if column >= row else 1j)
                state.covariances[mode, row, column] += component
                if column != row:
                    state.covariances[mode, column, row] += component.conjugate()
    return state


def smooth_positions(
    controls: Sequence[ControlInput], measurements: Sequence[Measurement], parameters: TrackerParameters
) -> list[tuple[complex, float]]:
    """Return the position and its RMS error at each measurement, given all `measurements`.

    `controls[i]` leads to `measurements[i]`. The backward pass runs on each mode separately:
    C = P F* (F P F* + Q)⁻¹,  x += C (x' - F x).
    """
    state = initialize_state(measurements[0], any(control.has_steps for control in controls), parameters)
    cycles = []
    for control, measurement in zip(controls[1:], measurements[1:], strict=True):
        mode_transitions = compute_mode_transition_matrix(control, parameters)
        mixed = mix_modes(state, mode_transitions)
        predicted = _copy_state(mixed)
        transition = predict(predicted, control, parameters)
        cycles.append((state.mode_probabilities, mode_transitions, mixed, transition, predicted))
        state = _copy_state(predicted)
        update(state, measurement, parameters)
    estimates = [combine_estimates(state)]
    for filtered_probabilities, mode_transitions, mixed, transition, predicted in reversed(cycles):
        gain = _compute_adjoint(np.linalg.solve(predicted.covariances, transition @ mixed.covariances))
        mean = mixed.means + (gain @ (state.means - predicted.means)[..., None])[..., 0]
        correction = state.covariances - predicted.covariances
        covariance = mixed.covariances + gain @ correction @ _compute_adjoint(gain)
        estimates.append(combine_estimates(ImmState(state.mode_probabilities, mean, covariance)))
        backward_weights = mode_transitions @ (state.mode_probabilities / mixed.mode_probabilities)
        state = ImmState(filtered_probabilities * backward_weights, mean, covariance)
    return estimates[::-1]


def _copy_state(state: ImmState) -> ImmState:
    return ImmState(state.mode_probabilities.copy(), state.means.copy(), state.covariances.copy())


def _compute_adjoint(matrices: ComplexArray) -> ComplexArray:
    return matrices.conj().swapaxes(1, 2)
