"""What both k-means estimators share: how they start, and what they do once fitted."""

import warnings
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import check_array

from briskfit._core import params
from briskfit._core.distance import check_scale
from briskfit._core.estimator import Estimator, expect, expect_array
from briskfit._core.kernel import Array, readonly
from briskfit._core.targets import check_weights
from briskfit.cluster._rows import Rows, all_distances, as_rows
from briskfit.cluster._seeding import check_rows, seed_rows


class KMeansBase(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    _rules = {
        "n_clusters": params.integer(1),
        "init": params.one_of("k-means++", "random") | params.CALLABLE | params.ARRAY,
        "n_init": params.one_of("auto") | params.integer(1),
        "max_iter": params.integer(1),
        "tol": params.real(0),
        "verbose": params.VERBOSE,
        "random_state": params.RANDOM_STATE,
        "copy_x": params.BOOLEAN,
        "algorithm": params.one_of("lloyd", "elkan"),
        "batch_size": params.integer(1),
        "compute_labels": params.BOOLEAN,
        "max_no_improvement": params.integer(0) | params.NONE,
        "init_size": params.integer(1) | params.NONE,
        "reassignment_ratio": params.real(0),
        "n_jobs": params.N_JOBS,
    }
    #: What ``n_init="auto"`` means when the start is random.
    _random_starts: ClassVar[int]
    cluster_centers_: Array

    def _count_starts(self) -> int:
        if isinstance(self.init, str) or callable(self.init):
            automatic = 1 if self.init == "k-means++" else self._random_starts
            return automatic if self.n_init == "auto" else self.n_init
        if self.n_init not in ("auto", 1):
            warnings.warn(
                f"init gives the starting centres, so {type(self).__name__} runs once, though "
                f"n_init={self.n_init}.",
                RuntimeWarning,
                stacklevel=3,
            )
        return 1

    def _start(self, rows: Rows, random: Any) -> Array:
        init, count = self.init, self.n_clusters
        if isinstance(init, str):
            if init == "k-means++":
                return rows.take(seed_rows(rows, count, random))
            odds = rows.weights / rows.weights.sum()
            return rows.take(random.choice(rows.count, count, count > rows.count, odds))
        given = init(rows.X, count, random_state=random) if callable(init) else init
        given = given.toarray() if hasattr(given, "toarray") else given
        centres = check_array(given, dtype=rows.X.dtype, input_name="init")
        if centres.shape != (count, rows.X.shape[1]):
            raise ValueError(
                f"init needs {count} centres of {rows.X.shape[1]} columns; its shape is "
                f"{centres.shape}."
            )
        check_scale(self, centres, reference=False)
        return np.array(centres, np.float64, order="C")

    def _against_centres(self, X: Any) -> tuple[Any, Array]:
        """Checked rows, and the centres, which a user may have set by hand."""
        self._require("cluster_centers_")
        X, centres = check_rows(self, X, reset=False), readonly(self.cluster_centers_, np.float64)
        if centres.shape[1:] != X.shape[1:] or not len(centres):
            raise ValueError(
                f"cluster_centers_ has shape {centres.shape}, but X has {X.shape[1]} features."
            )
        check_scale(self, centres, reference=False)
        return X, centres

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return each row's cluster."""
        model = self.fit(X, sample_weight=sample_weight)
        return model.labels_ if getattr(self, "compute_labels", True) else model.predict(X)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return each row's distance to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> Array:
        """The number of each row's nearest centre; the lowest, if several are equally near."""
        X, centres = self._against_centres(X)
        return as_rows(X, None, self.n_jobs, centres).nearest(centres)

    def transform(self, X: Any) -> Array:
        """Each row's distance to each centre."""
        X, centres = self._against_centres(X)
        return all_distances(X, centres, self.n_jobs).astype(X.dtype, copy=False)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances to the nearest centres."""
        X, centres = self._against_centres(X)
        rows = as_rows(X, check_weights(sample_weight, X.shape[0]), self.n_jobs, centres)
        return -rows.inertia(centres, rows.nearest(centres))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _check_state(self) -> None:
        centres = self.cluster_centers_
        expect_array("cluster_centers_", centres, np.floating, None, self.n_features_in_)
        expect(centres.size and np.isfinite(centres).all(), "cluster_centers_ is not usable")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
