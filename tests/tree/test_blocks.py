import numpy as np
import pytest

from briskfit._core.kernel import kernel
from briskfit.tree._growth.blocks import partition
from briskfit.tree._growth.few_values import bucket_few_values
from briskfit.tree._growth.sorting import new_pairs
from briskfit.tree._growth.sparse import sort_columns

rng = np.random.default_rng(0)


@kernel
def run_partition(rows, marks, spare):
    return partition(rows, marks, spare)


@pytest.mark.parametrize("size", [1, 7, 8, 9, 100])
def test_a_partition_is_stable_and_stays_within_its_rows(size):
    rows, left = rng.permutation(size + 16).astype(np.uint32), rng.random(size + 8) < 0.4
    own, chosen = rows[8:-8], left[:size]
    expected = np.concatenate([rows[:8], own[chosen], own[~chosen], rows[-8:]])
    marks = np.packbits(left, bitorder="little")
    assert run_partition(own, marks, np.empty(size, np.uint32)) == chosen.sum()
    np.testing.assert_array_equal(rows, expected)


@pytest.mark.parametrize(
    "values",
    [
        rng.normal(size=15),
        rng.normal(size=2000).round(1),
        rng.permutation(2.0 ** np.arange(-1074, 1024)),
        rng.uniform(-1, 1, 500) * np.finfo(float).max,
        rng.integers(40, size=500) * 5e-324,
    ],
    ids=["few", "ties", "geometric", "huge", "tiny"],
)
def test_sorting_is_stable_at_any_scale(values):
    ordered, rows = values.copy(), np.arange(len(values), dtype=np.int32)
    sort_columns(ordered, rows, np.array([0, len(values)]), new_pairs(len(values)))
    np.testing.assert_array_equal(rows, values.argsort(kind="stable"))
    np.testing.assert_array_equal(ordered, values[rows])


def test_up_to_255_values_get_a_bucket_each():
    columns = rng.normal(size=(2, 256))
    columns[0, :4] = -0.0, 0.0, np.nan, 1.0
    columns = np.tile(columns, 3)
    columns[0, 0] = 7
    codes, limits, sizes = bucket_few_values(columns)
    values, ranks = np.unique(columns[0], return_inverse=True)
    assert sizes.tolist() == [255, -1]
    np.testing.assert_array_equal(codes[0], ranks)
    np.testing.assert_array_equal(limits[0].reshape(2, -1)[:, :255], [values[:255]] * 2)
