"""From a table to a judged model, and from a model and a table to predictions."""

from briskfit.auto._findings import Findings
from briskfit.auto._model import TableModel
from briskfit.auto._problem import TrainOptions
from briskfit.auto._tagging import TaggerModel
from briskfit.auto._training import Training, train

__all__ = ["Findings", "TableModel", "TaggerModel", "TrainOptions", "Training", "train"]
