import collections
import datetime
import decimal
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import scipy.stats
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import briskfit
from briskfit.model_selection import GridSearchCV, RandomizedSearchCV
from briskfit.modelfile import _names
from tests.modelfile import peers

VALUES = [
    *(None, True, 2**80, -0.0, 0.1, np.nan, -np.inf, "é\ud800\n", b"\x00\xff"),
    *([1, [2.5, None]], (), (1, "a"), {1, 2}, frozenset("a"), {(1, 2): [], 3: {"k": np.inf}}),
    *(slice(1, None), range(0, 9, 2), decimal.Decimal("1.10"), pd.NA),
    *(datetime.date(2020, 2, 29), datetime.datetime(2020, 1, 1, 5, tzinfo=datetime.UTC)),
    *(np.float32(0.1), np.float64(2), np.int8(-3), np.str_("ab"), np.True_),
    *(np.datetime64("2020-01-01"), np.dtype("f4"), np.dtype(object), np.float64, float, np.log1p),
]
ARRAYS = [
    np.array(5),
    np.zeros((0, 3), np.float32),
    np.arange(12).reshape(3, 4).T,
    np.arange(40000.0).reshape(200, 200).T,
    np.arange(24).reshape(4, 6)[::2, ::-3],
    np.array([True, False]),
    np.array(["a", "好吃"]),
    np.array(["a", "好吃"], np.dtypes.StringDType()),
    np.array([["a", None], [1, 2.5]], object),
    np.array([(1.5, 2)], [("a", "f8"), ("b", "u4")]),
    np.ma.MaskedArray([1, 2], [True, False]),
]


@pytest.mark.parametrize("value", VALUES, ids=ascii)
def test_values(reloaded, value):
    found = reloaded(value)
    assert (type(found), repr(found)) == (type(value), repr(value))


def test_arrays(reloaded):
    for found, array in zip(reloaded(ARRAYS), ARRAYS, strict=True):
        assert (type(found), found.dtype, found.shape) == (type(array), array.dtype, array.shape)
        assert found.tolist() == array.tolist()
        assert found.flags.fnc == array.flags.fnc
        assert found.flags.writeable and found.flags.aligned


def test_another_byte_order_becomes_ours(reloaded):
    found = reloaded(np.arange(3, dtype=np.dtype("i4").newbyteorder()))
    assert found.dtype.isnative and found.tolist() == [0, 1, 2]


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_array, sp.csr_matrix, sp.coo_array])
def test_sparse(reloaded, kind):
    matrix = kind(np.triu(np.arange(6.0).reshape(2, 3)))
    found = reloaded(matrix)
    assert type(found) is (sp.csr_array if kind is sp.coo_array else kind)
    np.testing.assert_array_equal(found.toarray(), matrix.toarray())


def test_a_random_state_goes_on_where_it_was(reloaded):
    random = np.random.RandomState(3)
    random.normal()
    np.testing.assert_array_equal(reloaded(random).normal(size=5), random.normal(size=5))


def test_what_was_shared_stays_shared(reloaded):
    array, scaler = np.arange(3), StandardScaler()
    found = reloaded([array, scaler, {"again": (array, scaler)}, array.copy()])
    assert found[2]["again"][0] is found[0] and found[2]["again"][1] is found[1]
    assert not np.shares_memory(found[0], found[3])


def test_small_arrays_share_a_member_and_equal_models_give_equal_files(path):
    briskfit.save([np.arange(size) for size in range(500)], path)
    first = path.read_bytes()
    assert zipfile.ZipFile(path).namelist() == ["manifest.json", "arrays/0.npy"]
    briskfit.save(briskfit.load(path), path)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    "search",
    [
        GridSearchCV(
            make_pipeline(StandardScaler(), DummyRegressor(strategy="constant")),
            [{"dummyregressor__constant": range(3)}, {"dummyregressor": [DummyRegressor()]}],
            scoring=["r2", "neg_max_error"],
            refit="r2",
            cv=KFold(2, shuffle=True, random_state=0),
        ),
        RandomizedSearchCV(
            DummyRegressor(strategy="constant"),
            {"constant": scipy.stats.loguniform(0.1, b=9)},
            random_state=0,
        ),
    ],
)
def test_searches(reloaded, search):
    assert not hasattr(reloaded(search), "cv_results_")
    search = clone(search).fit(peers.X, peers.y)
    score = search.score(peers.X, peers.y)
    found = reloaded(search)
    assert found.score(peers.X, peers.y) == score
    assert pd.DataFrame(found.cv_results_).to_csv() == pd.DataFrame(search.cv_results_).to_csv()
    assert clone(found).fit(peers.X, peers.y).best_score_ == search.best_score_


def test_classes_are_named_without_their_inner_modules(path):
    briskfit.save(GridSearchCV(StandardScaler(), {}), path)
    parts = json.loads(zipfile.ZipFile(path).read("manifest.json"))["parts"]
    assert [part[1] for part in parts if part[0] == "object"] == [
        "sklearn.preprocessing.StandardScaler",
        "briskfit.model_selection.GridSearchCV",
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("version", ["installed", "1.9", "1.10"])
def test_the_allow_list_loads_across_versions_of_scikit_learn(path, version):
    if version == "installed":
        briskfit.save(peers.cases(), path)
    else:
        path = peers.FILES / f"scikit-learn-{version}.brisk"
    for model, inputs, expected in briskfit.load(path):
        np.testing.assert_allclose(peers.output(model, inputs), expected, 1e-9, 1e-12)
        if inputs:
            clone(model).fit(*peers.INPUTS[inputs])
    parts = json.loads(zipfile.ZipFile(path).read("manifest.json"))["parts"]
    assert {part[1] for part in parts if part[0] == "object"} == {
        f"{module}.{name}" for module, names in _names._CLASSES.items() for name in names.split()
    }


class Subclass(GridSearchCV):
    pass


def cycle():
    loop = []
    loop.append(loop)
    return loop


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            make_pipeline(FunctionTransformer(lambda X: X)),
            r"Pipeline.steps\[0\]\[1\].func: <lambda> is code",
        ),
        (GridSearchCV(DummyRegressor(), {}, scoring=make_scorer(r2_score)), "scoring: .* is code"),
        ({"best": SVC()}, r"dict\['best'\]: .*cannot hold a sklearn.svm.*SVC"),
        (Subclass(DummyRegressor(), {}), "cannot hold a .*Subclass"),
        (collections.namedtuple("Pair", "a b")(1, 2), "cannot hold a .*Pair"),
        (cycle(), "contains itself"),
        (nested(101), "nested more than 100 deep"),
    ],
)
def test_what_cannot_be_stored_is_named_and_the_old_file_stays(path, model, message):
    path.write_text("old")
    with pytest.raises(briskfit.ModelFileError, match=message):
        briskfit.save(model, path)
    assert path.read_text() == "old"


def test_a_model_that_would_not_load_is_not_saved(path):
    search = GridSearchCV(DummyRegressor(), {}).fit(peers.X, peers.y)
    search.best_estimator_ = 5
    with pytest.raises(briskfit.ModelFileError, match="best_estimator_ is not an estimator"):
        briskfit.save(search, path)
