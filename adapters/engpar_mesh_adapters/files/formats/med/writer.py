"""Writing MED 3.3, which every later version of the library reads."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from engpar_mesh.parallel.arrays import MAX_LOCAL, Array, offsets_of, repeated
from engpar_mesh_adapters.cells.polyhedra import Polyhedra
from engpar_mesh_adapters.files.building.families import families
from engpar_mesh_adapters.files.formats import extras
from engpar_mesh_adapters.files.formats.med.cells import POLYGON, POLYHEDRON, TYPES, in_med_order
from engpar_mesh_adapters.files.formats.med.fields import NO_PROFILE, NODES
from engpar_mesh_adapters.files.formats.med.reader import (
    ELEMENT_IDS,
    EXTRAS,
    GROUP_NAME_BYTES,
    NODE_IDS,
)
from engpar_mesh_adapters.files.support.containers import library
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.files.support.storable import in_space
from engpar_mesh_adapters.model.blocks import Block, joined, one_per_type
from engpar_mesh_adapters.model.encoding import encoded
from engpar_mesh_adapters.model.mesh import LocalMesh

_MESH = "mesh"
#: The name of the group of step -1 and iteration -1, which stand for no time.
_NO_STEP = f"{-1:020}{-1:020}"
_FIELD_NAMES = extras.NameRules(r"/|^\.$", 64)
_GROUP_NAMES = extras.NameRules(r"\0", GROUP_NAME_BYTES)
_CODES = {name: code for code, name in TYPES.items()}
_FLOAT64 = 6
_LABEL_BYTES = 16


@dataclass(frozen=True)
class _Cells:
    """Those of one MED type."""

    #: MED's number for the type.
    geometry: int
    arrays: dict[str, Array]
    positions: Array


def check_med(mesh: LocalMesh) -> None:
    """Refuse what the format cannot hold."""
    for block in mesh.blocks:
        if block.faces is None and block.type not in _CODES:
            raise BadFile(f"MED has no cell type for {block.type}; write .vtu instead")
    extras.check_reals(encoded(mesh, keep_sets=True), "MED")


def write_med(path: Path, mesh: LocalMesh) -> None:
    """Sets become groups, and data fields."""
    mesh, cells = encoded(mesh, keep_sets=True), _by_type(mesh)
    order = joined([some.positions for some in cells.values()])
    mesh, ours = extras.set_aside(mesh, order, _FIELD_NAMES)
    ours["cell_sets"] = _GROUP_NAMES.stored(mesh.cell_sets)
    ours["point_sets"] = _GROUP_NAMES.stored(mesh.point_sets)
    # HDF5 crashes if it cannot close a file on a full disk, so it writes to memory.
    with library("h5py").File(image := io.BytesIO(), "w") as file:
        _group(file, "INFOS_GENERALES", MAJ=3, MIN=3, REL=0)
        _write_mesh(file, mesh, cells, ours)
        for name, table in mesh.point_data.items():
            _write_field(file, name, {NODES: table})
        for name, table in mesh.cell_data.items() if cells else ():
            _write_field(
                file, name, {f"MAI.{code}": table[some.positions] for code, some in cells.items()}
            )
        file[EXTRAS] = np.frombuffer(extras.as_text(ours), np.uint8)
    path.write_bytes(image.getbuffer())


def _by_type(mesh: LocalMesh) -> dict[str, _Cells]:
    alike: dict[str, list[Block]] = {}
    for block in one_per_type(mesh.blocks):
        alike.setdefault(POLYHEDRON if block.faces else _CODES[block.type], []).append(block)
    return {code: _cells(code, alike[code]) for code in sorted(alike)}


def _cells(code: str, blocks: list[Block]) -> _Cells:
    positions = joined([block.positions for block in blocks])
    if code == POLYHEDRON:
        cells = Polyhedra.joined([block.faces.on(block.nodes) for block in blocks if block.faces])
        arrays = {"NOD": cells.corners, "INN": cells.corner_offsets, "IFN": cells.face_offsets}
        return _Cells(500, arrays, positions)
    if code == POLYGON:
        widths = joined([np.full(len(block), block.nodes.shape[1]) for block in blocks])
        nodes = joined([block.nodes.ravel() for block in blocks])
        return _Cells(400, {"NOD": nodes, "INN": offsets_of(widths)}, positions)
    [block] = blocks
    return _Cells(
        100 * block.dimension + block.nodes.shape[1], {"NOD": in_med_order(block)}, positions
    )


def _write_mesh(file: Any, mesh: LocalMesh, cells: dict[str, _Cells], ours: extras.Extras) -> None:
    dimensions = mesh.dimensions()
    top = int(dimensions.max(initial=0))
    points = in_space(mesh.points)[:, : max(mesh.points.shape[1], top)].astype(np.float64)
    width = points.shape[1]
    header = _group(
        file, f"ENS_MAA/{_MESH}", DIM=top, ESP=width, REP=0, SRT=0, TYP=0, NXI=-1, NXT=-1
    )
    axes = "".join(axis.ljust(_LABEL_BYTES) for axis in "XYZ"[:width])
    _describe(header, DES="Written by engpar-mesh", NOM=axes, UNI=" " * len(axes), UNT="")
    state = _group(header, _NO_STEP, CGT=1, NDT=-1, NOR=-1, PDT=0.0, NXI=-1, NXT=-1, PVI=-1, PVT=-1)
    _group(file, f"FAS/{_MESH}/FAMILLE_ZERO", NUM=0)
    on_points = {"COO": points, **_numbers(mesh.point_data, NODE_IDS)}
    on_cells = _numbers(mesh.cell_data, ELEMENT_IDS)
    kinds = np.zeros(len(points), np.int8)
    on_points["FAM"] = _write_families(file, "NOEUD", kinds, mesh.point_sets, ours["point_sets"])
    # Gmsh makes an entity of each family, so none may mix dimensions.
    on_cells["FAM"] = _write_families(file, "ELEME", dimensions, mesh.cell_sets, ours["cell_sets"])
    _write_arrays(_group(state, NODES, CGS=1, CGT=1, PFL=NO_PROFILE), on_points)
    parent = _group(state, "MAI", CGT=1)
    for code, some in cells.items():
        arrays = {name: values + 1 for name, values in some.arrays.items()}
        arrays |= {name: values[some.positions] for name, values in on_cells.items()}
        _write_arrays(_group(parent, code, CGS=1, CGT=1, GEO=some.geometry, PFL=NO_PROFILE), arrays)


def _numbers(data: dict[str, Array], name: str) -> dict[str, Array]:
    """Take out the data that can be MED's own optional numbers."""
    ids = data.get(name)
    if ids is None or ids.ndim > 1 or ids.dtype.kind == "f" or len(repeated(ids)):
        return {}
    return {"NUM": data.pop(name)} if ((ids > 0) & (ids < MAX_LOCAL)).all() else {}


