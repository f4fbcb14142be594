"""One self-contained HTML page about a training run, an evaluation or a clustering."""

from briskfit.report._file import save_page
from briskfit.report._page import cluster_page, model_page

__all__ = ["cluster_page", "model_page", "save_page"]
