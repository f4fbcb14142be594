"""The ``briskfit`` command. Nothing heavy is imported until a command runs."""

from briskfit.cli._app import main

__all__ = ["main"]
