"""Store what a release promises: its interface, and a file in each format that it writes.

Run it from `tests/`, with the Python of a checkout of the release:

    CHECKOUT/.venv/bin/python -m compatibility.record CHECKOUT compatibility/releases/NAME
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import engpar_mesh as em
from compatibility import interface, sample, solids
from compatibility.exodus_input import write_exodus_input


def write_interface(checkout, folder):
    """A class's members are public only if the reference names them."""
    named = set(re.findall(r"\w+", (checkout / "docs" / "api.md").read_text()))
    named |= {"__enter__", "__exit__", "to_dict()"}

    def is_public(name):
        owner, _, member = name.partition(".")
        spelt_out = re.sub(r"^(import|export)_", "", member)
        return not member or spelt_out in named or owner == "GraphQueries"

    lines = [
        f"{json.dumps(name)}: {json.dumps(described)}"
        for name, described in interface.describe().items()
        if is_public(name)
    ]
    (folder / "interface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_files(folder):
    mesh = sample.mesh()
    for primary, parts in sample.PARTS.items():
        for suffix in sample.MESH_SUFFIXES:
            write = em.split_mesh if suffix == "pvtu" else em.write_mesh
            write(folder / f"{primary}.{suffix}", mesh, parts, primary=primary)
        em.write_parts(folder / f"{primary}.part", parts, mesh, primary=primary)
    g = em.from_mesh(mesh, cell_weights=sample.CELL_WEIGHTS, point_weights=sample.HEAT)
    em.save_graph(g, folder / "hypergraph", sample.PARTS["points"])
    em.save_graph(em.from_scipy(g.adjacency()), folder / "plain", sample.PARTS["points"])


def write_solids(folder):
    for name, mesh in [("solids", solids.mesh()), ("second_order", solids.second_order())]:
        for suffix in sample.MESH_SUFFIXES:
            write = em.split_mesh if suffix == "pvtu" else em.write_mesh
            write(folder / f"{name}.{suffix}", mesh, solids.PARTS, primary="cells")


def write_for_solvers(folder):
    em.write_parts(folder / "cellDecomposition", solids.PARTS, solids.mesh(), primary="cells")
    with tempfile.TemporaryDirectory() as scratch:
        write_exodus_input(source := Path(scratch) / "input.exo")
        em.write_mesh(folder / "solids.exo", em.read_mesh(source), solids.PARTS, primary="cells")


def write_checkpoints(folder):
    mpiexec = Path(sys.executable).with_name("mpiexec")
    program = [sys.executable, "-m", "compatibility.checkpoints", folder]
    subprocess.run([mpiexec, "-n", "3", *program], check=True, timeout=300)


if __name__ == "__main__":
    checkout, folder = map(Path, sys.argv[1:])
    assert Path(em.__file__).is_relative_to(checkout.resolve()), "use the release's own Python"
    folder.mkdir(parents=True)
    write_interface(checkout, folder)
    write_files(folder)
    write_solids(folder)
    write_for_solvers(folder)
    write_checkpoints(folder)
