"""Two more distributions for the columns of `MixedNB`: Poisson counts and kernel densities."""

import numpy as np
from scipy.special import gammaln, kl_div, logsumexp, xlogy

from briskfit._core.estimator import Storable, expect, expect_array
from briskfit._core.kernel import Array, readonly
from briskfit.naive_bayes._base import Labels
from briskfit.naive_bayes._kernels import log_mixture

_CELLS_PER_BANDWIDTH = 4


class PoissonRates(Storable):
    """One column's mean count in each class, as if ``alpha`` more rows had the overall mean."""

    def __init__(self, values: Array, labels: Labels, alpha: float) -> None:
        weights = labels.weights * ~np.isnan(values)
        sums = np.bincount(labels.codes, weights * np.nan_to_num(values), labels.n_classes)
        sizes = np.bincount(labels.codes, weights, labels.n_classes)
        extra = np.where(sizes > 0, alpha, 1.0)
        self.rates = (sums + extra * sums.sum() / sizes.sum()) / (sizes + extra)

    def scores(self, values: Array) -> Array:
        counts = values[:, None]
        return xlogy(counts, self.rates) - self.rates - gammaln(counts + 1)

    def evidence(self, others: Array) -> Array:
        return kl_div(self.rates, others @ self.rates)

    def _check_state(self) -> None:
        expect_array("rates", self.rates, np.float64, None)


class KernelDensities(Storable):
    """One column's Gaussian kernel density in each class.

    The bandwidth is ``scale × 1.06 σ n^(-1/5)``. Values within one cell, a fraction of that wide,
    are merged, so that a prediction's cost does not grow with the training rows. ``centres`` are
    measured in bandwidths from the class's mean.
    """

    def __init__(
        self, values: Array, labels: Labels, means: Array, variances: Array, scale: float
    ) -> None:
        self.means, self.bandwidths = means.copy(), np.empty(labels.n_classes)
        self.centres: list[Array] = []
        self.shares: list[Array] = []
        usable = ~np.isnan(values) & (labels.weights > 0)
        for code in range(labels.n_classes):
            own = usable & (labels.codes == code)
            rows = own if own.any() else usable
            weights = labels.weights[rows]
            width = scale * 1.06 * np.sqrt(variances[code]) * max(weights.sum(), 1) ** -0.2
            points = (values[rows] - means[code]) / width
            _, cells = np.unique(np.rint(points * _CELLS_PER_BANDWIDTH), return_inverse=True)
            masses = np.bincount(cells, weights)
            self.bandwidths[code] = width
            self.centres.append(np.bincount(cells, weights * points) / masses)
            self.shares.append(masses / masses.sum())

    def scores(self, values: Array) -> Array:
        distinct, places = np.unique(values, return_inverse=True)
        scores = np.empty((len(self.means), len(distinct)))
        for code, (centres, shares) in enumerate(zip(self.centres, self.shares, strict=True)):
            points = (distinct - self.means[code]) / self.bandwidths[code]
            nearest = ((centres[1:] + centres[:-1]) / 2).searchsorted(points)
            log_mixture(points, nearest, readonly(centres), readonly(shares), scores[code])
        return (scores.T - np.log(self.bandwidths * np.sqrt(2 * np.pi)))[places]

    def evidence(self, others: Array) -> Array:
        evidence = np.empty(len(others))
        for code, (centres, shares) in enumerate(zip(self.centres, self.shares, strict=True)):
            scores = self.scores(self.means[code] + self.bandwidths[code] * centres)
            evidence[code] = shares @ (scores[:, code] - logsumexp(scores, axis=1, b=others[code]))
        return evidence

    def _check_state(self) -> None:
        for name in "means", "bandwidths":
            expect_array(name, getattr(self, name), np.float64, len(self.centres))
        for centres, shares in zip(self.centres, self.shares, strict=True):
            expect_array("centres", centres, np.float64, None)
            expect_array("shares", shares, np.float64, len(centres))
            expect(len(centres), "a density has no centres")
