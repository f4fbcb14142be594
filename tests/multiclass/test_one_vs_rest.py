import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn import multiclass as peer
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit.linear_model import LogisticRegression
from briskfit.multiclass import OneVsRestClassifier
from tests.linear_model.tables import dense

X, CODES = load_iris(return_X_y=True)
SEVERAL = np.column_stack([CODES == 0, CODES < 2, X[:, 1] > 3]).astype(int)


@parametrize_with_checks([OneVsRestClassifier(LogisticRegression())])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("inner", [LogisticRegression(), GaussianNB(), Ridge()])
@pytest.mark.parametrize(
    "y", [np.array(list("abc"))[CODES], CODES == 1, SEVERAL, sp.csr_array(SEVERAL)]
)
def test_answers_are_the_peers(inner, y):
    ours, theirs = (
        kind(inner).fit(X, y) for kind in (OneVsRestClassifier, peer.OneVsRestClassifier)
    )
    assert_array_equal(dense(ours.predict(X)), dense(theirs.predict(X)))
    assert (ours.multilabel_, ours.n_classes_) == (theirs.multilabel_, theirs.n_classes_)
    assert ours.label_binarizer_.y_type_ == theirs.label_binarizer_.y_type_
    for method in ("predict_proba", "decision_function"):
        assert hasattr(ours, method) == hasattr(theirs, method)
        if hasattr(ours, method):
            assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X))


def test_a_constant_first_label_does_not_change_the_others_threshold():
    y = np.column_stack([np.ones(len(X), int), SEVERAL])
    with pytest.warns(UserWarning, match="Every training row has the label 0"):
        model = OneVsRestClassifier(GaussianNB()).fit(X, y)
    assert_array_equal(model.predict(X), model.predict_proba(X) > 0.5)


@pytest.mark.parametrize("y", [CODES, CODES % 2])
def test_partial_fit_in_batches_equals_fit(y):
    model, order = OneVsRestClassifier(GaussianNB()), np.random.default_rng(0).permutation(len(y))
    for batch in np.split(order, 3):
        model.partial_fit(X[batch], y[batch], classes=np.unique(y))
    assert_allclose(
        model.predict_proba(X),
        OneVsRestClassifier(GaussianNB()).fit(X, y).predict_proba(X),
        atol=1e-6,
    )
    with pytest.raises(ValueError, match="not all among the classes"):
        model.partial_fit(X, y + 5)


def test_weights_are_routed():
    weights = np.arange(len(X)) % 3
    with config_context(enable_metadata_routing=True):
        inner = LogisticRegression().set_fit_request(sample_weight=True)
        model = OneVsRestClassifier(inner).fit(X, CODES, sample_weight=weights)
    assert_allclose(
        model.estimators_[1].coef_, LogisticRegression().fit(X, CODES == 1, weights).coef_
    )
