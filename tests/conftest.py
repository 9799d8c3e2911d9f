"""Tests that take the `comm` fixture run without MPI, then under `mpiexec` on 1 to 4 ranks.

`test_under_mpiexec.py` starts those runs. To start one yourself:

    mpiexec -n 3 python -m pytest --mpi tests/graph
"""

import json
import os
import signal
import sys
from collections import Counter
from pathlib import Path

import pytest

from support.mpi import QUICK_RANKS, allgather
from support.paths import SHARED

# Idle BLAS threads spin at start-up, in every rank and program that a test starts.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# pyproject.toml makes numpy's warnings errors under pytest, and this in the programs it starts.
os.environ.setdefault("PYTHONWARNINGS", "error::RuntimeWarning")
# A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

#: Under `mpiexec`, a test's later parameter sets are long.
QUICK_CASES = 2


def pytest_addoption(parser):
    parser.addoption("--mpi", action="store_true", help="run the parallel tests on COMM_WORLD")
    parser.addoption("--outcomes", type=Path, help="a folder for each rank's passes and skips")


def _world(config):
    if not config.getoption("--mpi"):
        return None
    from mpi4py import MPI

    return MPI.COMM_WORLD


@pytest.hookimpl(tryfirst=True)  # before `-m` looks at the marks
def pytest_collection_modifyitems(config, items):
    world = _world(config)

    def belongs(item):
        marker = item.get_closest_marker("ranks")
        if world is None:
            return marker is None
        return "comm" in item.fixturenames and (marker is None or world.size in marker.args)

    items[:] = sorted(filter(belongs, items), key=_turn)
    cases = Counter()
    for item in items if world is not None else []:
        cases[name := item.nodeid.partition("[")[0]] += 1
        is_quick = world.size == QUICK_RANKS or item.get_closest_marker("ranks")
        if item.get_closest_marker("long_on_ranks") or not is_quick or cases[name] > QUICK_CASES:
            item.add_marker("long")


def _turn(item):
    """The runs under `mpiexec` take longest, so they start first."""
    return not item.nodeid.partition("::")[0].endswith("test_under_mpiexec.py")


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


def pytest_terminal_summary(terminalreporter, config):
    """Ranks write down what they skipped, and the run that started them shows it as its own."""
    stats = terminalreporter.stats
    passed = stats.get("passed", [])
    if folder := config.getoption("--outcomes"):
        skips = {report.nodeid: report.longrepr for report in stats.get("skipped", [])}
        outcomes = {"passed": len(passed), "skipped": skips}
        (folder / f"{_world(config).rank}.json").write_text(json.dumps(outcomes))
    for report in passed:
        if run := dict(report.user_properties).get("mpiexec"):
            where = f"under mpiexec -n {run['ranks']}"
            terminalreporter.line(f"{where}: {run['passed']} passed, {len(run['skipped'])} skipped")
            for name, (path, line, reason) in run["skipped"].items():
                why = path, line, f"{reason} ({where})"
                skip = pytest.TestReport(name, (path, line, name), {}, "skipped", why, "call")
                stats.setdefault("skipped", []).append(skip)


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
