"""Solvers for the logistic loss, and the squared hinge and its twin for regression.

An `objective` gives the loss and gradient by the kernels of `passes`, and `curvature` its Hessian,
with `class_hessian` for several classes. `routes` chooses a `solver`.

For an L2 penalty that is `newton`, which learns from its `recent_steps`. It leaves `small_fits` to
the kernels of `small_newton` and `small_sparse`. On a wide table it has a `dual_start` by
`dual_sweeps`, and on text it works on `merged` columns.

For an L1 penalty it is `proximal` or, for one output, usually `by_columns`. Both copy a
`working_set` of columns for `column_kernels`. `textbook` has the classical optimisers.
"""
