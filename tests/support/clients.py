"""Other people's programs, each in the conda environment that it came in."""

import os
from pathlib import Path

import pytest

from support.mpi import run_program


def environment_with(name, packages):
    """The folder in ENGPAR_MESH_CLIENTS that has this file."""
    folders = filter(None, os.environ.get("ENGPAR_MESH_CLIENTS", "").split(os.pathsep))
    for folder in map(Path, folders):
        if (folder / name).exists():
            return folder
    pytest.skip(
        f"needs {name}: run `micromamba create -p FOLDER -c conda-forge {packages}`, "
        "and add FOLDER to ENGPAR_MESH_CLIENTS"
    )


def run_in(environment, folder, *command, **variables):
    """Run it in that folder, with the environment's programs first, and demand success."""
    path = f"{environment}/bin{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "PWD": str(folder)} | variables
    done = run_program(None, *command, cwd=folder, env=variables, timeout=240)
    assert done.returncode == 0, done.stdout + done.stderr
    return done
