import pytest

from tests.model_selection import toys


@pytest.fixture(autouse=True)
def _forget_events():
    toys.events.clear()
