import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from examples import backpropagation, loss_functions, xor


def test_xor(capsys):
    xor.main()
    assert float(capsys.readouterr().out.split()[-1]) < 0.004


def test_the_small_network_gives_the_products_written_out(capsys):
    network, x = backpropagation.small_network(), backpropagation.x
    hidden = expit([[0.3, 0.7, 1.1]])
    output = expit(hidden @ [[0.1], [0.2], [0.3]] + 0.1)
    delta = (output - 1) * [0.1, 0.2, 0.3] * hidden * (1 - hidden)
    first, second = network.gradients(x, [1])
    assert_allclose(np.hstack(network.activations(x)), np.hstack([x, hidden, output]))
    assert_allclose(second.coef, hidden.T @ (output - 1))
    assert_allclose(first.delta, delta)
    assert_allclose(first.coef, x.T @ delta)
    backpropagation.main()
    assert f"[[{output[0, 0]:.4f}]]" in capsys.readouterr().out


def test_sigmoid_gradients_vanish_towards_the_input():
    sigmoid, tanh, relu = map(backpropagation.gradient_sizes, ["logistic", "tanh", "relu"])
    assert sigmoid == sorted(sigmoid)
    assert sigmoid[0] < 1e-6 * sigmoid[-1]
    assert min(tanh[0] / tanh[-1], relu[0] / relu[-1]) > 0.01


def test_every_loss_in_the_picture_bounds_the_zero_one_loss():
    figure = loss_functions.draw()
    zero_one, *others = (line.get_ydata() for line in figure.axes[0].lines)
    plt.close(figure)
    assert len(others) == 5
    assert zero_one.tolist() == [1] * 201 + [0] * 300
    for values in others:
        assert values[200] == pytest.approx(1)
        assert (values >= zero_one - 1e-12).all()
