import contextlib
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.dummy import DummyRegressor

import briskfit
from briskfit import ModelFileError
from briskfit.model_selection import GridSearchCV
from tests.modelfile import peers
from tests.modelfile.editing import altered, as_npy, read_members, write_members, write_parts

SEARCH = "briskfit.model_selection.GridSearchCV"


@pytest.fixture
def sound(path):
    search = GridSearchCV(DummyRegressor(), {"strategy": ["mean", "median"]}, cv=2)
    extras = sp.csr_array(np.eye(3)), np.random.RandomState(0)
    briskfit.save([search.fit(peers.X, peers.y), *extras], path)
    return path.read_bytes()


def test_a_truncated_file_is_refused(path, sound):
    for size in [0, 1, len(sound) - 1, *np.random.default_rng(0).integers(len(sound), size=60)]:
        path.write_bytes(sound[:size])
        with pytest.raises(ModelFileError, match="damaged"):
            briskfit.load(path)


def test_a_flipped_bit_is_refused_or_changes_nothing(path, sound):
    random, refused = np.random.default_rng(0), 0
    for place in random.integers(len(sound), size=400):
        content = bytearray(sound)
        content[place] ^= 1 << random.integers(8)
        path.write_bytes(content)
        try:
            model = briskfit.load(path)
        except ModelFileError as error:
            assert "\n" not in str(error)
            refused += 1
        else:
            briskfit.save(model, path)
            assert path.read_bytes() == sound
    assert refused > 300


def test_altered_contents_raise_one_kind_of_error_in_little_memory(path, sound):
    members, random, loaded = read_members(path), np.random.default_rng(0), 0
    tracemalloc.start()
    try:
        for _ in range(150):
            write_members(path, altered(members, random))
            with contextlib.suppress(ModelFileError):
                briskfit.load(path)
                loaded += 1
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
    assert 0 < loaded < 150


THREE = as_npy(np.arange(3))
VECTOR = ["array", 0, "C", 3]


@pytest.mark.parametrize(
    ("parts", "arrays", "message"),
    [
        ([["object", "pathlib.Path"]], [], "names 'pathlib.Path'"),
        ([["object", "sklearn.svm.SVC"]], [], "does not load"),
        ([["object", "briskfit.model_selection.Results"]], [], "does not load"),
        ([["object", "briskfit.__main__.Model"]], [], "does not load"),
        ([["constant", "builtins.print"]], [], "does not load"),
        ([["distribution", "describe", 0, 0]], [], "not a distribution"),
        ([["object", SEARCH]], [], "lacks the parameters"),
        ([["object", SEARCH, "_check_state", None]], [], "not an attribute"),
        ([["mystery"]], [], "unknown kind"),
        ([["list", [0]]], [], "does not precede"),
        ([["list"], *(["list", [at]] for at in range(100))], [], "nested more than 100"),
        ([["tuple"], *(["tuple", [at], [at]] for at in range(40))], [], "values outside arrays"),
        ([["array", 0, "C", 10**12]], [THREE], "shorter than"),
        ([VECTOR, VECTOR], [THREE], "shorter than"),
        ([["array", 0, "C", -1]], [THREE], "impossible shape"),
        ([VECTOR], [THREE.replace(b"(3,), }        ", b"(300000000,), }")], "size that it claims"),
        ([VECTOR], [as_npy(np.array([1, 2, 3], object))], "size that it claims"),
        ([VECTOR], [as_npy(np.arange(3, dtype="u1").view(bool))], "not true or false"),
        ([VECTOR, ["sparse", "csr_array", [0], [0], [0], 2, 1]], [THREE], "outside its shape"),
        (
            [["array", 0, "C", 624], ["random", [0], 999, 0, 0.0]],
            [as_npy(np.ones(624, "u4"))],
            "random state is impossible",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_check(path, parts, arrays, message):
    write_parts(path, parts, *arrays)
    with pytest.raises(ModelFileError, match=message):
        briskfit.load(path)


def test_a_parameter_newer_than_the_file_gets_its_default(path):
    write_parts(path, [["object", SEARCH, "estimator", None, "param_grid", None]])
    assert briskfit.load(path).get_params()["refit"] is True


def test_other_files(path, sound):
    write_members(path, read_members(path), zipfile.ZIP_DEFLATED)
    with pytest.raises(ModelFileError, match="compressed"):
        briskfit.load(path)
    write_parts(path, [["list"]], format=99, briskfit="9.0")
    with pytest.raises(ModelFileError, match=r"needs briskfit 9\.0 or later"):
        briskfit.load(path)
    path.write_bytes(pickle.dumps([1]))
    with pytest.raises(ModelFileError, match="not a briskfit model file"):
        briskfit.load(path)
    with pytest.raises(FileNotFoundError):
        briskfit.load(path.with_name("absent"))
