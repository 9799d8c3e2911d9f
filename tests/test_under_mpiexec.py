import pytest

from support.mpi import run_python
from support.paths import ROOT


@pytest.mark.timeout(1900)
@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_parallel_suite(ranks):
    pytest_arguments = ["--mpi", "-q", "-p", "no:cacheprovider"]
    run = run_python(ranks, "-m", "pytest", *pytest_arguments, timeout=1800, cwd=ROOT)
    assert run.returncode == 0, run.stdout[-4000:] + run.stderr[-8000:]
