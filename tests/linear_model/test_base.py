import numpy as np
import pytest
import scipy.sparse as sp

from briskfit.linear_model._base import LinearClassifier, SparseCoefficients


class ByHand(LinearClassifier, SparseCoefficients):
    def __init__(self, coef):
        self.coef_, self.intercept_, self.n_jobs = coef, np.arange(len(coef)), None
        self.classes_ = np.array(list("abc"))

    def fit(self, X, y):
        return self


@pytest.mark.parametrize("rows", [1, 5000])
@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_scores_are_the_product(rows, container):
    random = np.random.default_rng(0)
    X, coef = random.normal(size=(rows, 4)), random.normal(size=(3, 4))
    expected, model = X @ coef.T + [0, 1, 2], ByHand(coef)
    for change in (model.sparsify, model.densify):
        change()._check_state()
        np.testing.assert_allclose(model.decision_function(container(X)), expected)
        assert (model.predict(container(X)) == model.classes_[expected.argmax(axis=1)]).all()


@pytest.mark.parametrize("coefficient", [0.0, 1.0])
@pytest.mark.parametrize("cell", [np.nan, np.inf])
@pytest.mark.parametrize(("outputs", "order"), [(3, "C"), (1, "C"), (1, "F")])
def test_a_bad_cell_is_refused_whatever_its_coefficient(coefficient, cell, outputs, order):
    X = np.ones((5000, 4), order=order)
    X[77, 2] = cell
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        ByHand(np.full((outputs, 4), coefficient)).predict(X)
