import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import briskfit
from briskfit.naive_bayes import MixedNB

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=600)
COLUMNS = {
    "height": RNG.normal(170 + 8 * Y, 7),
    "wait": np.where(Y, RNG.choice([-4, 4], 600), 0) + RNG.normal(size=600),
    "town": np.where(RNG.random(600) < 0.3 + 0.3 * Y, "Oslo", "北京"),
    "visits": RNG.poisson(2 + Y),
    "member": RNG.random(600) < 0.5,
}
FRAME = pd.DataFrame(COLUMNS)
KINDS = {"wait": "kde", "visits": "counts"}


def test_each_column_has_its_own_distribution():
    model = MixedNB(KINDS, alpha=0).fit(FRAME, Y)
    assert model.distributions_ == ["gaussian", "kde", "categorical", "counts", "categorical"]
    for code in 0, 1:
        own = FRAME[code == Y]
        width = 1.06 * own.wait.std(ddof=0) * len(own) ** -0.2
        wanted = (
            np.log(len(own) / len(FRAME))
            + stats.norm.logpdf(FRAME.height, own.height.mean(), own.height.std(ddof=0))
            + np.log(stats.norm.pdf(COLUMNS["wait"][:, None], own.wait, width).mean(axis=1))
            + np.log(FRAME.town.map(own.town.value_counts(normalize=True)))
            + stats.poisson.logpmf(FRAME.visits, own.visits.mean())
            + np.log(FRAME.member.map(own.member.value_counts(normalize=True)))
        )
        found = model.predict_joint_log_proba(FRAME)[:, code]
        assert_allclose(found, wanted, rtol=0.01)
    assert [ranked[0][0] for ranked in model.top_features().values()] == ["wait", "wait"]


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame(COLUMNS),
        FRAME.convert_dtypes(),
        FRAME.astype({"town": "category"}),
        FRAME.astype(object),
        FRAME.to_numpy().tolist(),
    ],
    ids=["polars", "nullable", "category", "objects", "lists"],
)
def test_any_form_of_table_gives_the_same_model(table, tmp_path):
    briskfit.save(MixedNB({1: "kde", 3: "counts"}).fit(table, Y), tmp_path / "model.brisk")
    model = briskfit.load(tmp_path / "model.brisk")
    assert_allclose(model.predict_proba(table), MixedNB(KINDS).fit(FRAME, Y).predict_proba(FRAME))


@pytest.mark.parametrize(
    ("name", "cell"), [*((name, None) for name in COLUMNS), ("town", "Lima"), ("height", pd.NA)]
)
def test_a_missing_cell_or_unseen_category_leaves_its_column_out(name, cell):
    rest = FRAME.drop(columns=name)
    kinds = {column: kind for column, kind in KINDS.items() if column != name}
    wanted = MixedNB(kinds).fit(rest, Y).predict_proba(rest)
    blank = FRAME.assign(**{name: cell})
    assert_allclose(MixedNB(KINDS).fit(FRAME, Y).predict_proba(blank), wanted)
    assert_allclose(MixedNB(KINDS).fit(blank, Y).predict_proba(FRAME.assign(**{name: 1})), wanted)


@pytest.mark.parametrize(
    ("kinds", "change", "message"),
    [
        ({"age": "kde"}, {}, "column 'age'"),
        ({"wait": "normal"}, {}, "'normal', not one of"),
        ({"town": "gaussian"}, {}, "'town' must hold numbers"),
        ({"wait": "counts"}, {}, "'wait' must hold counts"),
        ({}, {"height": np.inf}, "'height' contains infinity"),
        ({}, {"day": pd.Timestamp("2020-01-01")}, "'day' holds a Timestamp"),
    ],
)
def test_bad_input_names_the_column(kinds, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        MixedNB(kinds).fit(FRAME.assign(**change), Y)
