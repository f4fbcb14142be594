"""Back-propagation over mini-batches.

Each batch has two phases, whose tasks a team of threads shares:

1. by blocks of rows: the forward pass, the loss, and each layer's deltas on the way back;
2. by blocks of weights: their gradient over the whole batch, and at once the optimiser's step.

No sum is split between tasks, so the result does not depend on who does which.
"""

from briskfit._core.board import claim, meet
from briskfit._core.kernel import Array, kernel
from briskfit._core.random import derive
from briskfit._core.rows import Rows
from briskfit._core.sums import sum_of
from briskfit.neural_network._optimisers import NO_STEP, Optimiser
from briskfit.neural_network._propagation import Net, Workspace, propagate
from briskfit.neural_network._updates import learn_piece


@kernel
def run_batches(
    X: Rows,
    targets: Array,
    order: Array,
    weights: Array,
    net: Net,
    work: Workspace,
    optimiser: Optimiser,
    key: int,
    board: Array,
    member: int,
    team: int,
) -> None:
    """One member's part in the batches of ``order``, whose rows have these ``weights``.

    Under `NO_STEP`, ``costs`` and ``gradient`` receive plain weighted sums. Otherwise ``costs``
    receives each batch's objective times its number of rows.
    """
    size, blocks, pieces = work.row_cuts[-1], len(work.row_cuts) - 1, len(work.pieces)
    scratch = work.gradient[len(work.gradient) // team * member :]
    for batch in range(-(-len(order) // size)):
        rows, row_weights = order[batch * size :][:size], weights[batch * size :][:size]
        share, step_number = 1 / sum_of(row_weights), optimiser.steps + batch + 1
        factor = 1.0 if optimiser.kind == NO_STEP else share * len(rows)
        finished = 0
        for turn in range(blocks):
            task = (turn + member * blocks // team) % blocks
            if claim(board, task, 2 * batch + 1):
                first, last = work.row_cuts[task], work.row_cuts[task + 1]
                block = rows[first:last], row_weights[first:last]
                mask = derive(key, step_number)
                cost = propagate(X, targets, block[0], block[1], first, net, work, mask)
                work.costs[task, 0] += factor * cost
                finished += 1
        meet(board, finished, batch * (blocks + pieces) + blocks)
        finished = 0
        for turn in range(pieces):
            task = (turn + member * pieces // team) % pieces
            if claim(board, blocks + task, 2 * batch + 2):
                piece = work.pieces[task]
                cost = learn_piece(
                    X, rows, piece, net, work, optimiser, scratch, share, step_number
                )
                work.costs[blocks + task, 0] += factor * cost
                finished += 1
        meet(board, finished, (batch + 1) * (blocks + pieces))