def _write_families(
    file: Any, entity: str, kinds: Array, sets: dict[str, Array], stored: dict[str, str]
) -> Array:
    """Returns each row's family, which is 0 if it is in no set."""
    labels, memberships = families(kinds, list(sets.values()))
    names = np.array(
        [stored[name].encode().ljust(GROUP_NAME_BYTES) for name in sets], f"S{GROUP_NAME_BYTES}"
    )
    numbers = np.zeros(len(memberships), np.int32)
    parent = _group(file, f"FAS/{_MESH}/{entity}") if any(memberships) else None
    for label, indices in enumerate(memberships):
        if indices:
            numbers[label] = number = label + 1 if entity == "NOEUD" else -label - 1
            family = _group(parent, f"FAM_{number}", NUM=number)
            groups = _group(family, "GRO", NBR=len(indices))
            letters = groups.create_dataset("NOM", (len(indices),), f"({GROUP_NAME_BYTES},)i1")
            letters[...] = names[indices].view(np.int8).reshape(len(indices), -1)
    return numbers[labels]


def _write_arrays(group: Any, arrays: dict[str, Array]) -> None:
    for name, values in arrays.items():
        stored = values.ravel("F").astype(np.float64 if name == "COO" else np.int32)
        _describe(group.create_dataset(name, data=stored), CGT=1, NBR=len(values))


def _write_field(file: Any, name: str, tables: dict[str, Array]) -> None:
    """Always as reals: Gmsh takes any field for those."""
    width = int(np.prod(next(iter(tables.values())).shape[1:]))
    # Code_Aster and ParaVis need a different label for each component.
    labels = "".join(f"V{column + 1}".ljust(_LABEL_BYTES) for column in range(width))
    field = _group(file.require_group("CHA"), name, MAI=_MESH, TYP=_FLOAT64, NCO=width, NOM=labels)
    _describe(field, UNI=" " * len(labels), UNT="")
    step = _group(field, _NO_STEP, NDT=-1, NOR=-1, PDT=0.0, RDT=-1, ROR=-1)
    for support, table in tables.items():
        on_support = _group(step, support, GAU="", PFL=NO_PROFILE)
        values = _group(on_support, NO_PROFILE, GAU="", NBR=len(table), NGA=1)
        values["CO"] = table.ravel("F").astype(np.float64)


def _group(parent: Any, name: str, **attributes: int | float | str) -> Any:
    # The library finds families and steps in the order of their making.
    group = parent.create_group(name, track_order=True)
    _describe(group, **attributes)
    return group


def _describe(owner: Any, **attributes: int | float | str) -> None:
    for name, value in attributes.items():
        if isinstance(value, str):
            owner.attrs[name] = np.array(value.encode(), f"S{len(value) + 1}")
        else:
            owner.attrs[name] = np.int32(value) if isinstance(value, int) else value
