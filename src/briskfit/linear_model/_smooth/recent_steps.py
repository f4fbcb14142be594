"""L-BFGS: the last few steps, and the changes in the gradient that they made, mend an inverse."""

from collections.abc import Callable

import numpy as np

from briskfit._core.kernel import Array, kernel
from briskfit.linear_model._table.tiles import inner

Inverse = Callable[[Array], Array]


@kernel(reorder=True)
def half_recursion(
    first: Array, second: Array, agreements: Array, order: Array, shares: Array, vector: Array
) -> None:
    """Either loop of the two: ``shares`` are 0 before the first, and carry over to the second."""
    for slot in order:
        shares[slot] = -shares[slot] - inner(first[slot], vector, len(vector)) / agreements[slot]
        source, share = second[slot], shares[slot]
        for index in range(len(vector)):
            vector[index] += share * source[index]


class RecentSteps:
    def __init__(self, size: int) -> None:
        length = min(max(1_000_000 // size, 4), 12)
        self._steps, self._changes = np.empty((2, length, size))
        self._agreements = np.empty(length)
        self.clear()

    def clear(self) -> None:
        self._slots: list[int] = []  # from the oldest to the newest
        self._scale = 1.0

    def __bool__(self) -> bool:
        return bool(self._slots)

    def add(
        self,
        direction: Array,
        length: float,
        gradients: tuple[Array, Array],
        inverse: Inverse | None,
    ) -> None:
        """A step against ``direction``, and the gradients before and after it.

        With ``inverse``, also rescale that to the curvature along the step.
        """
        free = [slot for slot in range(len(self._steps)) if slot not in self._slots]
        slot, shape = free[0] if free else self._slots.pop(0), direction.shape
        step = np.multiply(direction, -length, out=self._steps[slot].reshape(shape))
        change = np.subtract(gradients[1], gradients[0], out=self._changes[slot].reshape(shape))
        agreement = self._agreements[slot] = float(np.vdot(step, change))
        if agreement > 1e-300:
            self._slots.append(slot)
            if inverse is not None:
                self._scale = agreement / float(np.vdot(change, inverse(change)))

    def direction(self, gradient: Array, inverse: Inverse) -> Array:
        if not self._slots:
            return inverse(gradient)
        steps, changes, agreements = self._steps, self._changes, self._agreements
        vector, shares = gradient.flatten(), np.zeros(len(steps))
        half_recursion(steps, changes, agreements, np.array(self._slots[::-1]), shares, vector)
        vector = inverse(vector.reshape(gradient.shape)).ravel()
        vector *= self._scale
        half_recursion(changes, steps, agreements, np.array(self._slots), shares, vector)
        return vector.reshape(gradient.shape)
