"""VTK and Gmsh, the programs that users open our files with."""

import os
from contextlib import contextmanager
from importlib import import_module

import pytest


def consumer(module):
    """Without it a test skips, or in CI fails. Both need libraries that pip does not bring."""
    try:
        return import_module(module)
    except (ImportError, OSError) as error:
        stop = pytest.fail if os.environ.get("ENGPAR_MESH_CI") else pytest.skip
        return stop(f"needs {module} ({error}); .ci/run lists the Debian packages")


@contextmanager
def gmsh_session():
    """Gmsh raises its errors. Its warnings fail the test too."""
    gmsh = consumer("gmsh")
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    try:
        gmsh.option.setNumber("General.Terminal", 0)
        gmsh.logger.start()
        yield gmsh
        assert [line for line in gmsh.logger.get() if line.startswith(("Warning", "Error"))] == []
    finally:
        gmsh.logger.stop()
        gmsh.finalize()
