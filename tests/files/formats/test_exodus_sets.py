import netCDF4
import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh_adapters.files.read import load_mesh
from engpar_mesh_adapters.model.mesh import Role
from files.helpers import SAMPLES, set_sizes
from files.sets import CUBE, area_vectors, listed, nodes_of

FAULTS = SAMPLES / "faults"
HEXAHEDRON = {"connect1": ([range(1, 9)], {"elem_type": "HEX8"})}
#: A hexahedron and a shell, with every kind of set, under the library's names for the arrays.
EVERY_KIND = HEXAHEDRON | {
    "connect2": ([[5, 6, 7, 8]], {"elem_type": "SHELL4"}),
    "eb_prop1": [10, 20],
    "eb_names": ["solid", "lid"],
    "facconn1": [[1, 2]],
    "fbconn1": ([[1, 2, 3, 4], [2, 3, 7, 6]], {"elem_type": "QUAD4"}),
    "fa_names": ["skin"],
    "face_fs1": [2, 1],
    "ornt_fs1": [1, -1],
    "fs_names": ["wet"],
    "ebconn1": ([[1, 2], [2, 3]], {"elem_type": "BAR2"}),
    "edge_es1": [2],
    "ornt_es1": [-1],
    "es_names": ["lid"],
    "elem_els1": [2],
    "node_ns1": [4, 1, 4],
    "ns_names": ["lid"],
    "elem_ss1": [2, 1],
    "side_ss1": [2, 1],
    "ss_names": ["under"],
    "assembly_entity1": ([2], {"_type": 16, "_name": "outer"}),
    "assembly_entity2": ([10, 20], {"_type": 1, "_name": "inner"}),
}


def saved_arrays(path, arrays, points=CUBE):
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("num_nodes", len(points))
        file.createDimension("num_dim", 3)
        file.createVariable("coord", "f8", ("num_dim", "num_nodes"))[:] = np.transpose(points)
        for name, entry in arrays.items():
            values, attributes = entry if isinstance(entry, tuple) else (entry, {})
            is_text = name.endswith("names")
            values = np.array(values, "S33")[:, None].view("S1") if is_text else np.int32(values)
            sizes = [file.createDimension(f"{name}_{k}", n) for k, n in enumerate(values.shape)]
            variable = file.createVariable(name, values.dtype, sizes)
            variable.setncatts(attributes)
            variable[:] = values
    return path


def test_variables_are_those_of_the_last_step_or_of_the_one_asked_for():
    def temperatures(**options):
        mesh = load_mesh(FAULTS / "steps.e", **options)
        return set((mesh.point_data | mesh.cell_data)["temp"].tolist())

    with netCDF4.Dataset(FAULTS / "steps.e") as file:
        count = len(file.dimensions["time_step"])
    assert temperatures() == temperatures(step=count - 1) == {300}
    assert temperatures(step=0) == temperatures(step=-count) == {0}
    for step in (count, -count - 1):
        with pytest.raises(em.MeshFileError, match=f"no step {step}; its {count} time steps"):
            temperatures(step=step)


@pytest.mark.parametrize("name", ["solvers/hybrid_sets.exo", "space.su2"])
def test_a_file_without_steps_has_only_the_first(name):
    assert em.read_mesh(SAMPLES / name, step=0).cells
    with pytest.raises(em.MeshFileError, match="no step 1; it has no time steps"):
        em.read_mesh(SAMPLES / name, step=1)
    with pytest.raises(em.InputError, match="step must be an integer"):
        em.read_mesh(SAMPLES / name, step=0.5)


def test_side_sets_come_by_default():
    assert (
        set_sizes(em.read_mesh(FAULTS / "side_sets.e")).items() > {"inlet": 1, "floor": 4}.items()
    )
    assert "inlet" not in em.read_mesh(FAULTS / "side_sets.e", side_sets=False).cell_sets


def test_every_kind_of_set(tmp_path):
    mesh = load_mesh(saved_arrays(tmp_path / "a.e", EVERY_KIND))
    assert mesh.roles.tolist() == [Role.CELL] * 2 + [Role.SIDE] * 5
    assert listed(mesh.point_sets) == {"lid": [0, 3]}
    elements = {"solid": [0], "lid": [1], "elementlist_1": [1], "inner": [0, 1], "outer": [0, 1]}
    assert listed(mesh.cell_sets).items() > elements.items()
    assert area_vectors(mesh, "under") == [[0, 0, -1], [0, -1, 0]]
    assert area_vectors(mesh, "skin") == [[0, 0, 1], [1, 0, 0]]
    assert area_vectors(mesh, "wet") == [[0, 0, -1], [1, 0, 0]]
    assert nodes_of(mesh, "edgeblock_1") == [[0, 1], [1, 2]]
    assert nodes_of(mesh, "lid:edgelist_1") == [[1, 2]]
    assert mesh.flipped["lid:edgelist_1"].tolist() == mesh.cell_sets["lid:edgelist_1"].tolist()


def test_a_polyhedrons_side_points_out_of_it(tmp_path):
    faces = [[1, 2, 3, 4], [5, 6, 7, 8], [1, 2, 6, 5], [2, 3, 7, 6], [3, 4, 8, 7], [4, 1, 5, 8]]
    arrays = {"fbconn1": faces, "facconn1": range(1, 7), "ebepecnt1": [6], "face_fs1": [4]}
    mesh = load_mesh(saved_arrays(tmp_path / "a.e", arrays | {"elem_ss1": [1], "side_ss1": [1]}))
    assert mesh.n_cells == 3
    assert area_vectors(mesh, "surface_1") == [[0, 0, -1]]
    assert area_vectors(mesh, "facelist_1") == [[1, 0, 0]]


def test_quads_in_space_may_number_their_sides_as_shells_do(tmp_path):
    arrays = {"connect1": ([[1, 2, 7, 8]], {"elem_type": "quad"}), "elem_ss1": [1], "side_ss1": [6]}
    assert nodes_of(load_mesh(saved_arrays(tmp_path / "a.e", arrays)), "surface_1") == [[7, 0]]


def test_a_name_that_is_not_utf8_is_refused(tmp_path):
    path = saved_arrays(tmp_path / "a.e", HEXAHEDRON | {"eb_names": [b"Tr\xe4ger"]})
    with pytest.raises(em.MeshFileError, match=r"'Tr\\xe4ger' is not UTF-8"):
        em.read_mesh(path)
