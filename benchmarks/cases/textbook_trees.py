"""ID3 and C4.5. No peer has them, so they race scikit-learn's entropy tree on coded columns."""

from benchmarks import data
from benchmarks.harness import Race, case


def race(name, X, y, seed):
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder
    from sklearn.tree import DecisionTreeClassifier

    from briskfit import tree

    X, X_test, y, y_test = data.split(X, y, seed)
    ours, peer = getattr(tree, name)(), DecisionTreeClassifier(criterion="entropy")
    if hasattr(X, "columns"):
        coder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        text = make_column_selector(dtype_exclude="number")
        peer = make_pipeline(make_column_transformer((coder, text), remainder="passthrough"), peer)
    return Race(
        {"briskfit": lambda: ours.fit(X, y), "scikit-learn": lambda: peer.fit(X, y)},
        score=lambda model: model.score(X_test, y_test),
        metric="accuracy",
    )


def adult_as_text():
    import pandas as pd

    path = data.data_file("adult.data.gz")
    frame = pd.read_csv(path, header=None, skipinitialspace=True, na_values="?").add_prefix("c")
    y = frame.pop("c14").eq(">50K").to_numpy(int)
    return frame, y


@case("id3-adult", "Fit ID3 to adult, from text with missing cells")
def id3_adult(seed):
    return race("ID3Classifier", *adult_as_text(), seed)


@case("c45-adult", "Fit C4.5 to adult, from text with missing cells")
def c45_adult(seed):
    return race("C45Classifier", *adult_as_text(), seed)


@case("c45-letters", "Fit C4.5 to letters: 26 classes")
def c45_letters(seed):
    return race("C45Classifier", *data.letters(), seed)


@case("c45-numbers", "Fit C4.5 to 30,000 x 20 numbers")
def c45_numbers(seed):
    return race("C45Classifier", *data.classes(40_000, 20, seed), seed)
