"""Add up an array inside a kernel."""

from briskfit._core.kernel import Array, helper


@helper(reorder=True)
def sum_of(values: Array) -> float:
    """In whatever order vectorises."""
    result = 0.0
    for index in range(len(values)):
        result += values[index]
    return result
