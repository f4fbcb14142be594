"""Six losses against the margin: the score, signed so that a right answer is positive."""

import matplotlib.pyplot as plt
import numpy as np

from briskfit import losses


def draw():
    margin = np.linspace(-2, 3, 501)
    # The log and squared losses are scaled so that every curve passes through (0, 1).
    curves = {
        "0-1": losses.zero_one(1, margin),
        "hinge": losses.hinge(1, margin),
        "log": losses.log_loss(1, margin) / np.log(2),
        "exponential": losses.exponential(1, margin),
        "squared": 2 * losses.squared_error(1, margin),
        "absolute": losses.absolute_error(1, margin),
    }
    figure, axes = plt.subplots(layout="constrained")
    for name, values in curves.items():
        axes.plot(margin, values, "--" if name == "absolute" else "-", label=name)
    axes.set(xlabel="margin", ylabel="loss", ylim=(-0.1, 4))
    axes.legend()
    return figure


def main():
    draw()
    plt.show()


if __name__ == "__main__":
    main()
