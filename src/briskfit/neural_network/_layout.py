"""Where each layer's matrices lie in the flat, padded arrays that the kernels work on.

A layer's inputs end in a column of ones, so its intercepts are the last row of its weights:

    inputs (rows, fan_in + 1)  @  weights (fan_in + 1, fan_out)  ->  the next layer's inputs

Padding in weights and deltas is zero, and stays zero.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.kernel import Array
from briskfit.neural_network._product import TILE_ROWS, VECTOR_BYTES

#: One record per layer. A step is the distance between rows, and ``_at`` marks a first index.
LAYER = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("fan_in", "fan_out", "penalty_at"),
            *("weight_at", "weight_step", "transpose_at"),
            *("input_at", "input_step", "output_at", "output_step"),
        )
    ]
)


def whole_tiles(rows: int) -> int:
    return -(-rows // TILE_ROWS) * TILE_ROWS


class Layout:
    def __init__(self, widths: Sequence[int], rows: int, dtype: Any, sparse: bool) -> None:
        """``rows`` is the largest batch. Sparse inputs are read in place and get no room."""
        self.dtype, lanes = dtype, VECTOR_BYTES // np.dtype(dtype).itemsize

        def step(width: int) -> int:
            vectors = -(-width // lanes)
            return (vectors + (vectors % 8 == 0)) * lanes  # powers of two collide in the cache

        records, penalties, weights, transposes = [], 0, 0, 0
        input_at, input_step = 0, 0 if sparse else step(widths[0] + 1)
        for index in range(len(widths) - 1):
            fan_in, fan_out = widths[index : index + 2]
            output_at, output_step = input_at + whole_tiles(rows) * input_step, step(fan_out + 1)
            weight_places = weights, step(fan_out), transposes
            unit_places = input_at, input_step, output_at, output_step
            records.append((fan_in, fan_out, penalties, *weight_places, *unit_places))
            penalties += fan_in + 1
            weights += whole_tiles(fan_in + 1) * step(fan_out)
            transposes += fan_out * input_step if index else 0
            input_at, input_step = output_at, output_step
        self.layers = np.array(records, LAYER)
        self.weight_size, self.transpose_size = weights, transposes
        self.unit_size = input_at + whole_tiles(rows) * input_step
        self._places = [
            (at, step, fan_in + 1, fan_out) for fan_in, fan_out, _, at, step, *_ in records
        ]

    def views(self, flat: Array) -> list[Array]:
        """Each layer's weights, with the intercepts as the last row."""
        return [
            flat[at : at + rows * step].reshape(rows, step)[:, :columns]
            for at, step, rows, columns in self._places
        ]

    def pack(self, matrices: Sequence[Array] | None = None) -> Array:
        flat = aligned_zeros(self.weight_size, self.dtype)
        if matrices is not None:
            for view, matrix in zip(self.views(flat), matrices, strict=True):
                view[...] = matrix
        return flat

    def unpack(self, flat: Array) -> list[Array]:
        return [view.copy() for view in self.views(flat)]
