"""OpenFOAM, CGNS and Exodus samples, against the counts that their own tools report."""

import json

import numpy as np
import pytest

import engpar_mesh as em
from files.helpers import SAMPLES, cell_counts, cell_values, set_sizes

SOLVERS = SAMPLES / "solvers"
EXPECTED = json.loads((SOLVERS / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_counts(name, request):
    folder = request.getfixturevalue("shared") / "files" / "solvers" if ".." in name else SOLVERS
    mesh, expected = em.read_mesh(folder / name, side_sets=True), EXPECTED[name]
    cells = dict(expected["cells"])
    if name == "solid_shell.exo":
        assert sum(len(block) for block in mesh.cells if block.type == "quad") == cells.pop("quad")
    assert (len(mesh.points), cell_counts(mesh)) == (expected["points"], cells)
    assert set_sizes(mesh).items() >= expected.get("boundary", {}).items()
    for group, count in expected.get("node_sets", {}).items():
        assert len(mesh.point_sets[group]) == count
    for group, counts in expected.get("element_map", {}).items():
        assert np.bincount(cell_values(mesh, group)).tolist() == counts
    for zone, count in enumerate(expected.get("cells_per_zone", []), 1):
        alone = em.read_mesh(folder / name, zone=zone)
        assert sum(cell_counts(alone).values()) == count
        assert len(alone.points) == expected["points_per_zone"][zone - 1]
    if "faces" in expected:
        # OpenFOAM counts the two faces of a cyclic pair as boundary faces.
        g = em.from_mesh(folder / name, primary="cells", edge_types="faces", periodic=False)
        faces = g.edges["faces"]
        counts = [expected["faces"] - expected["internal_faces"], expected["internal_faces"]]
        assert np.bincount(faces.degrees)[1:].tolist() == counts


@pytest.mark.parametrize("name", [name for name in EXPECTED if EXPECTED[name]["points"] == 213])
def test_one_mesh_has_the_same_faces_in_every_format(comm, name):
    g = em.from_mesh(SOLVERS / name, comm=comm, primary="cells", edge_types="faces")
    # Each face is on two cells, but for the 279 on the boundary.
    assert g.edges["faces"].n_global == (4 * 412 + 6 * 18 + 5 * (52 + 9) + 279) // 2
    assert em.evaluate(g, np.zeros(g.n_owned, int)).pieces.tolist() == [1]
