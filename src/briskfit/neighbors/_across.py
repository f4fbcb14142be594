"""Add up eight vectors at once, each from its first lane to its last."""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

_LANES = 8


def _exchange(builder: Any, vectors: list[Any], gap: int) -> None:
    """Between vectors ``gap`` apart, swap the runs of ``gap`` lanes that lie off the diagonal."""
    lows = [lane + (_LANES - gap) * bool(lane & gap) for lane in range(_LANES)]
    picks = [ir.VectorType(ir.IntType(32), _LANES)([at + by for at in lows]) for by in (0, gap)]
    for first in range(_LANES):
        if not first & gap:
            pair = vectors[first], vectors[first + gap]
            vectors[first], vectors[first + gap] = (
                builder.shuffle_vector(*pair, pick) for pick in picks
            )


@intrinsic
def add_across(typing: Any, sums: Any, terms: Any) -> Any:
    """Add to lane i of ``sums`` each lane of ``terms[i]`` in turn, by transposing the eight."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total, vectors = args[0], [builder.extract_value(args[1], at) for at in range(_LANES)]
        for gap in 1, 2, 4:
            _exchange(builder, vectors, gap)
        for vector in vectors:
            total = builder.fadd(total, vector)
        return total

    return sums(sums, terms), emit
