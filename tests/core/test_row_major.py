import numpy as np
import pytest

from briskfit._core.row_major import take_block


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("start", "stop"), [(0, 301), (7, 290), (300, 301)])
def test_a_block_holds_the_same_rows_in_c_order(dtype, order, start, stop):
    X = np.arange(301 * 70).reshape(301, 70).astype(dtype, order)
    block = take_block(X, start, stop)
    np.testing.assert_array_equal(block, X[start:stop].astype(np.float64), strict=True)
    assert block.flags.c_contiguous
    assert not block.flags.writeable
