import io
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.metrics import roc_auc_score

import briskfit
from briskfit.tables import TableEncoder, TableError, load_table
from briskfit.tables._usable import unusable_columns

FORMS = ["codes", "all-codes", "scaled", "weighted", "ramps", "sparse", "counts"]


def mixed(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    shop, good = rng.integers(0, 100, rows), rng.random(rows) < 0.5
    frame = pl.DataFrame(
        {
            "n": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(1e9, 1, rows)),
            "few": rng.choice(["a", "b", "c"], rows),
            "shop": [f"s{number}" for number in shop],
            "when": rng.integers(0, 10**14, rows).astype("datetime64[us]"),
            "text": [f"{'很好吃' if g else '太慢了'} order {n % 7}x" for n, g in enumerate(good)],
        }
    )
    return frame, shop, good


def dense(X):
    return X.toarray() if sp.issparse(X) else X


def feature(encoder, X, name):
    return X[:, encoder.get_feature_names_out().tolist().index(name)]


@pytest.mark.parametrize("classes", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_keeps_its_promise(form, classes, tmp_path):
    frame, shop, _ = mixed()
    encoder = TableEncoder(form, kinds={"text": "text"}, classes=classes)
    X = encoder.fit_transform(frame, shop % 3)
    assert sp.issparse(X) == (form in ("sparse", "counts"))
    assert X.shape[1] == len(encoder.get_feature_names_out()) == len(encoder.categorical_)
    strange = pl.DataFrame(
        [(np.inf, "z", "new", None, None), (None,) * 5], frame.schema, orient="row"
    )
    new = pl.concat([mixed(20, seed=1)[0], strange])
    Z = dense(encoder.transform(new))
    assert not np.isinf(Z).any()
    assert form.endswith("codes") or not np.isnan(Z).any()
    assert form != "counts" or Z.min() >= 0
    np.testing.assert_allclose(dense(encoder.transform(new[3:4, ::-1])), Z[3:4])
    briskfit.save(encoder, tmp_path / "e.brisk")
    np.testing.assert_array_equal(dense(briskfit.load(tmp_path / "e.brisk").transform(new)), Z)


def test_scales_come_from_training():
    encoder = TableEncoder("scaled").fit(pl.DataFrame({"n": [1.0, 3.0, None]}))
    assert encoder.transform(pl.DataFrame({"n": [5.0, None]})).tolist() == [[3, 0], [0, 1]]
    with pytest.raises(TableError, match="lacks 'n'"):
        encoder.transform(pl.DataFrame({"m": [1]}))


def test_dates_give_their_parts():
    frame = pl.DataFrame({"t": [datetime(1970, 1, 1), datetime(2024, 3, 25, 13, 30)]})
    assert TableEncoder().fit_transform(frame)[1].tolist() == [1711373400, 3, 85, 25, 1, 13.5]


def test_a_respelled_category_is_recognised():
    encoder = TableEncoder().fit(pl.DataFrame({"c": ["007", "A", "TRUE", "a"]}))
    X = encoder.transform(pl.DataFrame({"c": ["7", "A", "true", "a", "other"]}))
    np.testing.assert_array_equal(X.ravel(), [0, 1, 2, 3, np.nan])


def test_scores_carry_the_signal_of_wide_categories_and_text():
    (frame, shop, good), (new, new_shop, new_good) = mixed(), mixed(seed=1)
    for name, y, new_y in (("shop", shop % 2, new_shop % 2), ("text", good, new_good)):
        encoder = TableEncoder(kinds={"text": "text"}).fit(frame, y)
        area = roc_auc_score(new_y, feature(encoder, encoder.transform(new), f"{name} (score 1)"))
        assert abs(area - 0.5) > 0.48


@pytest.mark.parametrize("copies", [1, 3])
def test_training_scores_do_not_leak_the_target(copies):
    frame, y = mixed()[0], np.random.default_rng(5).integers(0, 2, 600)
    frame, y = pl.concat([frame] * copies), np.tile(y, copies)
    encoder = TableEncoder()
    honest, leaky = encoder.fit_transform(frame, y), encoder.transform(frame)
    areas = [roc_auc_score(y, feature(encoder, X, "shop (score 1)")) for X in (honest, leaky)]
    assert abs(areas[0] - 0.5) < 0.07 < 0.15 < abs(areas[1] - 0.5)


def test_ids_and_constants_are_found():
    rows = (f"{n},{n},k{n}x,{n},{n * 7919 % 1000},1,\n" for n in range(50))
    table = load_table(io.StringIO(",userID,code,x,paid,same,blank\n" + "".join(rows)))
    assert unusable_columns(table.values, table.schema.types) == {
        **dict.fromkeys(["column_1", "userID", "code"], "it is an id"),
        "same": "it never varies",
        "blank": "it is empty",
    }


def test_numbers_that_move_together_are_combined():
    homes, size, lat, lon = np.random.default_rng(0).lognormal(0, [[1], [0.1], [1], [1]], (4, 400))
    frame = pl.DataFrame({"rooms": homes * size, "homes": homes, "lat": lat, "lon": lon})
    encoder = TableEncoder(classes=False).fit(frame, size)
    X = encoder.transform(frame)
    np.testing.assert_allclose(feature(encoder, X, "rooms (log ratio to homes)"), np.log(size))
    np.testing.assert_allclose(feature(encoder, X, "lat (-1 × lon)"), lat - lon)


def test_joint_effects_credit_the_word_that_matters_and_leak_nothing():
    rng = np.random.default_rng(0)
    good, echo = rng.random((2, 2_000)) < [[0.5], [0.8]]
    shops = [f"s{n}" for n in rng.integers(0, 500, 2_000)]
    frame = pl.DataFrame({"shop": shops, "a": good, "b": good & echo}).select(
        "shop", text=pl.format("a{} b{}", pl.col("a").cast(int), pl.col("b").cast(int))
    )
    y = good + rng.normal(0, 0.3, 2_000)
    encoder = TableEncoder(kinds={"text": "text"}, classes=False)
    X = encoder.fit_transform(frame, y)
    assert np.corrcoef(feature(encoder, X, "text (effect 1)"), good)[0, 1] > 0.99
    assert abs(np.corrcoef(feature(encoder, X, "shop (effect 1)"), y - good)[0, 1]) < 0.08


def test_whole_numbers_are_categories_too_only_where_the_target_jumps_between_them():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({name: rng.integers(0, 150, 3_000) for name in ("shop", "age", "noise")})
    y = rng.normal(size=150)[frame["shop"]] + frame["age"].to_numpy() / 30 + rng.normal(size=3_000)
    assert TableEncoder(classes=False).fit(frame, y).termed_ == ["shop"]
    assert TableEncoder(classes=False).fit(frame, rng.permutation(y)).termed_ == []


def test_all_codes_tells_the_common_categories_of_a_wide_column_apart():
    shops = [f"s{n}" for n in range(80) for _ in range(12 if n < 70 else 3)]
    encoder = TableEncoder("all-codes").fit(pl.DataFrame({"shop": shops}))
    new = pl.DataFrame({"shop": [f"s{n}" for n in range(81)]})
    codes = feature(encoder, encoder.transform(new), "shop")
    assert sorted(codes[:70]) == list(range(70))
    assert np.isnan(codes[70:]).all()
    assert encoder.categorical_.tolist() == [False, True]


def test_among_many_numbers_the_telling_one_keeps_its_ramps():
    X = np.random.default_rng(0).normal(size=(500, 120))
    names = TableEncoder("ramps").fit(pl.DataFrame(X), X[:, -1] > 0).get_feature_names_out()
    assert sum(name.startswith("column_119 (above") for name in names) == 5
