"""The door for ``X``: whatever comes out of here is safe to hand to a kernel."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import validate_data

from briskfit._core.frames import column_names, common_type
from briskfit._core.kernel import Array, kernel, readonly
from briskfit._core.threads import blocks, run

FLOATS = (np.float64, np.float32)
_CELLS_PER_BLOCK = 1 << 20


class Compressed(NamedTuple):
    """A CSR or CSC matrix as kernels take it: one index type, and nothing writable."""

    data: Array
    indices: Array  # int32
    indptr: Array  # int64


def compressed(matrix: Any, dtype: Any = None) -> Compressed:
    return Compressed(
        readonly(matrix.data, dtype),
        readonly(matrix.indices, np.int32),
        readonly(matrix.indptr, np.int64),
    )


def check_features(
    estimator: Any,
    X: Any,
    *,
    reset: bool,
    dtypes: tuple[Any, ...] = FLOATS,
    sparse: str | tuple[str, ...] = (),
    finite: bool | str = True,
) -> Any:
    """``X`` as a 2-D array, in any memory order, or as a sparse matrix in canonical form.

    ``reset`` records the number and names of the columns, as ``fit`` does; otherwise they are
    compared. A type that is not in ``dtypes`` becomes the first of them, and likewise for the
    formats in ``sparse``. ``finite`` is True, "allow-nan", or False if the caller will see to it.
    """
    is_sparse = type(X) is not np.ndarray and sp.issparse(X)
    if is_sparse:
        X = check_sparse(X)
    if (plain := plain_features(estimator, X, reset, dtypes, sparse)) is not None:
        X = _canonical(plain) if is_sparse else plain
    else:
        X = validate_data(
            estimator,
            X,
            reset=reset,
            dtype=list(dtypes),
            accept_sparse=sparse or False,
            ensure_all_finite=False,
        )
        X = _canonical(X) if sp.issparse(X) else np.asarray(X)
    if finite:
        check_finite(estimator, X, allow_nan=finite == "allow-nan")
    return X


def plain_features(
    estimator: Any,
    X: Any,
    reset: bool,
    dtypes: tuple[Any, ...] = FLOATS,
    sparse: str | tuple[str, ...] = (),
) -> Any:
    """What ``validate_data`` would make of a plainly valid ``X``, far sooner, or else None.

    Neither the values nor a sparse matrix's indices are looked at.
    """
    if type(X) is np.ndarray:
        dtype = X.dtype
    elif sp.issparse(X):
        accepted = X.format in ("csr", "csc") and X.format in sparse and X.dtype in dtypes
        return X if accepted and _columns_agree(estimator, X, reset) else None
    elif (dtype := common_type(X)) is None:
        return None
    if dtype not in dtypes:
        if dtype.kind not in "biuf" or dtypes[0] is not np.float64:
            return None
        dtype = dtypes[0]
    return np.asarray(X, dtype) if _columns_agree(estimator, X, reset) else None


def plain_cells(estimator: Any, X: Any, reset: bool) -> Any:
    """`plain_features` for an ensemble, which leaves it to its members to convert the cells."""
    dtype = X.dtype if type(X) is np.ndarray or sp.issparse(X) else common_type(X)
    if dtype is None or dtype.kind not in "biuf":
        return None
    return plain_features(estimator, X, reset, (dtype,), ("csr", "csc"))


def check_columns(estimator: Any, X: Any, *, reset: bool) -> Any:
    """``X`` as it is, after recording or comparing the number and names of its columns."""
    if not _columns_agree(estimator, X, reset):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    return X


def _columns_agree(estimator: Any, X: Any, reset: bool) -> bool:
    """Whether ``X`` is a table with cells, and the columns expected. ``reset`` records them."""
    names = [] if type(X) is np.ndarray or sp.issparse(X) else column_names(X)
    if names is None or len(shape := X.shape) != 2 or 0 in shape:
        return False
    state = vars(estimator)
    if reset:
        estimator.n_features_in_ = shape[1]
        if names:
            estimator.feature_names_in_ = np.array(names, object)
        else:
            state.pop("feature_names_in_", None)
        return True
    known = state.get("feature_names_in_")
    same_names = not names if known is None else bool(names) and names == np.asarray(known).tolist()
    return same_names and shape[1] == getattr(estimator, "n_features_in_", None)


def check_finite(estimator: Any, X: Any, *, allow_nan: bool = False) -> None:
    """Raise if ``X`` holds infinity or, unless allowed, NaN."""
    values = X.data if not isinstance(X, np.ndarray) else X
    if values.dtype.kind != "f":
        return
    if values.size <= _CELLS_PER_BLOCK or not values.flags.forc or values.dtype not in FLOATS:
        found = np.count_nonzero(np.isinf(values) if allow_nan else np.isfinite(values))
        suspect = found if allow_nan else values.size - found
    else:
        cells = readonly(values.ravel("K"))
        counts = run(
            lambda block: _count_unusable(cells[block[0] : block[1]], allow_nan),
            blocks(len(cells), _CELLS_PER_BLOCK),
            getattr(estimator, "n_jobs", None),
        )
        suspect = np.sum(counts)
    if suspect and not get_config()["assume_finite"]:
        name = type(estimator).__name__
        assert_all_finite(values, allow_nan=allow_nan, estimator_name=name, input_name="X")


@kernel
def _count_unusable(cells: Array, allow_nan: bool) -> int:
    count = 0
    for index in range(len(cells)):
        size = abs(cells[index])
        count += (size == np.inf) | ((size != size) & (not allow_nan))
    return count


def check_sparse(matrix: Any) -> Any:
    """The matrix, unless its indices point outside it: SciPy's own routines don't look."""
    if max(matrix.shape) >= 2**31:
        raise ValueError(f"A sparse matrix of shape {matrix.shape} has a side of 2**31 or more.")
    if matrix.format == "lil":
        matrix = matrix.tocsr()  # copies the lists, and follows none of their indices
    if matrix.format in ("csr", "csc", "bsr") and matrix.ndim == 2:
        outer, inner = matrix.shape[::-1] if matrix.format == "csc" else matrix.shape
        if matrix.format == "bsr":
            outer, inner = outer // matrix.blocksize[0], inner // matrix.blocksize[1]
        starts = matrix.indptr
        sound = (
            len(starts) == outer + 1
            and starts[0] == 0
            and starts[-1] <= len(matrix.indices) == len(matrix.data)
            and (starts[:-1] <= starts[1:]).all()
            and _all_below(matrix.indices[: starts[-1]], inner)
        )
    elif matrix.format == "coo":
        sound = all(map(_all_below, matrix.coords, matrix.shape))
    else:
        sound = True
    if not sound:
        raise ValueError(f"The sparse matrix has indices outside its shape, {matrix.shape}.")
    return matrix


def _all_below(indices: Array, stop: int) -> bool:
    """Read as unsigned, a negative index is huge, so one pass checks both ends."""
    return indices.size == 0 or indices.view(f"u{indices.itemsize}").max() < stop


def _canonical(matrix: Any) -> Any:
    """The matrix with sorted indices and repeated cells summed. The caller's is left as it is."""
    if not getattr(matrix, "has_canonical_format", True):
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix
