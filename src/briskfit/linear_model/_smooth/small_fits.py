"""Lay out a problem for the kernels that make a whole fit."""

import numpy as np

from briskfit._core.kernel import Array, readonly
from briskfit.linear_model._smooth import small_newton, small_sparse
from briskfit.linear_model._smooth.objective import Objective, Penalty
from briskfit.linear_model._table.tiles import TILE_ROWS, padded, padded_zeros


def dense(
    objective: Objective,
    penalty: Penalty,
    start: Array,
    limits: small_newton.Limits,
    stride: int = 1,
) -> tuple[Array, int]:
    """`small_newton.descend`, for a dense design and one output."""
    size, rows, direction = len(start), len(objective.y), objective.intercept_direction(penalty)
    problem = small_newton.Problem(
        objective.source,
        objective.targets,
        readonly(np.empty((rows, 0))),
        float(penalty.l2),
        np.zeros(size) if direction is None else direction,
        size - (not objective.intercept),
        stride,
    )
    space, weights = padded_zeros(TILE_ROWS + padded(size) + 3, size), np.empty(rows)
    tile, hessian, (params, gradient, step) = space[:TILE_ROWS], space[TILE_ROWS:-3], space[-3:]
    tile[:, size - 1], params[:size], objective.targets.curvatures[:] = 1, start[:, 0], 0
    sample = np.empty_like(objective.design.rows), weights, readonly(weights)
    scratch = small_newton.Scratch(tile, np.empty(TILE_ROWS), hessian, gradient, step, *sample)
    iterations = small_newton.descend(problem, limits, params, scratch)
    return params[:size, None].copy(), iterations


def sparse(
    objective: Objective, penalty: Penalty, start: Array, limits: small_newton.Limits, scales: Array
) -> tuple[Array, int, bool]:
    """`small_sparse.descend`, for a sparse design without a shift, and one output."""
    params, ridges = start[:, 0].copy(), np.full(len(start), float(penalty.l2))
    ridges[-1] /= (penalty.intercept_scaling or np.inf) ** 2
    problem = small_sparse.Problem(
        objective.source, objective.targets, ridges, objective.spread()[0], scales
    )
    scratch = small_sparse.scratch_for(len(params))
    steps, done = small_sparse.descend(problem, limits, params, scratch)
    return params[:, None], steps, done
