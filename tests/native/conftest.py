import pytest

from support.metis import wide_header
from support.native import built


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    return built(tmp_path_factory.mktemp("prefix"))


@pytest.fixture(scope="session")
def wide_prefix(tmp_path_factory):
    """Beside its folders is the header that it was built for."""
    folder = tmp_path_factory.mktemp("wide préfix")
    return built(folder, metis_header=wide_header(folder))
