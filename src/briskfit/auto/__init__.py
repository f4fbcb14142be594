"""From a table to a judged model, and from a model and a table to predictions."""

from briskfit.auto._cluster import Clustering, cluster
from briskfit.auto._diagnostics import Diagnostics, diagnose
from briskfit.auto._estimators import AutoClassifier, AutoRegressor
from briskfit.auto._evaluation import Evaluation, evaluate
from briskfit.auto._findings import Findings
from briskfit.auto._large_clusters import cluster_files
from briskfit.auto._large_training import train_files
from briskfit.auto._model import TableModel
from briskfit.auto._options import TrainOptions
from briskfit.auto._sentences import tag_text
from briskfit.auto._streaming import evaluate_files, predict_files
from briskfit.auto._tagger_training import train_tagger
from briskfit.auto._tagging import TaggerModel
from briskfit.auto._training import Training, train

__all__ = [
    "AutoClassifier",
    "AutoRegressor",
    "Clustering",
    "Diagnostics",
    "Evaluation",
    "Findings",
    "TableModel",
    "TaggerModel",
    "TrainOptions",
    "Training",
    "cluster",
    "cluster_files",
    "diagnose",
    "evaluate",
    "evaluate_files",
    "predict_files",
    "tag_text",
    "train",
    "train_files",
    "train_tagger",
]
