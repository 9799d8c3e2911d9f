"""Tests that take the `comm` fixture run without MPI, then under `mpiexec` on 1 to 4 ranks.

`test_under_mpiexec.py` starts those runs. To start one yourself:

    mpiexec -n 3 python -m pytest --mpi tests/graph
"""

import os
import sys

import pytest

from support.mpi import allgather
from support.paths import SHARED

# Idle BLAS threads spin at start-up, in every rank and program that a test starts.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_addoption(parser):
    parser.addoption("--mpi", action="store_true", help="run the parallel tests on COMM_WORLD")


def _world(config):
    if not config.getoption("--mpi"):
        return None
    from mpi4py import MPI

    return MPI.COMM_WORLD


def pytest_collection_modifyitems(config, items):
    world = _world(config)

    def belongs(item):
        marker = item.get_closest_marker("ranks")
        if world is None:
            return marker is None
        return "comm" in item.fixturenames and (marker is None or world.size in marker.args)

    items[:] = filter(belongs, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    world = _world(item.config)
    if report.failed and world is not None and world.size > 1:
        # The other ranks may be waiting in a collective call that this one will never make.
        item.config.pluginmanager.getplugin("capturemanager").suspend_global_capture()
        print(f"\nFAILED on rank {world.rank}: {item.nodeid}\n{report.longrepr}", file=sys.stderr)
        sys.stderr.flush()
        os._exit(1)
    return report


@pytest.fixture
def comm(request):
    return _world(request.config)


@pytest.fixture
def shared_tmp(comm, tmp_path):
    """A temporary folder that is the same on every rank."""
    return allgather(comm, tmp_path)[0]


@pytest.fixture
def shared():
    """The folder of third-party meshes, which is no part of the repository."""
    if not SHARED.is_dir():
        pytest.skip(f"needs the reference meshes in {SHARED}; set ENGPAR_MESH_DATA")
    return SHARED
