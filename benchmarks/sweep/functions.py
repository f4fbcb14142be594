"""The functions and small tools that both libraries have, each with a usual call."""

from dataclasses import dataclass
from functools import partial

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.neighbors import RadiusNeighborsClassifier

from benchmarks.sweep.tables import table_for
from benchmarks.sweep.twins import find

_QUERIES = 1000


def _of_rows(*arguments, **options):
    return lambda tool, library, X, y: partial(tool, X, *arguments, **options)


def _path(tool, library, X, y):
    return partial(tool, X, y, alphas=20, eps=0.01)


def _judge(**options):
    def prepare(tool, library, X, y):
        model = find(library, "linear_model", "LogisticRegression")()
        return partial(tool, model, X, y, cv=3, **options)

    return prepare


def _random_search(tool, library, X, y):
    model = find(library, "linear_model", "LogisticRegression")()
    search = tool(model, {"C": [0.01, 0.1, 1, 10, 100]}, n_iter=3, cv=3, random_state=0)
    return partial(search.fit, X, y)


def _build_and_query(tool, library, X, y):
    return lambda: tool(X).query(X[:_QUERIES], k=5)


def _show(tool, library, X, y):
    tree = find(library, "tree", "DecisionTreeClassifier")(max_depth=4, random_state=0).fit(X, y)
    if tool.__name__ == "plot_tree":
        return lambda: tool(tree, ax=FigureCanvasAgg(Figure()).figure.subplots())
    return partial(tool, tree)


_ANY = ("array", "pandas", "sparse")
#: By name: an estimator whose kind of table suits it, its interfaces, and what prepares its call.
_TOOLS = {
    "cluster.k_means": (KMeans, _ANY, _of_rows(8, random_state=0)),
    "cluster.kmeans_plusplus": (KMeans, ("array", "sparse"), _of_rows(8, random_state=0)),
    "linear_model.enet_path": (Lasso, _ANY, _path),
    "linear_model.lasso_path": (Lasso, _ANY, _path),
    "model_selection.cross_val_predict": (LogisticRegression, _ANY, _judge()),
    "model_selection.cross_val_score": (LogisticRegression, _ANY, _judge()),
    "model_selection.cross_validate": (LogisticRegression, _ANY, _judge(scoring=["f1_macro"])),
    "model_selection.learning_curve": (LogisticRegression, _ANY, _judge(train_sizes=[0.5, 1.0])),
    "model_selection.validation_curve": (
        LogisticRegression,
        _ANY,
        _judge(param_name="C", param_range=[0.1, 1, 10]),
    ),
    "model_selection.RandomizedSearchCV": (LogisticRegression, _ANY, _random_search),
    "neighbors.BallTree": (KMeans, ("array",), _build_and_query),
    "neighbors.KDTree": (KMeans, ("array",), _build_and_query),
    "neighbors.kneighbors_graph": (KMeans, _ANY, _of_rows(5)),
    "neighbors.radius_neighbors_graph": (RadiusNeighborsClassifier, _ANY, _of_rows(1.0)),
    "tree.export_graphviz": (LogisticRegression, ("array",), _show),
    "tree.export_text": (LogisticRegression, ("array",), _show),
    "tree.plot_tree": (LogisticRegression, ("array",), _show),
}
#: Every row is a query, so a large table would take the peer minutes.
_MOST_ROWS_IN_A_GRAPH = 10_000


@dataclass
class Function:
    module: str
    name: str

    def calls(self, library: str, size: str, interface: str, seed: int):
        like, interfaces, prepare = _TOOLS[f"{self.module}.{self.name}"]
        if interface in interfaces:
            X, y = table_for(like(), size, interface, seed)
            X = X[:_MOST_ROWS_IN_A_GRAPH] if self.name.endswith("_graph") else X
            yield "call", prepare(find(library, self.module, self.name), library, X, y)


def find_functions() -> list[Function]:
    return [Function(*path.split(".")) for path in _TOOLS]
