"""Where a kernel's code comes from: the library, the cache or numba. Tried in fresh processes."""

import json
import os
import shutil

import pytest

from support.mpi import run_python
from support.native import needed
from support.paths import ROOT

PROBE = """
from engpar_mesh.kernels.compiling import kernel
from engpar_mesh.kernels.probe_step import step
from engpar_mesh.kernels.types import I64

@kernel
def following(numbers: I64, place: int) -> int:
    return step(numbers[place])
"""
STEP_FILE = "engpar_mesh/kernels/probe_step.py"
STEP = """
from engpar_mesh.kernels.compiling import inlined

@inlined
def step(number):
    return number + 1
"""
CALL = """
import json, sys, numpy as np
from engpar_mesh.kernels.compiling import announcing_compilation
from engpar_mesh.kernels.probe import following

said = []
with announcing_compilation(lambda: said.append(True)):
    try:
        value = following(np.int64([10, 20])[:1], int(sys.argv[1]))
    except IndexError:
        value = "out of bounds"
source = "numba" if "numba" in sys.modules else "cache" if "llvmlite" in sys.modules else "library"
assert said or source != "numba"
print(json.dumps([value, source]) + "\\n", end="")
"""
LABELS = """
import sys
import engpar_mesh as em
from engpar_mesh.kernels import library

if sys.argv[1] == "numba":
    library.PATHS.clear()
g = em.from_mesh("meshes/cylinder.vtu", cell_weights={"triangle": 1, "quad": 2.3})
print(*em.partition(g, 7).parts)
assert ("llvmlite" in sys.modules) == (sys.argv[1] == "numba")
"""


@pytest.fixture
def copy(tmp_path):
    """A copy of the package with one kernel, and nothing compiled."""
    for name in ("kernels", "parallel"):
        ignored = shutil.ignore_patterns("__pycache__", "*.so")
        shutil.copytree(
            ROOT / "engpar_mesh" / name, tmp_path / "engpar_mesh" / name, ignore=ignored
        )
    (tmp_path / "engpar_mesh" / "__init__.py").touch()
    (tmp_path / "engpar_mesh" / "kernels" / "probe.py").write_text(PROBE)
    (tmp_path / STEP_FILE).write_text(STEP)
    return tmp_path


def python(copy, *arguments, ranks=None, **variables):
    settings = {"XDG_CACHE_HOME": str(copy / "user"), "PYTHONDONTWRITEBYTECODE": "1"}
    kept = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    done = run_python(ranks, *arguments, cwd=copy, env=kept | settings | variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


def call(copy, place=0, before="", **variables):
    return json.loads(python(copy, "-c", before + CALL, place, **variables))


def edit(copy):
    (copy / STEP_FILE).write_text(STEP.replace("+ 1", "+ 2"))


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_the_library_serves_until_a_function_that_the_kernel_inlines_is_edited(copy):
    needed("cc")
    python(copy, "-m", "engpar_mesh.kernels.building")
    before = files(copy)
    assert call(copy) == [11, "library"]
    assert files(copy) == before
    edit(copy)
    assert call(copy) == [12, "numba"]


@pytest.mark.long
def test_bounds_are_checked_on_request_in_spite_of_the_library_and_the_cache(copy):
    needed("cc")
    assert call(copy, 1) == [21, "numba"]
    python(copy, "-m", "engpar_mesh.kernels.building", NUMBA_BOUNDSCHECK="1")
    assert call(copy, 1) == [21, "library"]
    assert call(copy, 1, NUMBA_BOUNDSCHECK="1") == ["out of bounds", "numba"]


def test_a_cache_that_cannot_be_written_still_serves(copy):
    assert call(copy) == [11, "numba"]
    # Root ignores permissions, so fail whatever would write, as a read-only file system does.
    read_only = """
import os, sys
def refuse(event, arguments):
    if event == "os.mkdir" or event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        raise OSError(30, "Read-only file system")
sys.addaudithook(refuse)
"""
    assert call(copy, before=read_only) == [11, "cache"]
    edit(copy)
    assert call(copy, before=read_only) == [12, "numba"]


@pytest.mark.long
def test_an_edit_made_while_a_program_runs_takes_effect_in_the_next(copy):
    edited = STEP.replace("+ 1", "+ 2")
    before = f"import engpar_mesh.kernels.probe; open({STEP_FILE!r}, 'w').write({edited!r})\n"
    assert [call(copy, before=before), call(copy)] == [[11, "numba"], [12, "numba"]]


@pytest.mark.long
def test_ranks_that_start_together_compile_once(copy):
    lines = python(copy, "-c", CALL, 0, ranks=3).splitlines()
    assert sorted(map(json.loads, lines)) == [[11, "cache"], [11, "cache"], [11, "numba"]]


@pytest.mark.long
def test_the_users_folder_serves_where_the_packages_cannot_and_keeps_one_version(copy):
    (copy / "engpar_mesh" / "kernels" / "__pycache__").touch()
    assert call(copy) == [11, "numba"]
    edit(copy)
    assert [call(copy), call(copy)] == [[12, "numba"], [12, "cache"]]
    assert len(list((copy / "user").rglob("*.o"))) == 1


@pytest.mark.long
def test_a_full_disk_or_a_damaged_file_costs_only_the_compiling(copy):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))\n"
    assert call(copy, before=full) == [11, "numba"]
    (stored,) = copy.rglob("*.o")
    assert stored.stat().st_size == 500
    (copy / "engpar_mesh" / "kernels" / "libengpar_mesh_kernels.so").write_text("not a library")
    assert [call(copy), call(copy)] == [[11, "numba"], [11, "cache"]]


@pytest.mark.long
def test_the_library_and_numba_give_the_same_labels():
    needed("cc")
    assert run_python(None, "-m", "engpar_mesh.kernels.building", timeout=280).returncode == 0
    library, numba = (run_python(None, "-c", LABELS, way, cwd=ROOT) for way in ("library", "numba"))
    assert library.returncode == numba.returncode == 0, library.stderr + numba.stderr
    assert set(library.stdout.split()) == set("0123456")
    assert numba.stdout == library.stdout
