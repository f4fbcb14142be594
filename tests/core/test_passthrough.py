import importlib
import pickle
import sys

import pytest
import sklearn.metrics.pairwise
import sklearn.model_selection

import briskfit
from briskfit._core.passthrough import _PLUMBING
from tests.core.processes import finish, start


@pytest.mark.parametrize("name", sorted(_PLUMBING))
def test_plumbing_is_scikit_learns_own(name):
    ours, peer = (importlib.import_module(f"{each}.{name}") for each in ("briskfit", "sklearn"))
    names = [each for each in ours.__all__ if each in vars(peer)]
    # A submodule that has been imported through briskfit is a pass-through of its own.
    names = [each for each in names if f"briskfit.{name}.{each}" not in sys.modules]
    assert all(getattr(ours, each) is getattr(peer, each) for each in names)
    assert set(names) <= set(dir(ours))
    assert peer.__name__ == peer.__spec__.name == f"sklearn.{name}"


def test_inner_modules_and_plumbing_beside_our_own_classes():
    from briskfit.metrics.pairwise import cosine_similarity
    from briskfit.model_selection import GridSearchCV, KFold

    assert cosine_similarity is sklearn.metrics.pairwise.cosine_similarity
    assert KFold is sklearn.model_selection.KFold
    assert GridSearchCV is not sklearn.model_selection.GridSearchCV
    assert pickle.loads(pickle.dumps(KFold(3))).n_splits == 3


def test_a_learner_that_we_lack_says_where_it_is():
    with pytest.raises(ImportError, match=r"from sklearn\.model_selection import Tuned"):
        from briskfit.model_selection import TunedThresholdClassifierCV  # noqa: F401
    with pytest.raises(ModuleNotFoundError, match=r"import sklearn\.gaussian_process instead"):
        import briskfit.gaussian_process  # noqa: F401


@pytest.mark.parametrize(
    "name", ["nothing", "metrics.nothing", "modelfile.nothing", "model_selection._split"]
)
def test_other_modules_are_simply_absent(name):
    with pytest.raises(ModuleNotFoundError, match=f"No module named 'briskfit.{name}'"):
        importlib.import_module(f"briskfit.{name}")
    assert not hasattr(briskfit, "nothing")
    assert not hasattr(briskfit, "gaussian_process")


def test_importing_the_package_loads_nothing_heavy_until_it_is_used():
    program = """
        import sys, briskfit
        print(*{"numpy", "numba", "sklearn"} & sys.modules.keys())
        print(briskfit.metrics.accuracy_score([1], [1]), briskfit.clone.__module__)
    """
    assert finish(start(program)) == ["1.0", "sklearn.base"]
