"""From a table to a judged model, and from a model and a table to predictions."""

from briskfit.auto._model import Findings, TableModel
from briskfit.auto._problem import TrainOptions
from briskfit.auto._training import train

__all__ = ["Findings", "TableModel", "TrainOptions", "train"]
