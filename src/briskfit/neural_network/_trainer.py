"""One network and one data set, laid out for the kernel."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.board import new_board
from briskfit._core.kernel import Array, readonly
from briskfit._core.rows import as_rows
from briskfit._core.threads import blocks, checkpoint, count_threads, run
from briskfit.neural_network._activations import RELU
from briskfit.neural_network._active import BAND_BYTES
from briskfit.neural_network._layout import Layout, whole_tiles
from briskfit.neural_network._optimisers import NO_STEP, Optimiser
from briskfit.neural_network._passes import run_batches
from briskfit.neural_network._product import TILE_ROWS
from briskfit.neural_network._propagation import Net, Workspace

_TILES_PER_BLOCK = 9
_SPARSE_PIECE = 1 << 15  # weights; each piece costs a search in every row
# Work is counted in weights times rows.
_BATCH_PER_THREAD = 1 << 18
_CALL_WORTH_THREADS = 1 << 22
_WORK_PER_CALL = 1 << 30
_ROWS_LIKE_A_STEP = 16
_ROWS_WORTH_BANDS = 64


class Trainer:
    """``matrices`` are the layers' weights, each with its intercepts as a last row.

    ``penalties`` has alpha for each of those rows. ``targets`` has a column per output or, under
    the multinomial loss, one of class numbers.
    """

    def __init__(
        self,
        X: Any,
        targets: Array,
        weights: Array | None,
        matrices: Sequence[Array],
        penalties: Sequence[Array],
        *,
        activation: int,
        loss: int,
        batch_size: int,
        dropout: float = 0.0,
        stepping: bool,
        n_jobs: int | None,
    ) -> None:
        self._X, self._targets, self._weights = as_rows(X), readonly(targets, X.dtype), weights
        self._penalties, self._size = penalties, batch_size
        widths = [X.shape[1], *(matrix.shape[1] for matrix in matrices)]
        sparse = self._X.columns is not None
        self.layout = layout = Layout(widths, batch_size, X.dtype, sparse)
        self._net = Net(
            layout.layers,
            layout.pack(),
            aligned_zeros(layout.transpose_size, X.dtype),
            np.concatenate(penalties).astype(X.dtype),
            activation,
            loss,
            1.0 - dropout,
        )
        self.load(matrices)

        unread = matrices[0].size * (1 - self._X.cells.size / X.shape[0] / X.shape[1])
        size = sum(matrix.size for matrix in matrices)
        self._batch_work = int(batch_size * (size - unread) + _ROWS_LIKE_A_STEP * size)
        in_bands = stepping and activation == RELU and batch_size >= _ROWS_WORTH_BANDS
        band = BAND_BYTES // X.dtype.itemsize if in_bands else 0
        cuts, pieces = _cut(batch_size, _TILES_PER_BLOCK), _cut_weights(widths, sparse, band)
        self._team = min(self._batch_work // _BATCH_PER_THREAD, max(len(cuts) - 1, len(pieces)))
        self._team = min(self._team, count_threads(n_jobs)) if self._team > 1 else 1
        steps = layout.layers["weight_step"].tolist()
        largest = max(
            whole_tiles(high - low) * steps[layer] * (1 + is_band)
            for layer, low, high, is_band in pieces
        )
        self._work = Workspace(
            aligned_zeros(layout.unit_size, X.dtype),
            aligned_zeros(layout.unit_size, X.dtype),
            aligned_zeros(self._team * largest if stepping else layout.weight_size, X.dtype),
            np.empty((batch_size, widths[-1]), X.dtype),
            np.empty(batch_size, np.int32),
            np.array(cuts),
            np.array(pieces),
            np.zeros((len(cuts) - 1 + len(pieces), 8)),
        )

    def load(self, matrices: Sequence[Array]) -> None:
        for view, matrix in zip(self.matrices(), matrices, strict=True):
            view[...] = matrix
        for layer, matrix in zip(self.layout.layers[1:], matrices[1:], strict=True):
            at, step = layer["transpose_at"], layer["input_step"]
            transpose = self._net.transposes[at : at + matrix.shape[1] * step].reshape(-1, step)
            transpose[:, : len(matrix) - 1] = matrix[:-1].T

    def matrices(self) -> list[Array]:
        """Views of the current weights."""
        return self.layout.views(self._net.weights)

    def epoch(self, order: Array, optimiser: Optimiser, key: int) -> tuple[float, float, Optimiser]:
        """Step through these rows. Returns their mean loss, the mean penalty, and the optimiser."""
        weights = np.ones(len(order)) if self._weights is None else self._weights[order]
        self._work.costs.fill(0)
        length = self._size * max(1, _WORK_PER_CALL // self._batch_work)
        for start in range(0, len(order), length):
            rows = slice(start, start + length)
            optimiser = self._run(order[rows], weights[rows], optimiser, key)
        costs, blocks = self._work.costs[:, 0].tolist(), len(self._work.row_cuts) - 1
        return sum(costs[:blocks]) / len(order), sum(costs[blocks:]) / len(order), optimiser

    def _run(self, order: Array, weights: Array, optimiser: Optimiser, key: int) -> Optimiser:
        batches = -(-len(order) // self._size)
        team = self._team if batches * self._batch_work > _CALL_WORTH_THREADS else 1
        data = self._X, self._targets, order, weights, self._net, self._work, optimiser, key
        board = new_board(len(self._work.costs))
        if team == 1:
            checkpoint()
            run_batches(*data, board, 0, self._team)
        else:
            run(lambda member: run_batches(*data, board, member, team), range(team), team)
        return optimiser._replace(steps=optimiser.steps + batches)

    def gradient(self, rows: Array) -> tuple[float, float, list[Array]]:
        """The mean loss over these rows, the penalty, and the gradient of their sum."""
        self._work.gradient.fill(0)
        nothing = self._work.gradient[:0]
        loss = self.epoch(rows, Optimiser(NO_STEP, 0.0, 0.0, 0.0, 0.0, 0, nothing, nothing), 0)[0]
        share = 1 / (len(rows) if self._weights is None else self._weights[rows].sum())
        gradients, penalty = [], 0.0
        sums = self.layout.views(self._work.gradient)
        for matrix, alphas, total in zip(self.matrices(), self._penalties, sums, strict=True):
            pull = matrix * alphas[:, None]
            penalty += (pull * matrix).sum() / 2
            gradients.append((total + pull) * share)
        return loss * len(rows) * share, penalty * share, gradients

    def deltas(self) -> list[Array]:
        """For the last batch, the weighted loss's derivative by each layer's raw outputs."""
        found = []
        for layer in self.layout.layers:
            at, step = layer["output_at"], layer["output_step"]
            padded = self._work.deltas[at : at + self._size * step].reshape(-1, step)
            found.append(padded[:, : layer["fan_out"]])
        return found


def _cut(rows: int, tiles: int) -> list[int]:
    """Boundaries of even blocks of whole tiles, at most so many each."""
    pairs = blocks(whole_tiles(rows) // TILE_ROWS, tiles)
    return [start * TILE_ROWS for start, _ in pairs] + [rows]


def _cut_weights(widths: Sequence[int], sparse: bool, band: int) -> list[tuple[int, ...]]:
    """Blocks of weights, so ordered that any run of them has its share of every layer.

    Unless ``band`` is 0, a hidden layer with enough dense inputs is cut into bands of that many.
    """
    pieces = []
    for layer, fan_in in enumerate(widths[:-1]):
        tiles = min(_TILES_PER_BLOCK, fan_in // TILE_ROWS // 2 + 1)
        banded = 0
        if sparse and layer == 0:
            tiles = _SPARSE_PIECE // (widths[1] * TILE_ROWS)
        elif 0 < 2 * band <= fan_in and layer < len(widths) - 2:
            banded = fan_in // band * band
            pieces += [(layer, low, low + band, 1) for low in range(0, banded, band)]
        cuts = _cut(fan_in + 1 - banded, tiles)
        pieces += [(layer, banded + low, banded + high, 0) for low, high in pairwise(cuts)]
    return sorted(pieces, key=lambda piece: (piece[1] + piece[2]) / (widths[piece[0]] + 1))
