import inspect
import io
import shutil
import subprocess
import warnings
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn import tree as peer
from sklearn.datasets import load_diabetes, load_digits, load_iris
from sklearn.exceptions import NotFittedError

from briskfit import tree as ours
from briskfit.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from briskfit.tree._fonts import families_for

AWKWARD = ['say "hi"\\', "<b>R&D</b> &amp; \\N", "$5 to $^_{", "a]]>b"]


def axes():
    return FigureCanvasAgg(Figure()).figure.subplots()


def twins(case):
    """One of our trees, and a scikit-learn estimator that holds the same nodes."""
    loader = {"numbers": load_diabetes, "ten": load_digits}.get(case, load_iris)
    X, y = loader(return_X_y=True)
    y = np.column_stack([y, X[:, 0]]) if case == "outputs" else y
    name = "DecisionTreeRegressor" if case in ("numbers", "outputs") else "DecisionTreeClassifier"
    limit = {"max_leaf_nodes": 14} if case in ("ten", "numbers") else {"max_depth": 4}
    weights = np.linspace(0.5, 2, len(y)) if case == "ten" else None
    mine = getattr(ours, name)(random_state=0, **limit).fit(X, y, weights)
    theirs = getattr(peer, name)(max_depth=1).fit(X, y)
    kind, arguments, state = theirs.tree_.__reduce__()
    theirs.tree_ = kind(*arguments)
    nodes = np.zeros(mine.tree_.node_count, state["nodes"].dtype)
    nodes["left_child"], nodes["right_child"] = mine.tree_.children_left, mine.tree_.children_right
    for part in ("feature", "threshold", "impurity", "n_node_samples", "weighted_n_node_samples"):
        nodes[part] = getattr(mine.tree_, part)
    values = np.array(mine.tree_.value)
    theirs.tree_.__setstate__(state | {"nodes": nodes, "values": values, "node_count": len(nodes)})
    return mine, theirs


def names_for(model):
    names = {"feature_names": [f"col {each}" for each in range(model.n_features_in_)]}
    return names | {"class_names": [f"k{each}" for each in getattr(model, "classes_", [0])]}


CASES = pytest.mark.parametrize("case", ["three", "ten", "numbers", "outputs"])
PICTURES = [
    {},
    {"filled": True, "rounded": True, "node_ids": True, "class_names": True, "precision": 1},
    {"max_depth": 1, "filled": True, "proportion": True, "label": "root"},
    {"max_depth": 0, "impurity": False, "label": "none"},
]


@CASES
def test_text_is_the_peers(case):
    mine, theirs = twins(case)
    changed = {"max_depth": 1, "spacing": 1, "decimals": 4, "show_weights": True}
    for options in ({}, {"max_depth": 0}, changed, names_for(mine)):
        assert ours.export_text(mine, **options) == peer.export_text(theirs, **options)


@CASES
def test_graphviz_is_the_peers(case):
    mine, theirs = twins(case)
    extra = {"leaves_parallel": True, "rotate": True, "special_characters": True, "fontname": "x"}
    for options in [*PICTURES, names_for(mine)]:
        for given in (options, options | extra):
            assert ours.export_graphviz(mine, **given) == peer.export_graphviz(theirs, **given)


@CASES
def test_the_plot_is_the_peers(case):
    mine, theirs = twins(case)
    for options in [*PICTURES[1:], names_for(mine) | {"fontsize": 7, "max_depth": 2}]:
        found = ours.plot_tree(mine, ax=axes(), **options)
        for a, b in zip(found, peer.plot_tree(theirs, ax=axes(), **options), strict=True):
            assert a.get_text() == b.get_text()
            assert (*a.xy, *a.xyann, a.get_size()) == pytest.approx((*b.xy, *b.xyann, b.get_size()))
            if b.get_bbox_patch():
                assert a.get_bbox_patch().get_fc() == b.get_bbox_patch().get_fc()


@pytest.mark.parametrize("name", ["export_text", "export_graphviz", "plot_tree"])
def test_every_parameter_of_the_peer_is_there(name):
    mine = inspect.signature(getattr(ours, name)).parameters
    for theirs in inspect.signature(getattr(peer, name)).parameters.values():
        assert (mine[theirs.name].default, mine[theirs.name].kind) == (theirs.default, theirs.kind)


def test_fill_colors():
    tree = ours.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    text = ours.export_graphviz(tree, filled=True, fill_colors=["red", (0, 0, 1)])
    assert [part[:7] for part in text.split('fillcolor="')[1:]] == ["#ffffff", "#ff0000", "#0000ff"]
    with pytest.raises(ValueError, match="1 elements but tree has 2"):
        ours.plot_tree(tree, filled=True, fill_colors=["red"])


