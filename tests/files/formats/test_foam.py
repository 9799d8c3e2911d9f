import gzip
import shutil
import tracemalloc

import numpy as np
import pytest

import engpar_mesh as em
from files.helpers import SAMPLES, cell_counts, set_sizes, summary
from support.foam import box_faces, write_case
from support.mpi import allgather

SOLVERS, SIDES = SAMPLES / "solvers", (4, 3, 2)


@pytest.mark.parametrize("options", [{}, {"binary": True}, {"binary": True, "bits": 64}])
@pytest.mark.parametrize("packed", [False, True])
def test_every_encoding_gives_the_box(tmp_path, options, packed):
    mesh = em.read_mesh(write_case(tmp_path, SIDES, packed=packed, zone=[5, 2], **options))
    assert cell_counts(mesh) == {"hexahedron": 24}
    assert set_sizes(mesh) == box_faces(SIDES)[-1] | {"hot": 2}
    assert mesh.cell_sets["hot"][0].tolist() == [2, 5]
    corners = mesh.points[mesh.cells[0].data]
    assert (corners.mean(axis=1) == np.indices(SIDES).reshape(3, -1).T + 0.5).all()
    assert np.linalg.det(corners[:, [1, 3, 4]] - corners[:, :1]) == pytest.approx(1)
    copies, originals = mesh.points[mesh.field_data["periodic_pairs"].T]
    assert (copies - originals).tolist() == [[0, 0, 2]] * 20


def test_a_case_goes_by_several_names():
    case = SOLVERS / "foam_ascii"
    names = [case, case / "case.foam", case / "constant" / "polyMesh"]
    first, *others = (summary(em.read_mesh(name)) for name in names)
    assert others == [first, first]


def test_short_forms_comments_and_windows_line_ends(tmp_path):
    folder = write_case(tmp_path, (1, 1, 1)) / "constant" / "polyMesh"
    expected = summary(em.read_mesh(folder))
    header = "FoamFile { format ascii; class labelList; }\n"
    (folder / "owner").write_text(header + "6{0}")
    (folder / "neighbour").write_text(header + "6(-1 -1 -1 -1 -1 -1)")
    faces = (folder / "faces").read_bytes().replace(b"4(", b"( /* a) */", 2)
    (folder / "faces").write_bytes(b"\xef\xbb\xbf" + faces.replace(b")\n", b") // ))\r\n"))
    assert summary(em.read_mesh(folder)) == expected


@pytest.mark.parametrize("name", ["foam_ascii", "foam_binary"])
def test_the_cut_of_a_stored_decomposition_is_decomposepars(comm, name):
    case = SOLVERS / name
    g = em.from_mesh(case, comm=comm, primary="cells", periodic=True)
    path = case / "constant" / "cellDecomposition"
    report = em.evaluate(g, em.read_parts(path, em.read_mesh(case), primary="cells")[g.owned_ids])
    assert allgather(comm, report.cut["faces"])[-1] == 79
    assert report.loads["vertices"].tolist() == [32, 33, 32, 33]


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("owner", b"98\n(", b"999999999999\n(", "announces 999999999999 entries, but has 98"),
        ("owner", b"98\n(", b"999999999999{0}(", "would expand"),
        ("faces", b"4(", b"5(", "as many points as it announces"),
        ("faces", b"4(12 ", b"4(99 ", "uses point 99"),
        ("points", b"FoamFile", b"", "does not start with OpenFOAM's header"),
        ("points", b"label=32", b"label=16", "32 or 64 bits"),
        ("boundary", b"nFaces 6", b"nFaces 5", "different meshes"),
        ("boundary", b"neighbourPatch z_high", b"neighbourPatch top", "no patch 'top'"),
        ("cellZones", b"\n5\n", b"\n24\n", "from 0 to 23"),
    ],
)
def test_a_fault_names_its_file(tmp_path, name, old, new, cause):
    path = write_case(tmp_path, SIDES, zone=[5]) / "constant" / "polyMesh" / name
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    with pytest.raises(em.MeshFileError, match=f"{name}: .*{cause}"):
        em.read_mesh(tmp_path)


def test_a_gzip_that_expands_too_far_is_refused_in_little_memory(tmp_path):
    folder = write_case(tmp_path, SIDES, packed=True) / "constant" / "polyMesh"
    (folder / "points.gz").write_bytes(gzip.compress(bytes(1 << 24)) * 30)
    tracemalloc.start()
    with pytest.raises(em.MeshFileError, match="200 times its size"):
        em.read_mesh(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


def test_a_case_without_a_mesh_says_what_to_run(tmp_path):
    shutil.copytree(SOLVERS / "foam_tiny" / "system", tmp_path / "system")
    with pytest.raises(em.MeshFileError, match="run blockMesh"):
        em.read_mesh(tmp_path)
