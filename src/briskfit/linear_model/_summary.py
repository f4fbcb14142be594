"""Standard errors, tests and intervals for the coefficients of an unpenalised model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from briskfit._core.kernel import Array
from briskfit._core.params import check_values, real


@dataclass(frozen=True, repr=False)
class Summary:
    """A table with one entry per coefficient. ``print`` shows it, and `as_dict` suits a data frame.

    ``statistic`` is t for least squares and z for logistic regression, where
    ``degrees_of_freedom`` is infinite. A coefficient that the data cannot tell apart from others
    has NaN for all but its value.
    """

    name: list[str]
    coefficient: Array
    standard_error: Array
    statistic: Array
    p_value: Array
    lower: Array
    upper: Array
    level: float
    degrees_of_freedom: float

    def as_dict(self) -> dict[str, Any]:
        return {name: column for name, column in vars(self).items() if np.ndim(column)}

    def __repr__(self) -> str:
        letter = "z" if np.isinf(self.degrees_of_freedom) else "t"
        ends = [f"{(1 + side * self.level) / 2:.1%}" for side in (-1, 1)]
        headings = ["coefficient", "std. error", letter, "p-value", *ends]
        width = max(map(len, self.name))
        lines = [" " * width + "".join(f"{heading:>12}" for heading in headings)]
        for name, *numbers in zip(*self.as_dict().values(), strict=True):
            lines.append(f"{name:<{width}}" + "".join(f"{number:>12.4g}" for number in numbers))
        return "\n".join(lines)


def summarise(
    model: Any, table: Array, errors: Array, outputs: list[Any], freedom: float, level: float
) -> Summary:
    """``table`` and ``errors`` have one row per output: its coefficients, then its intercept."""
    check_values("summary", {"level": level}, {"level": real(0, 1, "()")})
    width = table.shape[1] - 1
    columns = [*getattr(model, "feature_names_in_", [f"x{n}" for n in range(width)]), "intercept"]
    order = [width] * model.fit_intercept + list(range(width))
    prefixes = [f"{output}: " for output in outputs] if len(outputs) > 1 else [""]
    names = [prefix + columns[column] for prefix in prefixes for column in order]
    values, errors = table[:, order].ravel().astype(np.float64), errors[:, order].ravel()
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = values / errors
    margin = errors * stdtrit(min(freedom, 1e300), (1 + level) / 2)
    p_values = 2 * stdtr(min(freedom, 1e300), -np.abs(statistics))
    return Summary(
        names,
        values,
        errors,
        statistics,
        p_values,
        values - margin,
        values + margin,
        level,
        freedom,
    )
