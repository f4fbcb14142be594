"""The options that every command which reads a table shares."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from briskfit.cli._console import as_text, plain_errors
from briskfit.cli._large import start_lean

if TYPE_CHECKING:
    from briskfit.tables import ReadOptions


def split_list(arguments: list[str] | None) -> list[str]:
    """The items of an option that may be repeated, or hold several with commas between."""
    return [item.strip() for argument in arguments or () for item in as_text(argument).split(",")]


def _read_options(
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text's encoding.")] = None,
    separator: Annotated[
        str | None, Option(metavar="CHAR", help="What splits the cells: a character, tab or space.")
    ] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row holds names.")
    ] = None,
    names: Annotated[str | None, Option(metavar="A,B,...", help="Names for the columns.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="A sheet's name or number.")] = None,
    decimal: Annotated[str | None, Option(metavar="MARK", help="A point or a comma.")] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None,
    types: Annotated[
        list[str] | None,
        Option("--type", metavar="COLUMN=TYPE", help="number, category, text, date or unix."),
    ] = None,
    skip_broken: Annotated[
        bool, Option("--skip-broken", help="Leave out rows with too many or too few cells.")
    ] = False,
) -> "ReadOptions":
    from briskfit.tables import ReadOptions

    kinds = {}
    for choice in types or ():
        column, equals, kind = as_text(choice).rpartition("=")
        if not equals:
            raise ValueError(f"--type takes COLUMN=TYPE, as in zip=category, not {choice!r}.")
        kinds[column] = kind.strip().lower()
    return ReadOptions(
        encoding=encoding,
        separator={"tab": "\t", "\\t": "\t", "space": " "}.get(separator or "", separator),
        header=header,
        names=None if names is None else split_list([names]),
        sheet=sheet and as_text(sheet),
        decimal=decimal,
        day_first=day_first,
        types=kinds,
        skip_broken=skip_broken,
    )


def reads_a_table(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the options above in place of the command's ``reading`` parameter."""
    shared = inspect.signature(_read_options).parameters
    own = [
        each for name, each in inspect.signature(command).parameters.items() if name != "reading"
    ]
    parameters = [*own, *shared.values()]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        with plain_errors():
            start_lean(command.__name__, arguments, split_list(arguments.get("models")))
            reading = _read_options(**{name: arguments.pop(name) for name in shared})
        command(reading=reading, **arguments)

    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper
