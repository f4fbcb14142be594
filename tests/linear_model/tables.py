"""Small generated problems, in the shapes that send the solvers down each of their routes."""

import numpy as np
import scipy.sparse as sp

#: rows, columns, and the share of cells that are stored (None for an array)
SHAPES = {
    "tall": (300, 11, None),
    "thin": (150, 3, None),
    "wide": (60, 700, None),
    "sparse-tall": (1500, 40, 0.1),
    "sparse-wide": (200, 1200, 0.03),
}


def table(shape, seed=0):
    """X, a linear score of its first columns, and weights of which some are 0."""
    rows, columns, density = SHAPES.get(shape, shape)
    random = np.random.default_rng(seed)
    if density is None:
        X = random.normal(size=(rows, columns)) + random.normal(size=(rows, 1)) + 1
    else:
        X = sp.csr_array(
            random.random((rows, columns)) * (random.random((rows, columns)) < density)
        )
    score = X @ (random.normal(size=columns) * (np.arange(columns) < max(3, columns // 10)))
    noisy = (score - score.mean()) / score.std() + 0.5 * random.normal(size=rows)
    return X, noisy, random.integers(0, 4, rows).astype(float)


def labels(score, classes):
    return np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))


def dense(X):
    return X.toarray() if sp.issparse(X) else X
