"""Naive Bayes: within a class, columns are taken to be independent."""

from briskfit._core.passthrough import from_peer
from briskfit.naive_bayes._bernoulli import BernoulliNB
from briskfit.naive_bayes._categorical import CategoricalNB
from briskfit.naive_bayes._counts import ComplementNB, MultinomialNB
from briskfit.naive_bayes._gaussian import GaussianNB
from briskfit.naive_bayes._mixed import MixedNB

__all__ = ["BernoulliNB", "CategoricalNB", "ComplementNB", "GaussianNB", "MixedNB", "MultinomialNB"]
__getattr__ = from_peer(__name__)
