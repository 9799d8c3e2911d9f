"""Distributed meshes against a naive serial one."""

import numpy as np
import pytest

import engpar_mesh as em
from distributed.cases import OPTIONS, keys_of, reference_sides, ring_edges, rows_of, sample
from support.meshes import WAYS, random_owners
from support.mpi import allgather, rank_of, size_of

KINDS = ("points", "cells", "faces", "edges")
NAMES = ["flat", "flat quadratic", "solid", "solid quadratic", "polyhedral"]


def check_index_map(comm, entities, keys):
    """Returns each key's owner."""
    rank, n = rank_of(comm), entities.n_owned
    rows = list(
        zip(
            keys,
            entities.ids.tolist(),
            entities.owners.tolist(),
            entities.contiguous_ids().tolist(),
            strict=True,
        )
    )
    everyone = allgather(comm, rows)
    owned = [row for at, held in enumerate(everyone) for row in held if row[2] == at]
    assert {row for held in everyone for row in held} == set(owned)
    assert len({row[0] for row in owned}) == len({row[1] for row in owned}) == entities.n_global
    assert [row[3] for row in owned] == list(range(entities.n_global))
    assert (entities.owners == rank).tolist() == [at < n for at in range(len(keys))]
    elsewhere = {row[0] for at, held in enumerate(everyone) if at != rank for row in held}
    assert [key not in elsewhere for key in keys] == [
        at < entities.n_interior for at in range(len(keys))
    ]
    assert entities.local_index(entities.ids).tolist() == list(range(len(keys)))
    copies = np.ones(len(keys), int)
    entities.accumulate(copies)
    entities.update_ghosts(copies)
    assert copies.tolist() == [sum(row in held for held in everyone) for row in rows]
    return {row[0]: row[2] for row in owned}


def check_topology(comm, dm, serial, options):
    keys = {kind: keys_of(dm, kind) for kind in KINDS}
    owners = {kind: check_index_map(comm, getattr(dm, kind), keys[kind]) for kind in KINDS}
    assert (dm.points.ids == serial.point_ids[keys["points"]]).all()
    assert (dm.cells.ids == serial.cell_ids[keys["cells"]]).all()
    assert (dm.coords == serial.points[keys["points"]]).all()
    assert dm.cell_types.tolist() == [serial.cells[cell][0] for cell in keys["cells"]]
    primary = options.get("primary", "points")
    owned = keys[primary][: getattr(dm, primary).n_owned]
    assert dm.graph.owned_ids.tolist() == getattr(dm, primary).ids[: len(owned)].tolist()
    assert em.check_validity(dm.graph)
    held = set(owned) if primary == "cells" else {c for key in owned for c in serial.cells_at[key]}
    for _ in range(options.get("layers", 1) - (primary == "points")):
        held = serial.neighbours(held, options.get("ghosts_by", "points"))
    assert sorted(keys["cells"]) == sorted(held)
    for kind, expected in serial.of_cells.items():
        found = [[keys[kind][at] for at in row] for row in rows_of(dm.connectivity("cells", kind))]
        assert set(keys[kind]) == {key for row in found for key in row}
        for cell, row in zip(keys["cells"], found, strict=True):
            is_in_order = kind == "points" or (kind == "faces" and dm.edges is dm.faces)
            assert row == expected[cell] if is_in_order else set(row) == set(expected[cell])
            assert len(row) == len(expected[cell])
    for kind in KINDS:
        for key, owner in owners[kind].items() if kind != primary else ():
            if primary == "cells":
                touching = [cell for cell, its in enumerate(serial.of_cells[kind]) if key in its]
            else:
                touching = serial.of_cells["points"][key] if kind == "cells" else key
            assert owner in [owners[primary][one] for one in touching]
    for face, key in enumerate(keys["faces"]):
        cells = sorted(serial.cells_at[key], key=lambda cell: serial.cell_ids[cell])
        rows = [keys["cells"].index(cell) if cell in held else -1 for cell in cells]
        assert (dm.face_cells[face].tolist(), dm.is_boundary[face]) == (
            [*rows, -1][:2],
            len(rows) == 1,
        )
    for key, ring in zip(keys["faces"], rows_of(dm.connectivity("faces", "points")), strict=True):
        assert set(ring_edges(dm.points.data["key"][ring].tolist())) == set(
            ring_edges(serial.rings[key])
        )
    return keys


def check_fields(dm, serial, keys):
    def members(kind, name):
        return {keys[kind][row] for row in getattr(dm, kind).sets[name]}

    assert members("points", "thirds") == {key for key in keys["points"] if key % 3 == 0}
    assert members("cells", "odd") == {key for key in keys["cells"] if key % 2}
    assert members("faces", "wall") == set(keys["faces"]) & set(serial.wall)
    assert dm.faces.data["key"].tolist() == [
        sum(key) * (key in serial.wall) for key in keys["faces"]
    ]
    assert (list(dm.cells.sets), list(dm.faces.sets)) == (["odd"], ["wall"])


