"""Building the libraries, and compiling and running programs against them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from engpar_mesh_adapters.native.build import build_native
from support.mpi import MPIEXEC, run_program
from support.paths import ROOT

EXAMPLES, PROGRAMS = ROOT / "docs" / "examples" / "native", ROOT / "tests" / "native" / "programs"
STRICT = ["-Wall", "-Wextra", "-Werror"]


def needed(program):
    """Its path."""
    path = shutil.which(
        program, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    )
    return str(installed(path, program))


def installed(path, package):
    """A file that the package has. CI has them all, and so must not skip."""
    if path is None or not Path(path).exists():
        (pytest.fail if os.environ.get("ENGPAR_MESH_CI") else pytest.skip)(f"needs {package}")
    return Path(path)


def built(prefix, **settings):
    needed("cc")
    with mock.patch.dict(os.environ, CFLAGS=" ".join(STRICT)):
        build_native(prefix, **settings)
    return prefix


def compiled(prefix, source, folder, libraries=("engpar_mesh",)):
    """The program. Only the prefix's own folders are named, with no rpath."""
    flags, program = [*STRICT, f"-I{prefix}/include"], folder / source.stem
    if source.suffix == ".f90":
        mpi = Path(MPIEXEC).parents[1] / "lib"
        modules = [PROGRAMS / "mpi.f90", *sorted(prefix.glob("include/*.f90"))]
        command = [
            needed("gfortran"),
            "-std=f2018",
            "-ffpe-trap=invalid,zero,overflow,underflow",
            *modules,
        ]
        flags += [f"-Wl,-rpath,{mpi}", min(mpi.glob("libmpi.so*"))]
    elif source.suffix == ".cpp":
        needed("c++")
        command = [needed("mpicxx"), "-std=c++11"]
    else:
        command = [needed("cc" if "NO_MPI" in source.read_text() else "mpicc"), "-std=c99"]
    command += [
        source,
        *flags,
        "-o",
        program,
        f"-L{prefix}/lib",
        *(f"-l{name}" for name in libraries),
        "-lm",
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return program


def run(ranks, program, *arguments, **variables):
    """With none of the tests' own environment."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name in ("PATH", "HOME", "NUMBA_CACHE_DIR")
    }
    return run_program(ranks, program, *arguments, cwd=program.parent, env=kept | variables)


def lists(done):
    """The lines "RANK name: numbers", by rank and name."""
    assert done.returncode == 0, done.stdout + done.stderr
    lines = (line.partition(":") for line in done.stdout.splitlines() if line[:1].isdigit())
    return {(int(head[0]), head[2:]): [*map(float, tail.split())] for head, _, tail in lines}
