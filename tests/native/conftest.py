import pytest

from support.native import built


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    return built(tmp_path_factory.mktemp("prefix"))


@pytest.fixture(scope="session")
def wide_prefix(tmp_path_factory):
    return built(tmp_path_factory.mktemp("wide préfix"), 64, 2)
