"""Open the model that a command was given."""

from pathlib import Path
from typing import Any

import briskfit
from briskfit.cli._console import plain_errors


def load_trained(path: Path) -> Any:
    """A model from ``briskfit train``, which knows how to read its own input."""
    from briskfit.auto import TableModel, TaggerModel

    with plain_errors(path):
        model = briskfit.load(path)
        if not isinstance(model, TableModel | TaggerModel):
            raise ValueError(
                f"It holds a {type(model).__name__}, and this needs a model from briskfit train."
            )
    return model
