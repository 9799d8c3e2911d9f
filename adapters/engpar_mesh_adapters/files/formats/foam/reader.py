"""A `polyMesh` as cells and boundary faces, with its patches and cell zones as sets."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engpar_mesh.parallel.arrays import Array, distinct, take_rows
from engpar_mesh_adapters.files.building.by_faces import cells_from_sides, polygons
from engpar_mesh_adapters.files.building.merging import with_periodic
from engpar_mesh_adapters.files.formats.foam.stream import Entries, opened, stored_as
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.blocks import joined
from engpar_mesh_adapters.model.mesh import LocalMesh

#: The patches whose faces pair off one by one. Those of an AMI do not.
_CYCLIC = ("cyclic", "cyclicSlip", "nonuniformTransformCyclic")


class _Patch(NamedTuple):
    faces: Array
    kind: str
    neighbour: str | None


def mesh_folder(path: Path) -> Path | None:
    """The `polyMesh` of a case, its `.foam` file or a region; or that folder itself."""
    folder = path.parent if path.suffix.lower() in (".foam", ".openfoam") else path
    choices = folder / "constant" / "polyMesh", folder / "polyMesh", folder
    return next((one for one in choices if stored_as(one / "faces")), None)


def read_foam(path: Path) -> LocalMesh:
    """Cells keep OpenFOAM's numbers, and the boundary faces follow them in its order."""
    folder = mesh_folder(path)
    if folder is None:
        raise BadFile(
            "this OpenFOAM case has no constant/polyMesh/faces; run blockMesh or "
            "reconstructParMesh, or name the polyMesh folder of a region or a time"
        )
    with opened(folder / "points") as file:
        points = file.vectors()
    with opened(folder / "faces") as file:
        offsets, corners = file.faces()
        _check_faces(offsets, corners, len(points))
    owners, neighbours = _sides(folder, len(offsets) - 1)
    cells = cells_from_sides(offsets, corners, owners, neighbours)
    n_cells, outer = sum(map(len, cells)), np.arange(len(neighbours), len(owners))
    with opened(folder / "boundary") as file:
        patches = _patches(file.named_dictionaries(), outer)
        pairs = _cyclic_pairs(patches, np.diff(offsets))
    shift = n_cells - len(neighbours)
    sets = {name: patch.faces + shift for name, patch in patches.items()}
    for name, members in _zones(folder, n_cells).items():
        sets[f"{name}:zone" if name in sets else name] = members
    boundary = polygons(*take_rows(offsets, corners, outer), outer + shift)
    mesh = LocalMesh(points, cells + boundary, cell_sets=sets)
    return _with_cyclics(mesh, offsets, corners, pairs) if len(pairs) else mesh


def _check_faces(offsets: Array, corners: Array, n_points: int) -> None:
    sizes = np.diff(offsets)
    if sizes.min(initial=3) < 3:
        raise BadFile(f"face {sizes.argmin()} has {sizes.min()} points")
    if corners.min(initial=0) < 0 or corners.max(initial=-1) >= n_points:
        wrong = corners[(corners < 0) | (corners >= n_points)][0]
        raise BadFile(f"a face uses point {wrong}, but there are {n_points} points")


def _sides(folder: Path, n_faces: int) -> tuple[Array, Array]:
    with opened(folder / "owner") as file:
        owners = file.labels()
        if len(owners) != n_faces or owners.min(initial=0) < 0:
            raise BadFile(f"it must name a cell for each of the {n_faces} faces")
    with opened(folder / "neighbour") as file:
        neighbours = file.labels()
        # Early versions go on with -1 for each boundary face.
        inner = neighbours[: np.count_nonzero(neighbours >= 0)]
        if len(neighbours) > n_faces or inner.min(initial=0) < 0:
            raise BadFile(f"it must name a cell for each internal face of the {n_faces}, in turn")
    return owners, inner


def _patches(entries: dict[str, Entries], outer: Array) -> dict[str, _Patch]:
    patches, done = {}, 0
    for name, entry in entries.items():
        start, count = (str(entry.get(key, "")) for key in ("startFace", "nFaces"))
        if not all(text.isdecimal() and len(text) < 19 for text in (start, count)):
            raise BadFile(f"the patch {name!r} needs a startFace and nFaces")
        faces = outer[done : (done := done + int(count))]
        if len(faces) != int(count) or (len(faces) and faces[0] != int(start)):
            raise BadFile(
                f"the patch {name!r} has {count} faces from {start}, which are not the next "
                "boundary faces; the files come from different meshes"
            )
        other = entry.get("neighbourPatch")
        patches[name] = _Patch(faces, str(entry.get("type")), None if other is None else str(other))
    if done != len(outer):
        raise BadFile(f"the patches have {done} faces, but the mesh has {len(outer)} outer ones")
    return patches


def _cyclic_pairs(patches: dict[str, _Patch], sizes: Array) -> Array:
    """Rows of two faces. Before version 2.0, one cyclic patch held both sides in turn."""
    pairs = [np.empty((0, 2), np.int64)]
    for name, patch in patches.items():
        if patch.kind not in _CYCLIC:
            continue
        if patch.neighbour is None:
            ours, theirs = np.array_split(patch.faces, 2)
        elif patch.neighbour in patches:
            ours, theirs = patch.faces, patches[patch.neighbour].faces
        else:
            raise BadFile(
                f"the cyclic patch {name!r} has no patch {patch.neighbour!r} to pair with"
            )
        if not np.array_equal(sizes[ours], sizes[theirs]):
            raise BadFile(f"the faces of the cyclic patch {name!r} do not match those across it")
        pairs.append(np.column_stack([ours, theirs])[ours < theirs])
    return joined(pairs)


def _zones(folder: Path, n_cells: int) -> dict[str, Array]:
    if not stored_as(folder / "cellZones"):
        return {}
    zones = {}
    with opened(folder / "cellZones") as file:
        for name, entry in file.named_dictionaries().items():
            members = entry.get("cellLabels")
            if not isinstance(members, np.ndarray) or ((members < 0) | (members >= n_cells)).any():
                raise BadFile(f"the zone {name!r} needs cellLabels from 0 to {n_cells - 1}")
            zones[name] = distinct(members.astype(np.int64))
    return zones


def _with_cyclics(mesh: LocalMesh, offsets: Array, corners: Array, pairs: Array) -> LocalMesh:
    """A face and its partner start at corresponding points, and go round in opposite senses."""
    sizes = np.diff(offsets)[pairs[:, :1]]
    steps = np.minimum(np.arange(sizes.max()), sizes - 1)
    ours = corners[offsets[pairs[:, :1]] + steps].astype(np.int64)
    theirs = corners[offsets[pairs[:, 1:]] + -steps % sizes].astype(np.int64)
    points = np.column_stack([theirs.ravel(), ours.ravel()])[(ours != theirs).ravel()]
    mesh = with_periodic(mesh, np.arange(len(mesh.points)), points)
    return replace(mesh, periodic=replace(mesh.periodic, faces=np.hstack([ours, theirs])))
