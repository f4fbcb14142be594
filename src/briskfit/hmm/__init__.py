"""Hidden Markov models, with the API of ``hmmlearn.hmm``, and a tagger for sentences."""

from briskfit.hmm._categorical import CategoricalHMM
from briskfit.hmm._gaussian import GaussianHMM
from briskfit.hmm._monitor import ConvergenceMonitor
from briskfit.hmm._tagger import HMMTagger

__all__ = ["CategoricalHMM", "ConvergenceMonitor", "GaussianHMM", "HMMTagger"]