def check_geometry(comm, dm, keys):
    shape, dimension = dm.geometry(), 2 if dm.edges is dm.faces else 3
    for cell, faces in enumerate(rows_of(dm.connectivity("cells", "faces"))):
        outward = shape.normals[faces] * np.where(dm.face_cells[faces, :1] == cell, 1, -1)
        assert outward.sum(axis=0) == pytest.approx(0, abs=1e-14)
        assert (outward * shape.face_centres[faces]).sum() / dimension == pytest.approx(
            shape.volumes[cell]
        )
        assert ((shape.face_centres[faces] - shape.cell_centres[cell]) * outward).sum(
            axis=1
        ).min() > 0
    n = dm.cells.n_owned
    assert sum(allgather(comm, shape.volumes[:n].sum())) == pytest.approx(1)
    assert sum(allgather(comm, shape.volumes[:n] @ shape.cell_centres[:n, :2])) == pytest.approx(
        0.5
    )
    seen = {}
    for face, ring in enumerate(rows_of(dm.connectivity("faces", "points"))):
        corners = np.pad(dm.coords[ring], [(0, 0), (0, 3 - dm.coords.shape[1])])
        twice = np.cross(corners, np.roll(corners, -1, axis=0)).sum(axis=0)
        wound = twice / 2 if dimension == 3 else np.cross(corners[1] - corners[0], [0, 0, 1])
        assert shape.normals[face] == pytest.approx(wound[: dm.coords.shape[1]])
        seen[keys["faces"][face]] = dm.points.ids[ring].tolist(), shape.normals[face].tolist()
    assert all(
        seen[key] == theirs[key] for theirs in allgather(comm, seen) for key in seen.keys() & theirs
    )


def check_orientations(dm, serial, keys):
    """Each cell's view, made from the entity's corners, is the naive one."""
    for kind in ("faces", "edges"):
        own, link = rows_of(dm.connectivity(kind, "points")), dm.connectivity("cells", kind)
        turns = rows_of((link[0], dm.orientations(kind)))
        for cell, sides, its in zip(keys["cells"], rows_of(link), turns, strict=True):
            views = []
            for corners, o in zip((own[side] for side in sides), its, strict=True):
                count = len(corners)
                assert o in (range(-count, count) if count > 2 else (0, -1))
                places = [(o + i if o >= 0 else o - i) % count for i in range(count)]
                views.append([keys["points"][corners[at]] for at in places])
            assert views == reference_sides(*serial.cells[cell], kind)


def check_dofs(comm, dm, keys):
    per_cell = np.array([key % 3 for key in keys["cells"]], int)
    dofs, names = dm.dof_layout(points=2, edges=1, cells=per_cell), {}
    links = [rows_of(dm.connectivity("cells", kind)) for kind in ("points", "edges")]
    for cell, row in enumerate(rows_of((dofs.offsets, dofs.cell_dofs))):
        expected = [("point", keys["points"][at], nth) for at in links[0][cell] for nth in (0, 1)]
        expected += [("edge", keys["edges"][at]) for at in links[1][cell]]
        expected += [("cell", keys["cells"][cell], nth) for nth in range(per_cell[cell])]
        for dof, name in zip(row, expected, strict=True):
            assert names.setdefault(dof, name) == name
    assert [names[dof][1] for dof in dofs.starts["edges"]] == keys["edges"]
    pairs = set().union(
        *allgather(comm, {(dofs.global_ids[dof], name) for dof, name in names.items()})
    )
    assert sorted(number for number, _ in pairs) == list(range(dofs.n_global))
    assert len({name for _, name in pairs}) == dofs.n_global
    values = np.where(np.arange(len(dofs)) < dofs.n_owned, dofs.global_ids, -1)
    dofs.update_ghosts(values)
    assert (values == dofs.global_ids).all()


@pytest.mark.parametrize("options", range(len(OPTIONS)))
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.long_on_ranks
def test_everything_holds_through_repeated_migrations(comm, name, options):
    rng, way = (
        np.random.default_rng([NAMES.index(name), options]),
        WAYS[(NAMES.index(name) + options) % 4],
    )
    serial, options = sample(name, rng), OPTIONS[options]
    dm = serial.distribute(comm, rng, way, **options)
    for step in range(3):
        keys = check_topology(comm, dm, serial, options)
        check_fields(dm, serial, keys)
        if step == 0:
            dm.edges.data["ids"] = np.where(dm.edges.owners == rank_of(comm), dm.edges.ids, -1)
        else:
            assert (dm.edges.data["ids"] == dm.edges.ids).all()
        if step < 2:
            primary = options.get("primary", "points")
            ranks = random_owners(rng, getattr(dm, primary).n_global, size_of(comm))
            dm = dm.migrate((np.sort(ranks) if step else ranks)[keys[primary][: dm.graph.n_owned]])
    assert (getattr(dm, primary).owners == np.sort(ranks)[keys[primary]]).all()
    check_geometry(comm, dm, keys)
    check_dofs(comm, dm, keys)
    check_orientations(dm, serial, keys)


@pytest.mark.parametrize("primary", ["points", "cells"])
@pytest.mark.parametrize("name", ["flat", "polyhedral"])
def test_a_piece_goes_back_in_with_its_fields(comm, name, primary):
    rng = np.random.default_rng(3)
    serial = sample(name, rng)
    piece = serial.distribute(comm, rng, "in pieces", primary=primary).to_meshio()
    dm = em.distribute(
        piece,
        "part",
        comm=comm,
        primary=primary,
        point_ids="point_ids",
        cell_ids="cell_ids",
        edges=True,
    )
    check_fields(dm, serial, check_topology(comm, dm, serial, {"primary": primary}))
    assert list(dm.points.data) == list(dm.cells.data) == ["key"]
