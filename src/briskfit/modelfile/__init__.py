"""Save a model as plain data, and load it again without running anything from the file."""

from briskfit.modelfile._file import load, save
from briskfit.modelfile._format import ModelFileError

__all__ = ["ModelFileError", "load", "save"]
