"""Who survived the Titanic, by class, age and sex: one drawn tree, then a tuned forest.

python examples/titanic.py titanic.txt titanic.png
"""

import sys

import matplotlib.pyplot as plt
import polars as pl

from briskfit.compose import make_column_transformer
from briskfit.ensemble import RandomForestClassifier
from briskfit.impute import SimpleImputer
from briskfit.model_selection import GridSearchCV, ShuffleSplit, cross_val_score
from briskfit.pipeline import Pipeline
from briskfit.tree import DecisionTreeClassifier, plot_tree

GRID = {
    "model__n_estimators": [10, 20, 100, 120, 200, 300, 500, 800],
    "model__max_depth": [5, 8, 15, 20, 30],
}


def read(path):
    table = pl.read_csv(path, null_values="NA", infer_schema=False)
    age = pl.col("age").str.strip_chars().cast(float)
    return table.select(age, pl.col("pclass", "sex").cast(pl.Categorical)), table["survived"]


def with_mean_age(model):
    """A pipeline, so that the mean comes from the training rows alone."""
    fill = make_column_transformer(
        (SimpleImputer(), ["age"]), remainder="passthrough", verbose_feature_names_out=False
    )
    return Pipeline([("fill", fill.set_output(transform="polars")), ("model", model)])


def accuracy(model, X, y, n_splits):
    scores = cross_val_score(model, X, y, cv=ShuffleSplit(n_splits, test_size=0.25, random_state=0))
    return scores.mean(), scores.std()


def one_tree(X, y, picture):
    model = with_mean_age(DecisionTreeClassifier(random_state=0))
    figure, panel = plt.subplots(figsize=(18, 8))
    tree = model.fit(X, y)[-1]
    plot_tree(tree, max_depth=2, class_names=["died", "survived"], filled=True, ax=panel)
    figure.savefig(picture, bbox_inches="tight")
    plt.close(figure)
    return accuracy(model, X, y, 30)


def tuned_forest(X, y, n_splits=30):
    search = GridSearchCV(with_mean_age(RandomForestClassifier(random_state=0)), GRID, cv=2)
    return accuracy(search, X, y, n_splits)


def main(path, picture="titanic.png"):
    X, y = read(path)
    print("One tree: {:.3f} ± {:.3f}".format(*one_tree(X, y, picture)))
    print("Tuned forest: {:.3f} ± {:.3f}".format(*tuned_forest(X, y)))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
