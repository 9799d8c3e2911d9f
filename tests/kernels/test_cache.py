"""The kernel cache, tried on `evaluate`'s kernels in fresh processes."""

import json
import os
import shutil

import pytest

from support.mpi import run_python
from support.paths import ROOT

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
ONE_KERNEL = """
import json, numpy as np
from numba.core import event
from engpar_mesh.partitioning.hypergraph.edges import of_one_kind, transpose

with event.install_recorder("numba:compile") as recorder:
    incidence = transpose(of_one_kind(np.int32([0, 2]), np.int32([0, 1]), np.ones(1)), 2)
print(json.dumps([int(incidence.offsets[-1]), bool(recorder.buffer)]))
"""
PROBE = """
from engpar_mesh.kernels.compiling import i64, kernel
from engpar_mesh.kernels.heap import new_heap, push

@kernel
def fill(heap):
    return push(heap, i64(0), 1.0, 0)
"""


def run(ranks, program=PROGRAM, cwd=None, **variables):
    done = run_python(ranks, "-c", program, cwd=cwd, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.long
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


@pytest.mark.parametrize(("suffix", "kept"), [("nbi", 0), ("nbc", 0.5)])
def test_a_damaged_cache_file_is_compiled_again(tmp_path, suffix, kept):
    assert run(None, ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) == [2, True]
    path = min(tmp_path.rglob(f"*.{suffix}"))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert run(None, ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) == [2, True]
    assert run(None, ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) == [2, False]


def test_a_cache_that_cannot_be_written_in_full_is_done_without(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))\n"
    for _ in range(2):
        assert run(None, limit + ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) == [2, True]
    assert not list(tmp_path.rglob("*.nbc"))


def test_an_edit_to_an_inlined_function_in_another_file_takes_effect(tmp_path):
    package = tmp_path / "engpar_mesh"
    shutil.copytree(ROOT / "engpar_mesh", package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "kernels" / "probe.py").write_text(PROBE)
    program = "from engpar_mesh.kernels.probe import *; print(fill(new_heap(4)))"
    variables = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    assert run(None, program, cwd=tmp_path, **variables) == 1
    heap = package / "kernels" / "heap.py"
    heap.write_text(heap.read_text().replace("return size + 1", "return size + 2"))
    assert run(None, program, cwd=tmp_path, **variables) == 2
    assert len(list((tmp_path / "cache").rglob("*.nbc"))) == 1
