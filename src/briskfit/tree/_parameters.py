"""The parameters that trees and forests share, described once."""

from typing import Any

PARAMETERS = """max_depth : int, default=None
        The most splits between the root and a leaf.
    min_samples_split, min_samples_leaf : int or float
        The fewest rows in a node that is split, and in a leaf. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None
        How many columns a node draws. It draws more if none of them varies.
    max_leaf_nodes : int, default=None
        Grow best split first, up to this many leaves.
    min_impurity_decrease : float, default=0.0
        The least fall in the tree's mean impurity for which to split.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning.
    monotonic_cst : array of -1, 0 and 1, default=None
        Per column, whether the prediction must fall or rise with it. For one output; with two
        classes it applies to the probability of the second.
    categorical_features : mask, column numbers, column names or "from_dtype", default=None
        Columns to split by subsets. By default, a data frame's columns of category type.
    random_state : int, RandomState or None
        Draws columns, rows and thresholds, and breaks ties between columns.
    n_jobs : int, default=None
        Threads to use. None means all."""


def documented(cls: type) -> Any:
    """Put the shared `PARAMETERS` into a class's docstring."""
    cls.__doc__ = (cls.__doc__ or "").replace("{parameters}", PARAMETERS)
    if "\n    Parameters" not in cls.__doc__:  # Python 3.13 strips the indentation
        cls.__doc__ = cls.__doc__.replace(PARAMETERS, PARAMETERS.replace("\n    ", "\n"))
    return cls
