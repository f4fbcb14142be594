import numpy as np
import pytest

from briskfit import ensemble, tree
from briskfit.tree import export_shap

shap = pytest.importorskip("shap")


def rows(n_classes):
    """A column of timestamps that float32 cannot tell apart, and one with missing cells."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = np.digitize(X[:, 0] + X[:, 1], [-0.5, 0.5][: n_classes - 1])
    X[:, 0] += 1.7e9
    X[(y == 0) & (rng.random(200) < 0.3), 1] = np.nan
    return X, y


@pytest.mark.parametrize(
    ("model", "n_classes", "method"),
    [
        (tree.DecisionTreeClassifier(max_leaf_nodes=9), 3, "predict_proba"),
        (tree.DecisionTreeRegressor(), 3, "predict"),
        (ensemble.RandomForestClassifier(5), 2, "predict_proba"),
        (ensemble.ExtraTreesRegressor(5), 3, "predict"),
        (ensemble.GradientBoostingRegressor(n_estimators=4, subsample=0.5), 3, "predict"),
        (ensemble.GradientBoostingClassifier(n_estimators=4), 3, "decision_function"),
        (ensemble.HistGradientBoostingRegressor(max_iter=4), 3, "predict"),
        (ensemble.HistGradientBoostingClassifier(max_iter=4), 2, "decision_function"),
        (ensemble.HistGradientBoostingClassifier(max_iter=4), 3, "decision_function"),
    ],
    ids=repr,
)
def test_the_values_add_up_to_the_models_answer(model, n_classes, method):
    X, y = rows(n_classes)
    explainer = shap.TreeExplainer(export_shap(model.set_params(random_state=0).fit(X, y)))
    total = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    np.testing.assert_allclose(total, getattr(model, method)(X), atol=1e-9)


def test_the_values_are_those_of_the_peers_tree():
    from sklearn.tree import DecisionTreeRegressor

    X = np.random.default_rng(0).integers(20, size=(300, 3)).astype(float)
    y = X[:, 0] * X[:, 1] + X[:, 2] ** 2
    ours = export_shap(tree.DecisionTreeRegressor(max_depth=3).fit(X, y))
    theirs = DecisionTreeRegressor(max_depth=3).fit(X, y)
    for background in (None, X[:20]):
        found, expected = (shap.TreeExplainer(m, background).shap_values(X) for m in (ours, theirs))
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_what_the_form_cannot_hold():
    X, y = [[0], [1], [2]], [0, 1, 0]
    with pytest.raises(ValueError, match=r"categories, and the columns \[0\]"):
        export_shap(tree.DecisionTreeClassifier(categorical_features=[0]).fit(X, y))
    with pytest.raises(ValueError, match="several outputs"):
        export_shap(tree.DecisionTreeClassifier().fit(X, np.column_stack([y, y])))
    with pytest.raises(ValueError, match="starts from a constant"):
        export_shap(ensemble.GradientBoostingRegressor(init=tree.DecisionTreeRegressor()).fit(X, y))
    with pytest.raises(TypeError, match="not ID3Classifier"):
        export_shap(tree.ID3Classifier().fit(X, y))
