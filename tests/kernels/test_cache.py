"""The kernel cache, tried on `evaluate`'s kernels in fresh processes."""

import json
import os

from support.mpi import run_python

PROGRAM = """
import json, sys
import engpar_mesh as em
from mpi4py import MPI

g = em.from_mesh(([[0, 0], [1, 0], [0, 1]], [("triangle", [[0, 1, 2]])]))
imported_early = "numba" in sys.modules
from numba.core import event

stages = []
with event.install_recorder("numba:compile") as recorder:
    em.partition(g, 1, progress=lambda stage, _: stages.append(stage))
names = [e.data["dispatcher"].py_func.__name__ for _, e in recorder.buffer if e.is_start]
found = MPI.COMM_WORLD.gather([imported_early, "compiling" in stages, names])
if found:
    print(json.dumps(found))
"""


def run(ranks, program=PROGRAM, **variables):
    done = run_python(ranks, "-c", program, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_ranks_that_start_together_compile_once_and_say_so(tmp_path):
    first = run(3, NUMBA_CACHE_DIR=str(tmp_path))
    compiled = [name for _, _, names in first for name in names]
    assert compiled
    assert len(compiled) == len(set(compiled))
    assert all(announced for _, announced, names in first if names)
    assert run(1, NUMBA_CACHE_DIR=str(tmp_path)) == [[False, False, []]]


def test_with_nowhere_to_cache_the_kernels_still_run(tmp_path):
    (tmp_path / "file").touch()
    nowhere = {
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    [[_, announced, names]] = run(1, **nowhere)
    assert announced
    assert names
