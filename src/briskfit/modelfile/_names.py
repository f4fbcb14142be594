"""The allow-list: every class and function that a model file may name."""

import functools
import pkgutil
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import briskfit
from briskfit._core.estimator import Storable

#: Classes of other libraries whose instances are stored, by their whole state.
_CLASSES = {
    "sklearn.compose": "ColumnTransformer TransformedTargetRegressor make_column_selector",
    "sklearn.decomposition": "PCA TruncatedSVD",
    "sklearn.dummy": "DummyClassifier DummyRegressor",
    "sklearn.feature_extraction": "DictVectorizer",
    "sklearn.feature_selection": """GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr
        SelectFromModel SelectFwe SelectKBest SelectPercentile SequentialFeatureSelector
        VarianceThreshold""",
    "sklearn.impute": "KNNImputer MissingIndicator SimpleImputer",
    "sklearn.model_selection": """GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut LeaveOneOut
        LeavePGroupsOut LeavePOut PredefinedSplit RepeatedKFold RepeatedStratifiedKFold ShuffleSplit
        StratifiedGroupKFold StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit""",
    "sklearn.multioutput": "MultiOutputClassifier MultiOutputRegressor",
    "sklearn.pipeline": "FeatureUnion Pipeline",
    "sklearn.preprocessing": """Binarizer FunctionTransformer KBinsDiscretizer LabelBinarizer
        LabelEncoder MaxAbsScaler MinMaxScaler MultiLabelBinarizer Normalizer OneHotEncoder
        OrdinalEncoder PolynomialFeatures PowerTransformer QuantileTransformer RobustScaler
        StandardScaler TargetEncoder""",
}

#: Types, functions and markers that parameters hold, stored by name alone.
_CONSTANTS = {
    "builtins": "bool float int object str",
    "numpy": """bool float16 float32 float64 floating int8 int16 int32 int64 integer number object_
        str_ uint8 uint16 uint32 uint64 absolute exp expm1 log log10 log1p log2 max mean median min
        sqrt square""",
    "pandas": "NA",
    "sklearn.feature_selection": """chi2 f_classif f_regression mutual_info_classif
        mutual_info_regression r_regression""",
    "sklearn.model_selection": "KFold StratifiedKFold",  # held by the repeated splitters
}


def _listed(table: dict[str, str], value: Any) -> str | None:
    for module, names in table.items():
        name = getattr(value, "__name__", "NA")
        if name in names.split():
            library = module.partition(".")[0]
            if library in sys.modules and getattr(import_module(module), name) is value:
                return f"{module}.{name}"
    return None


def _look_up(table: dict[str, str], path: str) -> Any:
    module, _, name = path.rpartition(".")
    if name not in table.get(module, "").split():
        raise LookupError(f"it names {path!r}, which briskfit {briskfit.__version__} does not load")
    return getattr(import_module(module), name)


def constant_name(value: Any) -> str | None:
    return _listed(_CONSTANTS, value)


def find_constant(path: str) -> Any:
    return _look_up(_CONSTANTS, path)


@functools.cache
def class_name(kind: type) -> str | None:
    """Ours are named by package and class, so that moving one between modules breaks no file."""
    library, _, inner = kind.__module__.partition(".")
    if library != "briskfit" or not issubclass(kind, Storable):
        return _listed(_CLASSES, kind)
    path = f"briskfit.{inner.partition('.')[0]}.{kind.__name__}"
    return path if find_class(path) is kind else None


@functools.cache
def find_class(path: str) -> Any:
    package, _, name = path.rpartition(".")
    if package in _packages():
        module = import_module(package)
        if not _storables(package, name):
            for inner in pkgutil.walk_packages(getattr(module, "__path__", []), f"{package}."):
                import_module(inner.name)
        if len(found := _storables(package, name)) == 1:
            return found.pop()
    return _look_up(_CLASSES, path)


def _packages() -> set[str]:
    names = {each.name for each in pkgutil.iter_modules(briskfit.__path__)}
    return {f"briskfit.{name}" for name in names - {"__main__", "cli"}}


def _storables(package: str, name: str) -> set[type]:
    return {
        kind
        for kind in _descendants(Storable)
        if kind.__name__ == name and f"{kind.__module__}.".startswith(f"{package}.")
    }


def _descendants(kind: Any) -> Iterator[type]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)
