"""One-against-all logistic regression on iris petals, by three classical optimisers."""

import matplotlib.pyplot as plt

from briskfit.datasets import load_iris
from briskfit.inspection import DecisionBoundaryDisplay
from briskfit.linear_model import LogisticRegression
from briskfit.multiclass import OneVsRestClassifier

SOLVERS = {"gd": "gradient descent", "cg": "conjugate gradient", "bfgs": "BFGS"}
IRIS = load_iris()
X, y = IRIS.data[:, 2:], IRIS.target


def fit(solver):
    one = LogisticRegression(solver=solver, tol=1e-6, max_iter=10_000)
    return OneVsRestClassifier(one).fit(X, y)


def main():
    models = {name: fit(solver) for solver, name in SOLVERS.items()}
    _, (*curves, plane) = plt.subplots(1, 4, figsize=(14, 3.5), layout="constrained")
    for number, (axes, species) in enumerate(zip(curves, IRIS.target_names, strict=True)):
        for name, model in models.items():
            losses = model.estimators_[number].loss_curve_
            axes.plot(range(1, len(losses) + 1), losses, label=name)
            print(f"{species:<11}{name:<19}{len(losses):>5} iterations to {losses[-1]:.6f}")
        axes.set(
            title=f"{species} against the rest", xlabel="iteration", ylabel="loss", xscale="log"
        )
    curves[0].legend()
    DecisionBoundaryDisplay.from_estimator(
        models["BFGS"], X, response_method="predict", ax=plane, alpha=0.3
    )
    plane.scatter(*X.T, c=y, edgecolor="black")
    plane.set(xlabel="petal length (cm)", ylabel="petal width (cm)")
    plt.show()


if __name__ == "__main__":
    main()
