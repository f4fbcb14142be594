"""Solvers for squared error.

All start from `rows`. `least_squares` serves no penalty or an L2 one, with `conjugate_gradients`
for sparse rows and `single_precision` for `float32` ones, and `leave_one_out` many L2 ones at once.
`lasso` serves an L1 penalty by running `coordinate_descent` and `exact_step` on `columns`, and
`multitask` one that several targets share.
"""
