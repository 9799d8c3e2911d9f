"""Other people's programs, each in the environment that it came in, and their inputs."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from support.mpi import run_program
from support.paths import ROOT

#: Open MPI asks before it runs as root, or on more ranks than cores. It needs no network here.
_OPEN_MPI = {
    "OMPI_MCA_btl": "self,sm",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def environment_with(patterns, packages):
    """The folder in ENGPAR_MESH_CLIENTS that has files like these, which blanks divide."""
    folders = filter(None, os.environ.get("ENGPAR_MESH_CLIENTS", "").split(os.pathsep))
    for folder in map(Path, folders):
        if all(any(folder.glob(pattern)) for pattern in patterns.split()):
            return folder
    pytest.skip(
        f"needs {patterns}: run `micromamba create -p FOLDER -c conda-forge {packages}`, "
        "and add FOLDER to ENGPAR_MESH_CLIENTS"
    )


def petsc_with(mpi):
    """It brings ParMETIS and PT-Scotch, for "mpich" or "openmpi"."""
    return environment_with(f"lib/libpetsc.so conda-meta/{mpi}-*", f"'petsc>=3.23' {mpi}")


def compiled_in(environment, source, folder, *libraries):
    """A C source, by default in tests/clients, linked with the environment's MPI."""
    flags = f"-I{environment}/include", f"-L{environment}/lib", f"-Wl,-rpath,{environment}/lib"
    linked, program = (f"-l{name}" for name in (*libraries, "mpi")), folder / Path(source).stem
    run_in(
        environment, folder, "cc", ROOT / "tests/clients" / source, *flags, *linked, "-o", program
    )
    return program


def run_in(environment, folder, *command, **variables):
    """Run it in that folder, with the environment's programs first, and demand success."""
    path = f"{environment}/bin{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | _OPEN_MPI | {"PATH": path, "PWD": str(folder)} | variables
    done = run_program(None, *command, cwd=folder, env=variables, timeout=240)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def preloading(prefix, name):
    """The start of a command that runs on the drop-in for "metis" or "scotch", with its log."""
    return "env", "ENGPAR_MESH_LOG=1", f"LD_PRELOAD={prefix}/lib/libengpar_mesh_{name}.so"


def served(done):
    """The calls that the log says we answered."""
    assert "error" not in done.stderr
    return set(re.findall(r"^engpar-mesh: (\w+): (?!left to)", done.stderr, re.M))


def write_grid(folder, side=40):
    """The path of a grid in METIS's format, and its edges. Its coordinates are beside it."""
    ids, path = np.arange(side**2).reshape(side, side), folder / "grid.graph"
    edges = np.stack([np.r_[ids[:-1], ids.T[:-1]], np.r_[ids[1:], ids.T[1:]]], -1).reshape(-1, 2)
    neighbours = [[] for _ in ids.flat]
    for first, second in edges.tolist():
        neighbours[first].append(second + 1)
        neighbours[second].append(first + 1)
    rows = [[ids.size, len(edges)], *neighbours]
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    np.savetxt(f"{path}.xyz", np.indices((side, side, 1)).reshape(3, -1).T, "%d")
    return path, edges


def check_gpmetis(program, prefix, folder, kind="kway"):
    """In seven parts the grid has no even cut, so a looser tolerance would be used up."""
    path, edges = write_grid(folder)
    command = program, f"-ptype={kind}", "-ufactor=5", path, 7
    done = run_in(Path(program).parents[1], folder, *preloading(prefix, "metis"), *command)
    parts = np.loadtxt(f"{path}.part.7", int)
    assert served(done) == {"METIS_PartGraphKway" if kind == "kway" else "METIS_PartGraphRecursive"}
    assert f"Edgecut: {np.count_nonzero(np.diff(parts[edges]))}," in done.stdout
    assert np.bincount(parts).max() <= 1.005 * len(parts) / 7


def check_mpmetis(program, prefix, folder, side=40):
    corners = np.arange(1, side * (side + 1) + 1).reshape(side, -1)[:, :-1].reshape(-1, 1)
    quads, path = np.add(corners, [0, side + 1, side + 2, 1]), folder / "grid.mesh"
    np.savetxt(path, quads, "%d", header=str(len(quads)), comments="")
    command = program, "-ncommon=2", "-ufactor=5", "-contig", path, 7
    done = run_in(Path(program).parents[1], folder, *preloading(prefix, "metis"), *command)
    parts = np.loadtxt(f"{path}.epart.7", int).reshape(side, side)
    assert served(done) == {"METIS_PartMeshDual"}
    cut = np.count_nonzero(np.diff(parts)) + np.count_nonzero(np.diff(parts.T))
    assert f"Edgecut: {cut}." in done.stdout
    assert np.bincount(parts.ravel()).max() <= 1.005 * parts.size / 7
