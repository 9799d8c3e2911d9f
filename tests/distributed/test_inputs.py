"""Solvers' files, periodic faces, odd meshes and bad arguments."""

import meshio
import numpy as np
import pytest

import engpar_mesh as em
from files.helpers import SAMPLES
from support.foam import write_case
from support.mpi import allgather, rank_of, size_of
from support.paths import MESHES


def owned_sizes(comm, entities):
    own = {name: np.count_nonzero(rows < entities.n_owned) for name, rows in entities.sets.items()}
    return {name: sum(sizes[name] for sizes in allgather(comm, own)) for name in own}


@pytest.mark.parametrize("name", ["hybrid_sets.exo", "twozone_adf.cgns", "ngon_hdf5.cgns"])
def test_side_sets_and_boundary_conditions_land_on_faces(comm, name):
    dm = em.distribute(SAMPLES / "solvers" / name, comm=comm, primary="cells")
    assert owned_sizes(comm, dm.faces) == {"wall": 35, "far": 180, "inlet": 32, "outlet": 32}
    assert (
        sorted(np.concatenate([*dm.faces.sets.values()])) == np.flatnonzero(dm.is_boundary).tolist()
    )


@pytest.mark.parametrize("suffix", [".su2", ".vtu"])
def test_markers_are_sets_even_where_a_format_keeps_only_tags(comm, tmp_path, suffix):
    mesh, path = em.read_mesh(SAMPLES / "crlf_mixed.su2"), SAMPLES / "crlf_mixed.su2"
    if suffix == ".vtu":
        em.write_mesh(path := tmp_path / "a.vtu", mesh)
    dm = em.distribute(allgather(comm, path)[0], comm=comm)
    assert (
        owned_sizes(comm, dm.faces)
        == {n: sum(map(len, v)) for n, v in mesh.cell_sets.items()}
        != {}
    )


def check_periodic(dm, height):
    shape, faces = (
        dm.geometry(),
        np.concatenate([dm.faces.sets[name] for name in ("z_low", "z_high")]),
    )
    assert not dm.is_boundary[faces].any()
    assert set(np.flatnonzero(dm.face_partners >= 0)) <= set(faces)
    faces = faces[dm.faces.owners[faces] == rank_of(dm.comm)]
    partners, (left, right) = dm.face_partners[faces], dm.face_cells[faces].T
    assert min(partners.min(initial=0), left.min(initial=0), right.min(initial=0)) == 0
    assert (dm.face_cells[partners] == np.column_stack([right, left])).all()
    assert shape.face_centres[faces] - shape.face_centres[partners] == pytest.approx(
        height * shape.normals[faces]
    )


