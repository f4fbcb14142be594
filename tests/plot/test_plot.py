import io
import warnings
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import calibration, ensemble, linear_model, metrics

from briskfit import plot
from briskfit.cluster import KChoice

RNG = np.random.default_rng(0)
SCORES = RNG.random(300).round(2) * 0.999 + 0.0001
HITS = (RNG.random(300) < SCORES).astype(int)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def test_curves_carry_the_right_figures():
    assert legend(plot.roc_curve(HITS, SCORES)) == [
        f"1 (AUC {metrics.roc_auc_score(HITS, SCORES):.3f})"
    ]
    assert legend(plot.precision_recall_curve(HITS, SCORES, positive=0)) == [
        f"0 (AP {metrics.average_precision_score(1 - HITS, -SCORES):.3f})"
    ]
    seen, said = calibration.calibration_curve(HITS, SCORES, n_bins=10, strategy="uniform")
    drawn = plot.calibration_curve(HITS, SCORES).lines[-1]
    np.testing.assert_allclose(drawn.get_xydata(), np.column_stack([said, seen]))


def test_columns_of_scores_follow_the_models_classes():
    sure = np.eye(3)[[2, 0, 2]]
    ax = plot.roc_curve(["a", "z", "a"], sure, classes=["z", "absent", "a"])
    assert legend(ax) == ["z (AUC 1.000)", "a (AUC 1.000)"]
    assert legend(plot.roc_curve(range(9), np.eye(9))) == ["all classes (AUC 1.000)"]
    timid = plot.calibration_curve(range(9), np.eye(9) * 0.55 + 0.05)
    assert legend(timid) == ["likeliest class (mean gap 0.400)"]


@pytest.mark.parametrize("frame", [np.column_stack, pd.DataFrame, pl.DataFrame])
def test_a_boundary_lies_where_the_model_puts_it(frame):
    cells = {"across": [0.0, 1, 0, 1], "up": [0.0, 0, 10, 10]}
    X = frame(list(cells.values()) if frame is np.column_stack else cells)
    y = ["low", "low", "top", "top"]
    with warnings.catch_warnings(action="error", category=UserWarning):
        ax = plot.decision_boundary(linear_model.LogisticRegression().fit(X, y), X, y)
    regions = ax.images[0].get_array()
    assert (regions[:120] == 0).all()
    assert (regions[130:] == 1).all()
    assert ax.get_ylabel() == ("x[1]" if frame is np.column_stack else "up")
    assert ax.lines[1].get_xydata().tolist() == [[0, 10], [1, 10]]


def test_scatter_picks_columns_by_name_beside_text():
    X = pl.DataFrame({"who": ["a", "b"], "kg": [1, 2], "cm": [3, 4]})
    ax = plot.scatter_by_class(X, [0, 0], columns=["cm", "kg"])
    assert ax.lines[0].get_xydata().tolist() == [[3, 1], [4, 2]]


def test_a_heat_map_takes_the_best_over_other_parameters():
    tried = [{"a": a, "b": b, "c": c} for a in (10, None, 2) for b in "xy" for c in (0, 1)]
    scores = [(each["a"] or 0) + (each["b"] == "y") / 2 - each["c"] for each in tried]
    search = SimpleNamespace(cv_results_={"params": tried, "mean_test_score": scores})
    ax = plot.search_heat_map(search)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["2", "10", "None"]
    assert [cell.get_text() for cell in ax.texts] == ["2", "10", "0", "2.5", "10.5", "0.5"]


def test_losses_fall_whatever_sign_the_model_keeps():
    X = SCORES[:, None]
    models = {
        "classic": ensemble.GradientBoostingClassifier(n_estimators=5).fit(X, HITS),
        "histogram": ensemble.HistGradientBoostingClassifier(max_iter=5, early_stopping=True).fit(
            X, HITS
        ),
    }
    for line in plot.loss_curve(models).lines:
        assert line.get_ydata()[0] > line.get_ydata()[-1] > 0


def test_curves_over_folds_and_settings():
    ax = plot.validation_curve([0.01, 10], [[1, 3], [2, 4]], [[0, 2], [1, 1]])
    assert ax.get_xscale() == "log"
    assert [line.get_ydata().tolist() for line in ax.lines] == [[2, 3], [1, 1]]
    ticks = plot.validation_curve([3, None], [1, 1], [0, 1]).get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["3", "None"]
    choice = KChoice(3, [2, 3], [9, 4], [0.2, 0.6], [1, 2])
    assert plot.k_choice(choice, score="inertia").lines[0].get_ydata().tolist() == [9, 4]


def test_names_are_drawn_as_they_are():
    names = [r"$\broken{$", "_hidden"]
    for ax in (plot.scatter_by_class(np.eye(2), names), plot.confusion_matrix(names, names)):
        with plt.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(file := io.StringIO(), format="svg")
        assert all(f">{name}<" in file.getvalue() for name in names)


def test_chinese_names_find_a_font():
    ax = plot.bars(["年龄", "收入"], [1, 2], title="重要")
    if ax.xaxis.label.get_fontfamily() == plt.rcParams["font.family"]:
        pytest.skip("no font with Chinese is installed")
    with warnings.catch_warnings(action="error", category=UserWarning):
        ax.figure.savefig(io.BytesIO())


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.roc_curve([1, 1], [0.2, 0.4]), "at least two classes"),
        (lambda: plot.roc_curve([0, 1], np.eye(2, 3)), "classes=model.classes_"),
        (lambda: plot.roc_curve([0, 1], [0, 1], positive=2), "positive=2"),
        (lambda: plot.calibration_curve([0, 1], [-3, 2]), "probabilities"),
        (lambda: plot.decision_boundary(None, np.eye(3)), "X has 3"),
        (lambda: plot.scatter_by_class(np.eye(2), [0, 1], columns=[0, 5]), "columns must be"),
        (lambda: plot.loss_curve(linear_model.Ridge()), "no losses"),
        (lambda: plot.bars(["a"], [1, 2]), "1 labels for 2"),
    ],
)
def test_bad_input_is_named(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
