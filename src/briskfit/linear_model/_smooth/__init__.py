"""Solvers for the logistic loss, and the squared hinge and its twin for regression.

An `objective` gives the loss and gradient by the kernels of `passes`, and `curvature` its Hessian.
`routes` chooses a solver: `newton` for an L2 penalty or `proximal` for an L1 one. `newton` leaves a
narrow table to `small_newton`, and starts on a wide one from `dual_start`, whose kernel is in
`dual_sweeps`. `textbook` has the classical optimisers, for teaching.
"""
