"""Gauss-Newton descent on the mean position error."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.fit.parameters import ParameterName, perturb_parameters
from benchmarks.parallel import map_in_parallel
from radiomap.positioning.compiled import FloatArray
from radiomap.positioning.parameters import EstimatorParameters

# The finite-difference step: large enough to span the discontinuities where the set of neighbors changes.
PROBE_STEP = 0.2
DAMPING = 6e-4
STEP_SCALES = (0.0, 0.6, 1.2, 2.0, 3.0)

# For each case, an array of shape (scan_count, 3): the error along x, y and height, in meters.
Residuals = list[FloatArray]
ResidualFunction = Callable[[EstimatorParameters], Residuals]


class Linearization(NamedTuple):
    """Per case: the residuals, and the Jacobian of x and y, of shape (scan_count, 2, parameter_count)."""

    residuals: Residuals
    jacobians: list[FloatArray]


def compute_mean_errors(residuals: Residuals) -> FloatArray:
    """Return each case's mean 3D error in meters."""
    return np.array([np.linalg.norm(case_residuals, axis=1).mean() for case_residuals in residuals])


def linearize_residuals(
    compute_residuals: ResidualFunction,
    parameters: EstimatorParameters,
    names: Sequence[ParameterName],
    sign: int,
) -> Linearization:
    """Differentiate `compute_residuals` by the parameters `names`: forward if `sign` is 1, backward if -1."""
    steps = sign * PROBE_STEP * np.eye(len(names))
    base_residuals, *probes = map_in_parallel(
        compute_residuals, [parameters, *(perturb_parameters(parameters, names, step) for step in steps)]
    )
    jacobians = []
    for case_index, residuals in enumerate(base_residuals):
        # A prediction that changes floor is discontinuous, so its derivative is set to 0.
        changes = [
            np.where(probe[case_index][:, 2:] == residuals[:, 2:], (probe[case_index] - residuals)[:, :2], 0)
            for probe in probes
        ]
        jacobians.append(np.stack(changes, axis=2) / (sign * PROBE_STEP))
    return Linearization(base_residuals, jacobians)


def _solve_step(linearization: Linearization, weights: FloatArray) -> FloatArray:
    """Minimize the weighted sum of the cases' log mean errors, by iteratively reweighted least squares."""
    size = linearization.jacobians[0].shape[2]
    step = np.zeros(size)
    for _ in range(12):
        hessian, gradient = DAMPING * np.eye(size), np.zeros(size)
        for residuals, jacobian, weight, error in zip(
            *linearization, weights / weights.sum(), compute_mean_errors(linearization.residuals), strict=True
        ):
            squared_errors = ((residuals[:, :2] + jacobian @ step) ** 2).sum(axis=1) + residuals[:, 2] ** 2
            row_weights = np.repeat(
                weight / error / len(residuals) / np.sqrt(squared_errors + (0.3 * error) ** 2), 2
            )
            rows = jacobian.reshape(-1, size)
            hessian += rows.T @ (rows * row_weights[:, None])
            gradient += rows.T @ (row_weights * residuals[:, :2].ravel())
        step[:] = -np.linalg.solve(hessian, gradient)
    return step


def take_gauss_newton_step(
    compute_residuals: ResidualFunction,
    parameters: EstimatorParameters,
    names: Sequence[ParameterName],
    linearization: Linearization,
    weights: FloatArray,
) -> EstimatorParameters:
    """Take one step, with a line search over `STEP_SCALES`. A case of weight 0 does not affect it."""
    step = _solve_step(linearization, weights)
    candidates = [perturb_parameters(parameters, names, scale * step) for scale in STEP_SCALES]
    results = [linearization.residuals, *map_in_parallel(compute_residuals, candidates[1:])]
    return candidates[
        int(np.argmin([weights @ np.log(compute_mean_errors(residuals)) for residuals in results]))
    ]
