import pytest

import briskfit


@pytest.fixture
def path(tmp_path):
    return tmp_path / "模型.brisk"


@pytest.fixture
def reloaded(path):
    def through_a_file(model):
        briskfit.save(model, path)
        return briskfit.load(path)

    return through_a_file
