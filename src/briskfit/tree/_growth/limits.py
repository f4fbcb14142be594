"""How far a tree may grow."""

from dataclasses import dataclass

from briskfit._core.kernel import Array

UNLIMITED = 2**62


@dataclass(frozen=True)
class Limits:
    """A tree's parameters, resolved into counts."""

    max_features: int
    directions: Array  # per feature: its monotonic constraint
    random: bool = False
    max_depth: int = UNLIMITED
    max_leaves: int = 0  # 0 for depth-first growth
    min_split: int = 2
    min_rows: int = 1
    min_weight_fraction: float = 0.0
    min_impurity_decrease: float = 0.0
    branch_rows: int = 0  # a node of about this many rows is left as a bud, to be grown later

    @property
    def most_splits(self) -> int:
        return min(2 ** min(self.max_depth, 62), self.max_leaves or UNLIMITED) - 1
