"""Periodic meshes against arithmetic modulo their size."""

from itertools import product

import meshio
import numpy as np
import pytest

import engpar_mesh as em
from distributed.cases import rows_of
from distributed.models import periodic_box
from distributed.test_topology import stages
from files.helpers import SAMPLES
from support.meshes import WAYS, Soup, hold, random_ids
from support.mpi import allgather

OPTIONS = [{}, {"layers": 2}, {"primary": "cells"}, {"primary": "cells", "layers": 2}]


def spread(comm, mesh, way, **options):
    rng, soup = np.random.default_rng(1), Soup.of(mesh)
    ids, held = random_ids(rng, len(soup.points)), hold(rng, comm, soup, way)
    if "pieces" not in way:
        return em.distribute(held and mesh, comm=comm, **options)
    pairs = mesh.field_data["periodic_pairs"]
    fields = {"periodic_point_ids": ids[pairs[np.isin(pairs[:, 0], held[0])]]}
    piece = meshio.Mesh(*soup.piece(*held).pair, field_data=fields)
    return em.distribute(piece, comm=comm, point_ids=ids[held[0]], **options)


def places(dm, kind, counts):
    """Twice each entity's middle, modulo the box."""
    rows = (
        [[row] for row in range(len(dm.points))]
        if kind == "points"
        else rows_of(dm.connectivity(kind, "points"))
    )
    return [
        tuple(np.rint(2 * dm.coords[row].mean(axis=0)).astype(int) % (2 * np.array(counts)))
        for row in rows
    ]


def check_maps(dm):
    """Each takes a face onto its partner, and its normal to the opposite of the partner's."""
    assert ((dm.face_maps >= 0) >= (dm.face_partners >= 0)).all()
    shape, faces = dm.geometry(), np.flatnonzero(dm.face_partners >= 0)
    width, maps, partners = (
        dm.coords.shape[1],
        dm.periodic_maps[dm.face_maps[faces]],
        dm.face_partners[faces],
    )
    turned = np.einsum(
        "fxy,vfy->vfx", maps[:, :width, :width], [shape.face_centres[faces], shape.normals[faces]]
    )
    assert turned[0] + maps[:, :width, 3] == pytest.approx(shape.face_centres[partners], abs=1e-7)
    assert turned[1] == pytest.approx(-shape.normals[partners], abs=1e-7)
    assert sum(allgather(dm.comm, len(faces))) > 0


def check_unknowns(dm, counts):
    for kind in ("points", "edges", "faces"):
        dofs, where = dm.dof_layout(**{kind: 2}), places(dm, kind, counts)
        pairs = set(zip(dofs.global_ids[dofs.starts[kind]], where, strict=True))
        pairs = set().union(*allgather(dm.comm, pairs))
        expected = np.prod(counts) * (1 if kind == "points" else len(counts))
        assert (
            dofs.n_global / 2
            == len(pairs)
            == len(dict(pairs))
            == len({p for _, p in pairs})
            == expected
        )
        values = np.where(np.arange(len(dofs)) < dofs.n_owned, dofs.global_ids, -1)
        dofs.update_ghosts(values)
        assert (values == dofs.global_ids).all()
        assert dm.dof_layout(**{kind: 1}, periodic=False).n_global == getattr(dm, kind).n_global


def check_ghosts(dm, counts, options):
    def around(these, steps):
        moves = list(product(steps, repeat=len(counts)))
        return {
            tuple((np.add(one, move)) % (2 * np.array(counts))) for one in these for move in moves
        }

    primary = options.get("primary", "points")
    reach = set(places(dm, primary, counts)[: getattr(dm, primary).n_owned])
    for layer in range(options.get("layers", 1)):
        reach = around(reach, (-1, 1) if primary == "points" and not layer else (-2, 0, 2))
    held = set(places(dm, "cells", counts))
    assert held == reach if primary == "cells" else held >= reach


@pytest.mark.long_on_ranks
@pytest.mark.parametrize("options", range(len(OPTIONS)))
@pytest.mark.parametrize("counts", [(12, 12), (1, 2), (5, 2, 1)])
def test_a_box_that_is_periodic_every_way(comm, shared_tmp, counts, options):
    way, options = WAYS[(options + len(counts)) % 4], OPTIONS[options] | {"edges": True}
    for dm in stages(spread(comm, periodic_box(counts), way, **options), shared_tmp, **options):
        assert not dm.is_boundary.any()
        assert "faces" in dm.graph.edges
        assert len(dm.periodic_maps) == 2 * len(counts)
        check_maps(dm)
        check_unknowns(dm, counts)
        check_ghosts(dm, counts, options)


@pytest.mark.parametrize("primary", ["points", "cells"])
def test_a_rank_with_one_corner_holds_the_cells_at_the_other_three(comm, primary):
    dm = em.distribute(periodic_box((6, 6)), comm=comm, primary=primary)
    last = max(allgather(comm, comm.rank if comm else 0))
    dm = dm.migrate(np.where(dm.graph.owned_ids == 0, last, 0))
    check_ghosts(dm, (6, 6), {"primary": primary})


@pytest.mark.long_on_ranks
@pytest.mark.parametrize("angle", [0.5, np.pi / 2, np.pi])
@pytest.mark.parametrize("listed", ["periodic_pairs", "periodic_faces"])
def test_the_rotation_of_a_sector_is_fitted(comm, shared_tmp, angle, listed):
    box = periodic_box((4, 2, 2))
    turn, radius, z = box.points[:, 0] * angle / 4, box.points[:, 1] + 1, box.points[:, 2]
    points = np.column_stack([radius * np.cos(turn), radius * np.sin(turn), z])
    quads = np.add.outer([0, 1, 3, 4], [0, 1, 4, 3])
    table = (
        box.field_data["periodic_pairs"][:9]
        if listed == "periodic_pairs"
        else np.hstack([quads, quads + 36])
    )
    first = em.distribute(meshio.Mesh(points, box.cells, field_data={listed: table}), comm=comm)
    for dm in stages(first, shared_tmp):
        check_maps(dm)
        assert np.trace(dm.periodic_maps, axis1=1, axis2=2) == pytest.approx(
            [1 + 2 * np.cos(angle)] * 2
        )
        assert dm.periodic_maps[:, 2, 2] == pytest.approx([1, 1])
        assert dm.dof_layout(points=1).n_global == 36


def test_the_input_decides_unless_the_caller_does(comm):
    path, how = SAMPLES / "faults" / "periodic.msh", {"comm": comm, "primary": "cells"}
    dm, apart = em.distribute(path, **how), em.distribute(path, **how, periodic=False)
    check_maps(dm)
    assert (apart.face_maps == -1).all()
    assert not len(apart.periodic_maps)
    assert list(em.from_mesh(path, **how).edges) == list(apart.graph.edges) == ["points"]
    joined = em.from_mesh(path, **how, edge_types="faces").edges[0].n_global
    assert joined == dm.graph.edges["faces"].n_global < apart.faces.n_global


def test_a_cyclic_baffle_is_two_faces_that_are_partners(comm, shared_tmp):
    box, line = periodic_box((2, 1)), [2, 3]
    roles, fields = {"engpar_mesh:role": [[0, 0], [2, 2]]}, {"periodic_faces": [line + line]}
    mesh = meshio.Mesh(box.points, [*box.cells, ("line", [line, line[::-1]])], {}, roles, fields)
    for dm in stages(em.distribute(mesh, comm=comm), shared_tmp):
        assert (dm.faces.n_global, dm.graph.edges["faces"].n_global) == (8, 7)
        check_maps(dm)
