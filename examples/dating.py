"""3-NN on columns of very different scales.

python examples/dating.py datingTestSet2.txt
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from briskfit.model_selection import ShuffleSplit, cross_val_score
from briskfit.neighbors import KNeighborsClassifier
from briskfit.pipeline import make_pipeline
from briskfit.preprocessing import MinMaxScaler

COLUMNS = ["Flyer miles a year", "% of time on video games", "Litres of ice cream a week"]
VERDICTS = {1: "not at all", 2: "in small doses", 3: "in large doses"}
SHARES = [0.1, 0.25, 0.5, 0.75, 0.9]


def ask(question):
    while True:
        try:
            return float(input(f"{question}? "))
        except ValueError:
            print("Please type a number.")


def draw(X, y, accuracies):
    _, (people, errors) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    for label, verdict in VERDICTS.items():
        people.scatter(*X[y == label, :2].T, s=8, label=verdict)
    people.set(xlabel=COLUMNS[0], ylabel=COLUMNS[1])
    people.legend(title="Liked")
    errors.plot(SHARES, [1 - accuracies[share] for share in SHARES], marker="o")
    errors.set(xlabel="Share of rows held out", ylabel="Error")


def main(path):
    table = np.loadtxt(path)
    X, y = table[:, :3], table[:, 3].astype(int)
    # In a pipeline, the scaler learns its ranges from each split's training rows alone.
    model = make_pipeline(MinMaxScaler(), KNeighborsClassifier(n_neighbors=3))
    accuracies = {}
    for share in SHARES:
        splits = ShuffleSplit(30, test_size=share, random_state=0)
        accuracies[share] = cross_val_score(model, X, y, cv=splits).mean()
        print(f"{share:.0%} held out: accuracy {accuracies[share]:.3f}")
    draw(X, y, accuracies)
    verdict = VERDICTS[model.fit(X, y).predict([[ask(column) for column in COLUMNS]])[0]]
    print(f"You would like this person {verdict}.")
    return accuracies, verdict


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1])
    plt.show()
