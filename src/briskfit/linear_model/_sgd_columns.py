"""Leave out of a sparse fit the columns that no row has, as most of a hashed table's are.

Steps only shrink such a column's coefficients, all by one factor. So a single empty column stands
in for them all: it starts at 1 and ends as that factor.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.scaling import Scaling
from briskfit._core.used_columns import few_used
from briskfit.linear_model._sgd_start import is_zero


class UsedColumns(NamedTuple):
    table: Any  # of these columns, and last the empty one
    numbers: Array
    from_zero: bool  # whether every coefficient starts at 0

    def of_scaling(self, scaling: Scaling | None) -> Scaling | None:
        if scaling is None:
            return None
        offset, scale = (each[self.numbers] for each in scaling)
        return Scaling(np.append(offset, 0.0), np.append(scale, 1.0))

    def of_coef(self, coef: Array) -> Array:
        few = np.zeros((len(coef), len(self.numbers) + 1))
        if not self.from_zero:
            few[:, :-1], few[:, -1] = coef.take(self.numbers, axis=1), 1
        return few

    def restore(self, few: Array, start: Array, *, in_place: bool = False) -> Array:
        """All the coefficients, from those that the fit found and those that it started with."""
        coef: Any
        if self.from_zero:
            coef = np.zeros(start.shape)
        else:
            factors = few[:, -1:].astype(start.dtype)
            coef = np.multiply(start, factors, out=start if in_place else np.empty(start.shape))
        for whole, found in zip(coef, few, strict=True):
            whole[self.numbers] = found[:-1]
        return coef


def used_columns(X: Any, coef: Array, shrinks_alike: bool) -> UsedColumns | None:
    """None if it would not pay, or if the others' coefficients matter in more than one factor."""
    if (used := few_used(X)) is None or not (shrinks_alike or is_zero(coef)):
        return None
    return UsedColumns(used.table(X, spare=1), used.numbers, not shrinks_alike)