@pytest.mark.parametrize("height", [1, 4])
@pytest.mark.parametrize(
    "options", [{}, {"primary": "cells"}, {"primary": "cells", "ghosts_by": "faces"}]
)
def test_each_periodic_face_sees_the_cell_across(comm, shared_tmp, height, options):
    if rank_of(comm) == 0:
        write_case(shared_tmp / "case", (3, 2, height))
    allgather(comm, "written")
    dm = em.distribute(shared_tmp / "case", comm=comm, periodic=True, **options)
    dm = dm.migrate((dm.graph.coords[: dm.graph.n_owned, 2] * size_of(comm) // 4.1).astype(int))
    check_periodic(dm, height)
    dm.write(shared_tmp / "state.pvtu")
    check_periodic(
        em.distribute(shared_tmp / "state.pvtu", comm=comm, periodic=True, **options), height
    )


def test_a_collapsed_cell_has_the_sides_of_the_shape_that_it_became(comm):
    points = [[x, y, z] for z in (0, 1) for x, y in ((0, 0), (1, 0), (0, 1))]
    mesh = points, {"hexahedron": [[0, 1, 2, 2, 3, 4, 5, 5]]}
    dm = em.distribute(mesh, comm=comm, edges=True)
    assert (dm.faces.n_global, dm.edges.n_global) == (5, 9)
    assert np.diff(dm.connectivity("cells", "edges")[0]).tolist() == [9] * len(dm.cells)
    assert dm.geometry().volumes.tolist() == pytest.approx([0.5] * len(dm.cells))


def test_lines_and_a_surface_in_space(comm):
    rod = em.distribute(([[0, 0], [3, 4], [6, 8]], {"line": [[0, 1], [2, 1]]}), comm=comm)
    shape = rod.geometry()
    assert shape.volumes.tolist() == [5] * len(rod.cells)
    assert shape.normals[:, 0] == pytest.approx(np.where(shape.face_centres[:, 0], 0.6, -0.6))
    wall = em.distribute(
        ([[0, 0, 0], [2, 0, 0], [2, 0, 1], [0, 0, 1]], {"quad": [[0, 1, 2, 3]]}), comm=comm
    )
    shape = wall.geometry()
    assert shape.volumes.tolist() == [2] * len(wall.cells)
    assert np.sign(shape.normals) == pytest.approx(np.sign(shape.face_centres - [1, 0, 0.5]))


def test_no_mesh_at_all(comm, shared_tmp):
    dm = em.distribute(None, comm=comm).migrate([])
    assert (len(dm.points), dm.cells.n_global, len(dm.geometry().volumes)) == (0, 0, 0)
    assert dm.dof_layout(points=1).n_global == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"layers": 0}, 'need primary="cells"'),
        ({"ghosts_by": "faces"}, 'need primary="cells"'),
        ({"ghosts_by": "edges"}, "ghosts_by must be"),
        ({"layers": -1, "primary": "cells"}, "layers must be from 0"),
        ({"edges": "yes"}, "edges must be True or False"),
        ({"primary": "faces"}, "primary must be"),
    ],
)
def test_bad_options(comm, options, cause):
    with pytest.raises(em.InputError, match=cause):
        em.distribute(MESHES / "two_part.vtu", comm=comm, **options)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (
            lambda dm: dm.faces.data.update(u=np.ones(len(dm.faces) + 1)),
            r"faces.data\['u'\] has shape",
        ),
        (lambda dm: dm.cells.sets.update(hot=[len(dm.cells)]), "lists row"),
        (lambda dm: dm.points.data.update({3: dm.coords}), "must be text"),
    ],
)
def test_a_bad_field_on_one_rank_raises_on_all(comm, spoil, cause):
    dm = em.distribute(MESHES / "two_part.vtu", comm=comm)
    if rank_of(comm) == size_of(comm) - 1:
        spoil(dm)
    with pytest.raises(em.InputError, match=cause):
        dm.migrate(np.zeros(dm.points.n_owned, int))


@pytest.mark.ranks(2, 3)
def test_data_on_some_ranks_only_raises_on_all(comm):
    dm = em.distribute(MESHES / "two_part.vtu", comm=comm)
    dm.cells.data.update({"u": np.ones(len(dm.cells))} if comm.rank else {})
    with pytest.raises(em.InputError, match="disagree on the names of the cells' data"):
        dm.migrate(np.zeros(dm.points.n_owned, int))
    piece = meshio.Mesh(
        np.eye(3), [("triangle", [[0, 1, 2]])], {"u": np.ones(3)} if comm.rank else {}
    )
    with pytest.raises(em.InputError, match="has the data 'u' on its points, and rank 0 has not"):
        em.distribute(piece, comm=comm, point_ids=np.arange(3) + 3 * comm.rank)


def test_what_a_mesh_lacks(comm):
    dm = em.distribute(MESHES / "box.vtu", comm=comm)
    with pytest.raises(em.InputError, match="edges=True"):
        dm.dof_layout(edges=1)
    with pytest.raises(em.InputError, match="not from faces to edges"):
        em.distribute(MESHES / "box.vtu", comm=comm, edges=True).connectivity("faces", "edges")
