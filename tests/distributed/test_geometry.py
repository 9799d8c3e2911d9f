"""Sizes of cells of mixed dimensions, and the cells' views of sides that several have."""

from itertools import product

import meshio
import numpy as np
import pytest

import engpar_mesh as em
from distributed.cases import reference_sides, rows_of
from distributed.models import periodic_box
from distributed.test_topology import stages
from engpar_mesh_adapters.cells import topology
from files.helpers import SAMPLES
from support.consumers import read_by_vtk, vtk_arrays, vtk_sizes
from support.mpi import allgather

PRIMARIES = ["points", "cells"]


@pytest.mark.parametrize("primary", PRIMARIES)
def test_a_solid_with_a_skin_a_fin_and_a_mast(comm, shared_tmp, primary):
    points = [[x, y, z] for z in (0, 3) for x, y in ((0, 0), (1, 0), (1, 2), (0, 2))]
    points += [[4, 0, 7], [4, 2, 7], [4, 0, 13], [4, 8, 19]]
    cells = [("hexahedron", [range(8)]), ("quad", [[0, 1, 5, 4], [5, 8, 9, 6]])]
    cells += [("line", [[8, 10], [11, 10]])]
    volumes = np.array([6, 3, 10, 6, 10])
    centres = np.array([[0.5, 1, 1.5], [0.5, 0, 1.5], [2.5, 1, 5], [4, 0, 10], [4, 4, 16]])
    #: Of the faces that have one cell: on the solid, on the fin's rim, and at the mast's ends.
    normals = {(4, 5, 6, 7): [0, 0, 2], (8, 9): [1.2, 0, 1.6], (5, 8): [0, -5, 0]}
    normals |= {(0, 1): [0, 0, -1], (8,): [0, 0, -1], (11,): [0, 0.8, 0.6]}
    first = em.distribute(meshio.Mesh(points, cells), comm=comm, primary=primary, cell_types="all")
    for dm in stages(first, shared_tmp, primary=primary):
        shape, rings = dm.geometry(), rows_of(dm.connectivity("faces", "points"))
        assert shape.volumes == pytest.approx(volumes[dm.cells.ids])
        assert shape.cell_centres == pytest.approx(centres[dm.cells.ids])
        found = {
            tuple(sorted(dm.points.ids[r])): n for r, n in zip(rings, shape.normals, strict=True)
        }
        found = {key: normal for some in allgather(comm, found) for key, normal in some.items()}
        for key, normal in normals.items():
            assert found[key] == pytest.approx(normal)


@pytest.mark.long_on_ranks
@pytest.mark.parametrize("primary", PRIMARIES)
def test_shells_and_solids_have_the_sizes_that_vtk_finds(comm, shared_tmp, primary):
    first = em.distribute(SAMPLES / "solvers" / "solid_shell.exo", comm=comm, primary=primary)
    first.write(shared_tmp / "seen.pvtu")
    grid = read_by_vtk(shared_tmp / "seen.pvtu")
    sizes = dict(zip(vtk_arrays(grid.GetCellData())["cell_ids"], vtk_sizes(grid), strict=True))
    assert len(sizes) == 108
    for dm in stages(first, shared_tmp, primary=primary):
        assert dm.geometry().volumes == pytest.approx([sizes[id_] for id_ in dm.cells.ids])


@pytest.mark.parametrize(
    "name",
    [
        "line",
        "triangle",
        "quad",
        "pixel",
        "tetra",
        "pyramid",
        "wedge",
        "hexahedron",
        "penta_prism",
        "hexa_prism",
    ],
)
def test_the_manual_has_each_types_sides(name):
    count = topology.corner_count(name)
    points = np.random.default_rng(0).random((count, 3))
    dm = em.distribute((points, {name: [range(count)]}), edges=True)
    for kind in ("edges", "faces"):
        own = [dm.points.ids[row].tolist() for row in rows_of(dm.connectivity(kind, "points"))]
        views = [
            [
                own[side][(o + i if o >= 0 else o - i) % len(own[side])]
                for i in range(len(own[side]))
            ]
            for side, o in zip(
                dm.connectivity("cells", kind)[1], dm.orientations(kind), strict=True
            )
        ]
        assert views == reference_sides(name, range(count), kind)
    with pytest.raises(em.InputError, match='only "edges" and "faces" have orientations'):
        dm.orientations("points")


@pytest.mark.long_on_ranks
@pytest.mark.parametrize("primary", PRIMARIES)
@pytest.mark.parametrize("counts", [(3, 2, 1), (3, 1)])
def test_cells_agree_on_the_order_of_unknowns_across_a_seam(comm, shared_tmp, counts, primary):
    """An unknown sits near each corner of a side, and all cells must find it in one place."""
    box, rng = periodic_box(counts), np.random.default_rng(2)
    ((name, nodes),) = ((block.type, block.data) for block in box.cells)
    order = rng.permutation(len(box.points))
    new = order.argsort()
    pairs = {"periodic_pairs": new[box.field_data["periodic_pairs"]]}
    mesh = meshio.Mesh(box.points[order], [(name, new[nodes])], field_data=pairs)
    first = em.distribute(mesh, comm=comm, primary=primary, edges=True)
    for dm, kind in product(
        stages(first, shared_tmp, primary=primary, edges=True), ("edges", "faces")
    ):
        width = 4 if (kind, name) == ("faces", "hexahedron") else 2
        dofs, found = dm.dof_layout(**{kind: width}), set()
        cells = rows_of(dm.connectivity("cells", "points"))
        views = [view for cell in cells for view in reference_sides(name, cell, kind)]
        unknowns = dofs.global_ids[dofs.cell_dofs].reshape(-1, width)
        for view, its, o in zip(views, unknowns, dm.orientations(kind), strict=True):
            for i, corner in enumerate(dm.coords[view]):
                place = np.rint(4 * (corner + dm.coords[view].mean(axis=0))) % (
                    8 * np.array(counts)
                )
                found.add((its[(o + i if o >= 0 else o - i) % width], *place))
        assert len(set().union(*allgather(comm, found))) == dofs.n_global