def test_a_forests_member_shows_real_names():
    X = pd.DataFrame({"town": pd.Categorical(["Oslo", "Rome", "Bern", "Pisa", "Pisa"])})
    y = ["cold", "warm", "cold", "warm", "warm"]
    member = RandomForestClassifier(1, bootstrap=False).fit(X, y)[0]
    text = ours.export_text(member)
    assert "|--- town in {Bern, Oslo}\n|   |--- class: cold" in text
    assert "|--- town not in {Bern, Oslo}\n|   |--- class: warm" in text
    assert "class = warm" in ours.export_graphviz(member)


def test_a_boosted_tree_shows_real_names():
    X = pd.DataFrame({"town": pd.Categorical(["Oslo"] * 20 + ["Rome"] * 30)})
    member = HistGradientBoostingRegressor(max_iter=1).fit(X, X["town"] == "Rome").estimators_[0, 0]
    assert "|--- town = Oslo\n|   |--- value: [-0.06]" in ours.export_text(member)
    assert "town" in ours.plot_tree(member, filled=True, ax=axes())[0].get_text()


def test_thousands_of_categories_stay_short():
    X = pd.DataFrame({"id": pd.Categorical([f"c{each:04}" for each in range(3000)])})
    halves = ours.DecisionTreeClassifier().fit(X, np.arange(3000) % 3 == 0)
    assert "id in {c0000, c0003, c0006," in ours.export_text(halves)
    assert "c0021, ... 992 more}" in ours.export_text(halves)
    X.loc[1:, "id"] = X["id"][1:].where(np.arange(1, 3000) > 2)
    rare = ours.DecisionTreeClassifier().fit(X, np.arange(3000) < 3)
    assert "id in {c0000, (missing)}\n|   |--- class: True" in ours.export_text(rare)


def test_several_outputs_print_each_ones_class():
    tree = ours.DecisionTreeClassifier().fit([[0], [1]], [["a", "y"], ["b", "x"]])
    assert ours.export_text(tree).splitlines()[1::2] == [
        "|   |--- class: a, y",
        "|   |--- class: b, x",
    ]


def awkward_tree(name):
    X = pd.DataFrame({name: pd.Categorical([name, "z", "z"])})
    return ours.DecisionTreeClassifier().fit(X, [name, "z", "z"])


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
@pytest.mark.parametrize("as_html", [False, True])
@pytest.mark.parametrize("name", AWKWARD)
def test_graphviz_shows_names_as_they_are(name, as_html):
    source = ours.export_graphviz(awkward_tree(name), special_characters=as_html)
    svg = subprocess.run(["dot", "-Tsvg"], input=source.encode(), capture_output=True, check=True)
    shown = [each.text for each in ElementTree.fromstring(svg.stdout).findall(".//{*}text")]
    assert f"class = {name}" in shown
    assert {f"{name} = {name}", f"{name} != {name}"} & set(shown)


def test_names_are_escaped():
    tree = awkward_tree('<i>"\\\0\n')
    assert r'class = <i>\"\\\\x00\n"]' in ours.export_graphviz(tree)
    assert 'class = &lt;i&gt;"' in ours.export_graphviz(tree, special_characters=True)
    assert len(ours.export_text(tree).splitlines()) == 4


def test_dollars_are_not_mathematics():
    root = ours.plot_tree(awkward_tree("$5 to $^_{"), ax=axes())[0]
    root.figure.savefig(io.BytesIO(), format="svg")
    assert root.get_text().startswith("$5 to $^_{")


def test_chinese_finds_a_font():
    if families_for("房子") == families_for("house"):
        pytest.skip("no Chinese font is installed")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        ours.plot_tree(awkward_tree("房子"), ax=axes())[0].figure.savefig(io.BytesIO())


def test_a_very_deep_tree():
    tree = ours.DecisionTreeClassifier().fit(np.arange(1100.0)[:, None], np.arange(1100) % 2)
    assert tree.get_depth() > 1000
    assert ours.export_text(tree, max_depth=None).count("class") == 1100
    assert f"depth {tree.get_depth() - 10}" in ours.export_text(tree)
    assert ours.export_graphviz(tree).count("->") == 2198
    assert len(ours.plot_tree(tree, ax=axes(), fontsize=1)) == 2201


def test_files_and_bad_arguments(tmp_path):
    tree, path = awkward_tree("房子"), tmp_path / "tree.dot"
    ours.export_graphviz(tree, path)
    with pytest.raises(ValueError, match="2 names for 1 columns"):
        ours.export_graphviz(tree, str(path), feature_names=["a", "b"])
    assert path.read_text("utf-8") == ours.export_graphviz(tree)
    with pytest.raises(NotFittedError):
        ours.export_text(ours.DecisionTreeClassifier())
    with pytest.raises(TypeError, match="one of its estimators_"):
        ours.plot_tree(RandomForestClassifier(1).fit([[0], [1]], [0, 1]))
    with pytest.raises(ValueError, match="'label' must be"):
        ours.export_graphviz(tree, label="some")
