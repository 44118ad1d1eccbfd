"""Solves a `WalkGraph` for positions by sparse, robust least squares.

Positions z are complex numbers, so that a segment's stride and compass errors are one linear unknown c:

    odometry:  z[i] - z[i - 1] = c[segment] × displacement[i]
    radio:     z[i] = Σ weight[i, k] × z[neighbor[i, k]]
    prior:     c[segment] = rotation

The noise in the radio equations is smallest if the map shrinks, and the prior is what opposes that.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, splu

from radiomap.positioning.compiled import BoolArray, ComplexArray, FloatArray
from radiomap.positioning.mapping.walk_graph import WalkGraph

# Standard deviations. That of the odometry grows with the root of the step count.
STEP_STD_M, CORRECTION_STD = 0.27, 0.08
# For a typical reconstruction error. It exceeds the real error, which consecutive scans share.
RADIO_STD_M = 8.0
TYPICAL_RESIDUAL, RESIDUAL_OFFSET = 0.15, 0.1
# A weak prior at the survey's center gives a node that no equation constrains a finite position.
POSITION_STD_M = 3000.0
# Rounds of iteratively reweighted least squares with Cauchy weights.
ROUND_COUNT = 3
MAX_ITERATIONS = 300


def solve_positions(
    graph: WalkGraph, positions: ComplexArray, has_odometry: BoolArray, rotation: complex
) -> ComplexArray:
    """Return `positions`, of shape (node_count,), with an estimate in place of each NaN.

    Only the segments where `has_odometry` use their steps. `rotation` is the unit factor from the frame of
    the steps to that of the survey. At least one position must be known.
    """
    is_free = np.isnan(positions)
    center = positions[~is_free].mean()
    known = np.where(is_free, 0, positions - center)
    segments = np.flatnonzero(has_odometry)
    radio, odometry, odometry_stds_m = _build_equations(graph, segments)
    # Columns: every node's position, then every correction. Known positions move to the right-hand side.
    columns = np.flatnonzero(np.append(is_free, np.ones(len(segments), bool)))
    constants = np.append(known, np.zeros(len(segments)))
    radio_targets, odometry_targets = -(radio @ constants), -(odometry @ constants)
    radio, odometry = radio[:, columns], odometry[:, columns]
    is_position = columns < len(positions)
    prior_precisions = np.where(is_position, POSITION_STD_M**-2, CORRECTION_STD**-2)
    weighted_odometry = odometry.conj().T @ sparse.diags_array(odometry_stds_m**-2)
    chain_matrix = (weighted_odometry @ odometry + sparse.diags_array(prior_precisions)).tocsr()
    chain_vector = weighted_odometry @ odometry_targets + prior_precisions * ~is_position * rotation

    stds_m = RADIO_STD_M * (graph.residuals + RESIDUAL_OFFSET) / (TYPICAL_RESIDUAL + RESIDUAL_OFFSET)
    precisions, solution = stds_m**-2, np.where(is_position, 0, rotation)
    for _ in range(ROUND_COUNT):
        solution = _solve_normal_equations(
            chain_matrix, chain_vector, radio, radio_targets, precisions, solution
        )
        precisions = 1 / (stds_m**2 + np.abs(radio @ solution - radio_targets) ** 2)
    estimates = positions.copy()
    estimates[is_free] = center + solution[is_position]
    return estimates


def _build_equations(
    graph: WalkGraph, segments: np.ndarray
) -> tuple[sparse.csr_array, sparse.csr_array, FloatArray]:
    """Return the radio matrix, the odometry matrix of `segments`, and the odometry's standard deviations."""
    node_count, neighbor_count = graph.weights.shape
    column_count = node_count + len(segments)
    radio = sparse.csr_array(
        (
            np.column_stack([graph.weights.sum(axis=1), -graph.weights]).ravel(),
            np.column_stack([np.arange(node_count), graph.neighbors]).ravel(),
            np.arange(node_count + 1) * (neighbor_count + 1),
        ),
        (node_count, column_count),
    )
    nodes = np.flatnonzero(graph.continues_segment & np.isin(graph.segment_indices, segments))
    correction_columns = node_count + np.searchsorted(segments, graph.segment_indices[nodes])
    odometry = sparse.csr_array(
        (
            np.column_stack([-np.ones(len(nodes)), np.ones(len(nodes)), -graph.displacements[nodes]]).ravel(),
            np.column_stack([nodes - 1, nodes, correction_columns]).ravel(),
            np.arange(len(nodes) + 1) * 3,
        ),
        (len(nodes), column_count),
    )
    return radio, odometry, STEP_STD_M * np.sqrt(graph.step_counts[nodes] + 0.5)


def _solve_normal_equations(
    chain_matrix: sparse.csr_array,
    chain_vector: ComplexArray,
    radio: sparse.csr_array,
    radio_targets: ComplexArray,
    precisions: FloatArray,
    initial: ComplexArray,
) -> ComplexArray:
    """Solve by conjugate gradients, since factorizing the radio equations would fill in the matrix.

    The preconditioner has the odometry and the priors, which factorize in linear time, and part of the radio
    equations' diagonal.
    """
    transposed, shape = radio.T.tocsr(), chain_matrix.shape
    diagonal = transposed.multiply(transposed) @ precisions
    factors = splu((chain_matrix + sparse.diags_array(0.3 * diagonal)).tocsc())
    solution: ComplexArray = cg(
        LinearOperator(
            shape, lambda x: chain_matrix @ x + transposed @ (precisions * (radio @ x)), dtype=complex
        ),
        chain_vector + transposed @ (precisions * radio_targets),
        initial,
        rtol=0,
        atol=1e-4 * np.sqrt(shape[0]),
        maxiter=MAX_ITERATIONS,
        M=LinearOperator(shape, factors.solve, dtype=complex),
    )[0]
    return solution
