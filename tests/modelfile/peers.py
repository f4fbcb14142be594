"""One fitted object of each scikit-learn class on the allow-list, with its output.

``python -m tests.modelfile.peers`` stores them for the installed version of scikit-learn, so that
the tests can load them under every other.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
import sklearn
from sklearn import compose, decomposition, dummy, impute, multioutput, pipeline
from sklearn import feature_selection as select
from sklearn import model_selection as split
from sklearn import preprocessing as prepare
from sklearn.feature_extraction import DictVectorizer

import briskfit

FILES = Path(__file__).parent / "files"

X = np.abs(np.sin(np.arange(96.0) ** 2)).reshape(24, 4)
y = np.arange(24) % 2
GROUPS = np.arange(24) // 4
HOLES = np.where(X < 0.1, np.nan, X)
FRAME = pd.DataFrame({"age": HOLES[:, 0], "fare": X[:, 1], "port": ["é", "b", None, "b"] * 6})
INPUTS = {
    "numbers": (X, y),
    "holes": (HOLES, y),
    "frame": (FRAME, y),
    "words": (FRAME[["port"]].fillna("c"), y),
    "outputs": (X, np.c_[y, 1 - y]),
    "labels": (["b", "a", "c"],),
    "sets": ([["b"], ["a", "c"]],),
    "records": ([{"a": 1, "b": "x"}, {"b": "y"}],),
}


def _models():
    guess, pca = dummy.DummyClassifier(), decomposition.PCA(2)
    first = {"importance_getter": "components_", "n_features_to_select": 2}
    columns = compose.make_column_transformer(
        (impute.SimpleImputer(add_indicator=True), FRAME.columns[:1]),
        (
            prepare.OneHotEncoder(min_frequency=7, sparse_output=False),
            compose.make_column_selector("port"),
        ),
        ("drop", slice(0, 1)),
        remainder="passthrough",
    )
    return {
        "numbers": [
            *(getattr(prepare, f"{name}Scaler")() for name in ("MaxAbs", "MinMax", "Robust")),
            *(getattr(select, f"Select{name}")(alpha=1) for name in ("Fdr", "Fpr", "Fwe")),
            prepare.Binarizer(threshold=0.5),
            prepare.KBinsDiscretizer(3),
            prepare.PolynomialFeatures(),
            prepare.PowerTransformer(),
            prepare.QuantileTransformer(n_quantiles=5),
            pipeline.make_union(prepare.Normalizer(), prepare.FunctionTransformer(np.log1p)),
            pipeline.make_pipeline(prepare.StandardScaler(), pca, guess),
            decomposition.TruncatedSVD(random_state=np.random.RandomState(0)),
            select.GenericUnivariateSelect(param=50),
            select.SelectKBest(select.chi2, k=2),
            select.SelectPercentile(percentile=50),
            select.VarianceThreshold(0.01),
            select.SelectFromModel(pca, importance_getter="components_"),
            select.RFE(pca, **first),
            select.RFECV(
                pipeline.make_pipeline(pca, guess),
                min_features_to_select=3,
                importance_getter="named_steps.pca.components_",
                cv=2,
            ),
            select.SequentialFeatureSelector(guess, n_features_to_select=1, cv=2),
            compose.TransformedTargetRegressor(
                dummy.DummyRegressor(), func=np.log1p, inverse_func=np.expm1
            ),
        ],
        "holes": [impute.KNNImputer(), impute.MissingIndicator()],
        "frame": [pipeline.make_pipeline(columns).set_output(transform="pandas")],
        "words": [prepare.OrdinalEncoder(), prepare.TargetEncoder()],
        "outputs": [
            multioutput.MultiOutputClassifier(guess),
            multioutput.MultiOutputRegressor(dummy.DummyRegressor()),
        ],
        "labels": [prepare.LabelBinarizer(), prepare.LabelEncoder()],
        "sets": [prepare.MultiLabelBinarizer()],
        "records": [DictVectorizer()],
    }


def _splitters():
    seeded = "GroupShuffleSplit RepeatedKFold RepeatedStratifiedKFold ShuffleSplit"
    plain = "GroupKFold KFold LeaveOneGroupOut LeaveOneOut StratifiedGroupKFold StratifiedKFold"
    return [
        *(getattr(split, name)(random_state=0) for name in seeded.split()),
        *(getattr(split, name)() for name in plain.split()),
        split.LeavePGroupsOut(2),
        split.LeavePOut(1),
        split.PredefinedSplit(GROUPS),
        split.StratifiedShuffleSplit(random_state=0),
        split.TimeSeriesSplit(),
    ]


def output(model, inputs):
    if inputs is None:
        with warnings.catch_warnings(action="ignore"):  # some splitters ignore the groups
            return next(model.split(X, y, GROUPS))[1]
    found = (model.predict if hasattr(model, "predict") else model.transform)(INPUTS[inputs][0])
    return found.toarray() if sp.issparse(found) else np.asarray(found, float)


def cases():
    """(model, the name of its input, its output) for each."""
    fitted = [
        (sklearn.clone(model).fit(*INPUTS[inputs]), inputs)
        for inputs, models in _models().items()
        for model in models
    ]
    fitted += [(splitter, None) for splitter in _splitters()]
    return [(model, inputs, output(model, inputs)) for model, inputs in fitted]


if __name__ == "__main__":
    version = ".".join(sklearn.__version__.split(".")[:2])
    briskfit.save(cases(), FILES / f"scikit-learn-{version}.brisk")
