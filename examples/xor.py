"""XOR, which no straight line separates, learned by four sigmoid units and gradient descent."""

import numpy as np

from briskfit.linear_model import Perceptron
from briskfit.neural_network import MLPClassifier

X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
y = np.array([0, 1, 1, 0])


def train(seed=0):
    network = MLPClassifier(
        hidden_layer_sizes=[4],
        activation="logistic",
        solver="sgd",
        batch_size=len(X),
        learning_rate_init=1.0,
        momentum=0,
        alpha=0,
        max_iter=50_000,
        tol=1e-7,
        n_iter_no_change=5000,  # the loss lies on a plateau at first
        random_state=seed,
    )
    return network.fit(X, y)


def main():
    print(f"A perceptron gets {Perceptron().fit(X, y).score(X, y):.0%} right.")
    network = train()
    outputs = network.predict_proba(X)[:, 1]
    for row, output in zip(X, outputs, strict=True):
        print(f"{row[0]} xor {row[1]} = {output:.4f}")
    print(f"Mean absolute error after {network.n_iter_:,} steps: {abs(outputs - y).mean():.5f}")


if __name__ == "__main__":
    main()
