"""What the kernels of the histogram grower share.

Sums are kept in fixed point. A row is a *pair* of integers: its gradient, and its *mass*, which
has the hessian in the upper bits and a count of one in the lower:

    | gradient, 64 bits | hessian | count |

One vector addition therefore serves all three sums. Integers add exactly, so a histogram is the
same however its rows were shared among threads, and a parent's minus one child's is exactly the
other child's. Values and gains stay in these units until a tree is finished.

Where every hessian is 1, the count says it all, and a row may be *packed* in one integer, which is
quicker to add. That is done for any tree whose gradients keep enough digits beside the count.

Rows are cut into one *shard* per thread. Within each shard, the rows of a node lie together.
"""

from typing import NamedTuple

import numpy as np

from briskfit._core.kernel import Array

GROUP = 32  # the most columns tallied in one pass
LANES = 8  # cuts tried at once; each column's histogram is padded to a multiple of this
STRIDE = 2 * 264  # words per column in a tally; a power of two would crowd the cache's sets


def _record(integers: str, reals: str = "") -> np.dtype[np.void]:
    fields = [(name, "i8") for name in integers.split()] + [(name, "f8") for name in reals.split()]
    return np.dtype(fields, align=True)


#: ``size`` buckets, then one for the missing, at ``start`` to ``stop`` of a histogram. ``wide`` is
#: the column's place in `Extras.wide`, or -1. ``trend`` is its monotonic constraint.
COLUMN = _record("size start stop wide categorical has_missing trend")

#: The right child is ``left + 1``, and a leaf's ``left`` is 0. ``slot`` is where the node's
#: histogram is, or -1. ``cut`` is the last bucket on the left, or the offset of a subset, and
#: ``above`` the first on the right that holds any rows. In a finished tree, ``place`` is the
#: node's number in preorder, and ``size`` counts the nodes of its subtree.
NODE = _record(
    "gradient mass parent left depth slot feature cut above flags place size",
    "value lower upper gain",
)

#: The settings of a fit, and the units of the tree that is growing.
RULES = _record(
    "max_leaves max_depth min_rows min_split best_first bounded "
    "unit_hessians skip_weightless packed count_bits subsets_used",
    "l2 least_hessian column_share learning_rate longest_step gradient_scale hessian_scale",
)

#: The step that the team is on. It divides the node ``parent`` unless that is -1, and builds the
#: histogram of ``small`` from its rows and that of ``large`` by subtraction, with the same proviso.
#: With ``by_rows`` each thread tallies its own shard, and otherwise its own columns.
AGENDA = _record("kind score parent small large by_rows n_nodes")


class Table(NamedTuple):
    """The bucket of every cell, laid out once for tallying and once for dividing."""

    by_row: Array  # uint8 (rows, columns)
    by_column: Array  # uint8 (columns, rows)
    columns: Array  # COLUMN


class Extras(NamedTuple):
    """For categories, wide columns and limits on columns. None spares their compile time."""

    wide: Array  # uint32 (some columns, rows): the buckets of those with too many for a byte
    ranking: Array  # int64 (shards, 4, most buckets): scratch for sorting categories
    allowed: Array  # uint8 (2, columns): what the small and the large node may split on
    subsets: Array  # int32
    group_starts: Array  # int64: the groups of columns that may interact, if that is limited
    group_members: Array  # int64
    on_path: Array  # uint8 per column, and all zero between uses


class Rows(NamedTuple):
    pairs: Array  # int64: two words per row, or one if packed
    order: Array  # uint32: row numbers, shard by shard and node by node; then as much to spare
    spans: Array  # int64 (shards, nodes, 2): where each node starts and stops in ``order``
    sides: Array  # uint8: for each bucket of the column being split, 1 if it goes left


class Histograms(NamedTuple):
    tallies: Array  # int64 (shards, words): pairs by bucket, and all zero between steps
    slots: Array  # int64 (slots, 2, buckets): running sums of gradients and of masses
    offers: Array  # int64 (columns, 2, 2): for those nodes, each column's best (gain, cut)
    shares: Array  # int64: the first column that each thread scans, then the end
