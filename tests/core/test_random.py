from collections import Counter

import numpy as np
from scipy import stats

from briskfit._core.kernel import kernel
from briskfit._core.random import below, key_from, shuffle, subkey, uniform


def splitmix(bits):
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


def test_draws_are_splitmix64_on_every_machine():
    step = 0x9E3779B97F4A7C15
    assert splitmix(step) == 0xE220A8397B1DCDAF  # the generator's first output for seed 0
    for key, counter in [(0, 0), (1, 2), (-5, 2**40), (2**63 - 1, 7)]:
        start = splitmix((key + step) % 2**64)
        assert subkey(key, counter) % 2**64 == splitmix((start + counter * step) % 2**64)


@kernel
def _draw(key, floats, integers):
    for counter in range(len(floats)):
        floats[counter] = uniform(key, counter)
        integers[counter] = below(key, counter, 7)


def test_draws_are_uniform_and_neighbouring_keys_are_unrelated():
    floats, integers = np.empty((2, 20000)), np.empty((2, 20000), np.int64)
    for key in (0, 1):
        _draw(key, floats[key], integers[key])
    assert stats.kstest(floats[0], "uniform").pvalue > 0.001
    assert set(integers[0]) == set(range(7))
    assert stats.chisquare(np.bincount(7 * integers[0] + integers[1])).pvalue > 0.001
    assert not np.intersect1d(*floats).size


def test_every_order_is_equally_likely():
    orders = Counter()
    for key in range(2400):
        shuffle(items := np.arange(4), key)
        orders[tuple(items)] += 1
    assert len(orders) == 24
    assert stats.chisquare(list(orders.values())).pvalue > 0.001


def test_keys():
    assert key_from(np.uint32(7)) == key_from(7) == 7
    random = np.random.RandomState(0)
    assert key_from(np.random.RandomState(0)) == key_from(random) != key_from(random)
    assert key_from(None) != key_from(None)
