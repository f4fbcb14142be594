"""Settings for the tests and for the examples in docstrings."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "Agg")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

DATA = Path(os.environ.get("BRISKFIT_DATA", Path(__file__).parent.parent / "shared" / "data"))


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets, which are not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("the public data sets are absent; set BRISKFIT_DATA to their folder")
    return DATA


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Keep each package's tests on one worker, so that its kernels are compiled once."""
    for item in items:
        parts = item.path.relative_to(config.rootpath).parts
        package = next(part for part in parts if part not in ("src", "briskfit", "tests"))
        item.add_marker(pytest.mark.xdist_group(package.strip("_").removesuffix(".py")))
