"""The node layout that every binary tree shares.

Nodes lie in preorder, so a left child follows its parent and only the right one needs an offset:

    node    0    1    2    3    4            0
    jump    4    2    0    0    0          1   4
                                          2 3

A leaf has a jump of 0 and a threshold of NaN. No value is at most NaN, so a row that has reached
a leaf "goes right" and stays there, and a walk needs no test per level. Offsets are relative, so
trees can be joined and sliced without renumbering.

A split on categories keeps, in place of a threshold, the offset of a *subset*: the categories that
go left. A subset is a header and then either bits or, where that is shorter, sorted codes.
"""

import numpy as np

from briskfit._core.kernel import Array, helper, kernel

SPLIT = np.dtype([("threshold", "f8"), ("feature", "u4"), ("jump", "u4")], align=True)

# A node's flags.
MISSING_LEFT = 1
BY_SUBSET = 2


@helper
def subset_room(n_codes: int) -> int:
    """The most words that `write_subset` needs for this many codes."""
    return 2 * n_codes + 9


@helper
def write_subset(codes: Array, subsets: Array, offset: int) -> int:
    """Store ascending ``codes`` at ``offset``, and return the offset after them.

    The header is the number of words of bits, or minus the number of listed codes.
    """
    words = codes[len(codes) - 1] // 32 + 1 if len(codes) else 0
    if words >= subset_room(len(codes)):
        subsets[offset] = -len(codes)
        for place in range(len(codes)):
            subsets[offset + 1 + place] = codes[place]
        return offset + 1 + len(codes)
    subsets[offset] = words
    for word in range(words):
        subsets[offset + 1 + word] = 0
    for place in range(len(codes)):
        subsets[offset + 1 + codes[place] // 32] |= 1 << (codes[place] % 32)
    return offset + 1 + words


@helper
def in_subset(subsets: Array, offset: int, code: float) -> bool:
    if not 0 <= code < 2**31:
        return False
    header, whole = subsets[offset], np.int64(code)
    if header >= 0:
        word = whole >> 5
        return word < header and (subsets[offset + 1 + word] >> (whole & 31)) & 1 == 1
    first, length = offset + 1, -np.int64(header)
    while length > 1:
        half = length >> 1
        first += half * (subsets[first + half] <= whole)
        length -= half
    return subsets[first] == whole


@kernel
def lay_out(left: Array, right: Array, order: Array, jump: Array) -> None:
    """Put a tree given by its children (-1 at a leaf, always after their parent) into preorder.

    ``order[place]`` receives the old number of the node at each place, and ``jump`` its offset.
    """
    size = jump  # first each old node's subtree size, then its place
    for node in range(len(left) - 1, -1, -1):
        size[node] = 1 if left[node] < 0 else 1 + size[left[node]] + size[right[node]]
    size[0] = 0
    for node in range(len(left)):
        place = size[node]
        order[place] = node
        if left[node] >= 0:
            size[right[node]] = place + 1 + size[left[node]]
            size[left[node]] = place + 1
    for place in range(len(left)):
        node = order[place]
        order[place] |= (0 if left[node] < 0 else size[right[node]] - place) << 32
    for place in range(len(left)):
        jump[place] = order[place] >> 32
        order[place] &= 2**32 - 1


@kernel
def measure_depths(splits: Array, starts: Array, depths: Array) -> bool:
    """Fill in each node's depth, and say whether every tree is a whole tree in preorder.

    ``starts`` must ascend. Until a node is visited, ``depths`` holds where its subtree should end
    in the upper half of the word.
    """
    for tree in range(len(starts) - 1):
        depths[starts[tree]] = starts[tree + 1] << 32
        for node in range(starts[tree], starts[tree + 1]):
            end, depth = depths[node] >> 32, depths[node] & (2**32 - 1)
            right = node + np.int64(splits[node].jump)
            depths[node] = depth
            if right == node:
                if end != node + 1 or not np.isnan(splits[node].threshold):
                    return False
            elif node + 1 < right < end:
                depths[node + 1] = right << 32 | depth + 1
                depths[right] = end << 32 | depth + 1
            else:
                return False
    return True
