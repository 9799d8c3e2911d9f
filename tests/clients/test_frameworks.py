"""DOLFINx and DMPlex distribute their meshes by our labels, as the porting guide shows."""

import json
import os
import re

import numpy as np
import pytest

from support.clients import environment_with, run_in
from support.paths import ROOT

PACKAGES = "fenics-dolfinx petsc4py mpich numba scipy meshio pymetis"
#: Keeps what the guide's call of `partition` gave, to compare with what the framework did.
WATCH = """
results, partition = [], em.partition
em.partition = lambda *given, **options: results.append(partition(*given, **options)) or results[0]
"""
REPORT = """
import json
(result,), found = results, comm.gather(found)
if comm.rank == 0:
    loads, (cut,) = np.ravel(result.report.loads["vertices"]), result.report.cut.values()
    print(json.dumps([found, loads.tolist(), float(cut)]))
"""


def run_guide(module, measure, ranks, folder):
    """By the framework's count, each rank's cells and cut faces; and what else `measure` finds."""
    environment = environment_with("lib/libdolfinx.so", PACKAGES)
    blocks = re.findall(
        r"^```py\w*\n(.*?)^```", (ROOT / "docs/porting.md").read_text(), re.M | re.S
    )
    (ours,) = (block for block in blocks if module in block)
    (folder / "guide.py").write_text("\n".join([blocks[0], WATCH, ours, measure, REPORT]))
    program = environment / "bin/mpiexec", "-n", ranks, "python", "-m", "mpi4py", "guide.py"
    path = os.pathsep.join(map(str, (ROOT, ROOT / "adapters")))
    said = run_in(environment, folder, *program, PYTHONPATH=path).stdout
    found, loads, cut = json.loads(said.splitlines()[-1])
    cells, cut_faces, others = np.transpose(found)
    assert cells.tolist() == loads
    assert cells.max() <= 1.03 * cells.mean()
    assert cut_faces.sum() == 2 * cut > 0
    return cells, cut, others


@pytest.mark.parametrize("ranks", [2, 3])
def test_dolfinx_takes_our_partition_and_has_its_ghosts(ranks, tmp_path):
    measure = """
mesh.topology.create_connectivity(2, 3)
cells, beside = mesh.topology.index_map(3), mesh.topology.connectivity(2, 3)
n_own = np.add.reduceat(beside.array < cells.size_local, beside.offsets[:-1])
is_cut = (n_own == 1) & (np.diff(beside.offsets) == 2)
outer = dolfinx.mesh.exterior_facet_indices(mesh.topology)
found = [cells.size_local, int(is_cut.sum()), len(outer)]
"""
    cells, cut, exterior = run_guide("import dolfinx", measure, ranks, tmp_path)
    assert (cells.sum(), exterior.sum()) == (6 * 18 * 6 * 6, 2 * (4 * 18 * 6 + 2 * 6 * 6))
    assert cut <= 1.25 * (ranks - 1) * 2 * 6 * 6


@pytest.mark.parametrize("ranks", [2, 3])
def test_dmplex_takes_our_partition(ranks, tmp_path):
    measure = """
faces = [face for face in range(*plex.getHeightStratum(1)) if plex.getSupportSize(face) == 1]
centres = np.array([plex.computeCellGeometryFVM(face)[1] for face in faces])
is_outer = (np.isclose(centres, 0) | np.isclose(centres, [3, 1, 1])).any(axis=1)
found = [plex.getHeightStratum(0)[1], int((~is_outer).sum()), int(is_outer.sum())]
"""
    cells, cut, exterior = run_guide("DMPlex()", measure, ranks, tmp_path)
    assert (cells.sum(), exterior.sum()) == (18 * 6 * 6, 4 * 18 * 6 + 2 * 6 * 6)
    assert cut <= 1.25 * (ranks - 1) * 6 * 6
