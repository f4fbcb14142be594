import numpy as np
import pytest
from sklearn import metrics as peer

from briskfit.auto._metrics import METRICS, interval
from briskfit.auto._pooling import Pool, opinion


@pytest.mark.parametrize("n_classes", [2, 4])
def test_class_metrics_agree_with_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(0, n_classes, 300), rng.integers(0, 3, 300).astype(float)
    shares = rng.integers(1, 6, (300, n_classes)) + np.eye(n_classes)[y]  # with ties
    shares /= shares.sum(axis=1, keepdims=True)
    two, answers, given = n_classes == 2, shares.argmax(axis=1), {"sample_weight": weights}
    averaged = given | {"average": "binary" if two else "macro"}
    expected = {
        "accuracy": peer.accuracy_score(y, answers, **given),
        "balanced accuracy": peer.balanced_accuracy_score(y, answers, **given),
        "precision": peer.precision_score(y, answers, **averaged),
        "recall": peer.recall_score(y, answers, **averaged),
        "F1": peer.f1_score(y, answers, **averaged),
        "AUC": peer.roc_auc_score(y, shares[:, 1] if two else shares, multi_class="ovr", **given),
        "log loss": peer.log_loss(y, shares, **given),
    }
    found = {
        name: METRICS[name].prepare(y, shares, 1 if two else None)(weights) for name in expected
    }
    assert found == pytest.approx(expected)


def test_number_metrics_agree_with_scikit_learn():
    y, errors = np.random.default_rng(0).normal(size=(2, 100))
    y += 1e9
    functions = peer.root_mean_squared_error, peer.mean_absolute_error, peer.r2_score
    for name, function in zip(("RMSE", "MAE", "R2"), functions, strict=True):
        assert METRICS[name](y, y + errors) == pytest.approx(function(y, y + errors))


def test_copies_do_not_narrow_an_interval():
    errors = np.random.default_rng(0).normal(size=400)
    low, high = interval("RMSE", np.zeros(400), errors)
    assert high - low == pytest.approx(2 * 1.96 / np.sqrt(2 * 400), rel=0.25)
    units = np.tile(np.arange(400), 4)
    assert interval("RMSE", np.zeros(1600), errors[units], units=units) == pytest.approx(
        (low, high)
    )
    assert interval("accuracy", np.zeros(10, int), np.eye(2)[[0] * 10]) == pytest.approx(
        (0.7225, 1), abs=1e-3
    )


def test_pooling_mends_overconfidence_and_ignores_noise():
    rng = np.random.default_rng(0)
    odds, noise = rng.normal(size=(2, 20_000))
    y, baseline = (rng.logistic(size=20_000) < odds).astype(int), np.full(2, 0.5)
    chances = (1 / (1 + np.exp(np.outer(each, [1, -1]))) for each in (2 * odds, noise))
    opinions = [opinion(each, np.arange(2), baseline, 1e-5) for each in chances]
    assert Pool(opinions, y, baseline).choose([1e-3] * 2) == pytest.approx({0: 0.5}, abs=0.03)
    numbers = Pool([2 * odds, noise], odds + rng.normal(size=20_000), np.array(0.0))
    assert numbers.choose([1e-3] * 2) == pytest.approx({0: 0.5}, abs=0.03)
