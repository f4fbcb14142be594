import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from briskfit.linear_model import LinearRegression, Ridge
from examples import breast_cancer, iris_solvers, polynomials


def test_breast_cancer(data_folder, capsys):
    breast_cancer.main(data_folder / "breast-cancer-wisconsin.data")
    printed = capsys.readouterr().out
    assert float(re.search(r"splits: ([\d.]+)", printed)[1]) == pytest.approx(0.968, abs=0.005)
    assert "malignant" in printed and "recall" in printed


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_three_solvers_find_one_optimum(monkeypatch, capsys):
    coefs = [
        [each.coef_ for each in iris_solvers.fit(name).estimators_] for name in iris_solvers.SOLVERS
    ]
    assert_allclose(coefs[0], coefs[2], atol=1e-3)
    assert_allclose(coefs[1], coefs[2], atol=1e-3)
    monkeypatch.setattr(plt, "show", lambda: plt.close("all"))
    iris_solvers.main()
    assert len({line.split()[-1] for line in capsys.readouterr().out.splitlines()}) == 3


def test_validation_error_falls_then_rises_and_ridge_flattens_it():
    training, validation = polynomials.errors(LinearRegression()).T
    assert (np.diff(training) <= 0).all()
    assert validation[0] > 2 * validation.min() and validation[-1] > 10 * validation.min()
    assert polynomials.errors(Ridge(alpha=0.1))[-1, 1] < 2 * validation.min()


def test_the_manual_runs(capsys):
    page = (Path(__file__).parents[2] / "docs" / "linear-models.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert "p-value" in capsys.readouterr().out
