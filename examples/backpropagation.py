"""One forward and backward pass through a 2-3-1 network, then gradients in a deep one."""

import numpy as np

from briskfit.neural_network import MLPClassifier

x, y = np.array([[1.0, 0.5]]), [1]


def small_network():
    network = MLPClassifier([3], "logistic", alpha=0).partial_fit(x, y, classes=[0, 1])
    network.coefs_ = [np.array([[0.1, 0.3, 0.5], [0.2, 0.4, 0.6]]), np.array([[0.1], [0.2], [0.3]])]
    network.intercepts_ = [np.array([0.1, 0.2, 0.3]), np.array([0.1])]
    return network


def gradient_sizes(activation, depth=10):
    """The norm of each layer's gradient, from the input to the output, as training begins."""
    X = np.random.default_rng(0).normal(size=(200, 20))
    labels = X[:, 0] > 0
    network = MLPClassifier([20] * depth, activation, alpha=0, random_state=0)
    network.partial_fit(X, labels, classes=[False, True])
    return [np.linalg.norm(layer.coef) for layer in network.gradients(X, labels)]


def main():
    network = small_network()
    _, hidden, output = network.activations(x)
    first, second = network.gradients(x, y)
    steps = {
        "h  = sigmoid(x @ W1 + b1)": hidden,
        "p  = sigmoid(h @ W2 + b2)": output,
        "d2 = p - y": second.delta,
        "gradient of W2 = h.T @ d2": second.coef,
        "d1 = (d2 @ W2.T) * h * (1 - h)": first.delta,
        "gradient of W1 = x.T @ d1": first.coef,
    }
    for formula, value in steps.items():
        print(f"{formula:<32}{value.round(4).tolist()}")

    print("\nGradient size by layer, input first:")
    for activation in "logistic", "tanh", "relu":
        print(f"{activation:<9}", *(f"{size:.0e}" for size in gradient_sizes(activation)))


if __name__ == "__main__":
    main()
