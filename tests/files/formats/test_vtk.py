import base64
import zlib

import meshio
import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh_adapters.files.read import read_share
from files.helpers import SAMPLES, cell_rows, cell_values, saved, summary

LEFT, RIGHT = [[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[1, 0, 0], [1, 1, 0], [0, 1, 0]]


def array(name, values, kind="Int64"):
    width = np.shape(values)[1] if np.ndim(values) == 2 else 1
    text = " ".join(map(str, np.ravel(values)))
    return f'<DataArray type="{kind}" Name="{name}" NumberOfComponents="{width}">{text}</DataArray>'


def piece(points, types=(5,), offsets=(3,), ids=None, **lists):
    lists = {"connectivity": range(offsets[-1]), "offsets": offsets, "types": types} | lists
    data = "" if ids is None else f'<PointData GlobalIds="n">{array("n", ids)}</PointData>'
    return (
        f'<Piece NumberOfPoints="{len(points)}" NumberOfCells="{len(types)}">{data}'
        f"<Points>{array('p', points, 'Float64')}</Points>"
        f"<Cells>{''.join(array(*item) for item in lists.items())}</Cells></Piece>"
    )


def document(body, kind="UnstructuredGrid"):
    return f'<VTKFile type="{kind}" version="2.3"><{kind}>{body}</{kind}></VTKFile>'


def saved_set(folder, pieces, has_ids):
    sources = [saved(folder, f"{at}.vtu", document(body)).name for at, body in enumerate(pieces)]
    listed = "".join(f'<Piece Source=".\\{source}"/>' for source in sources)
    header = '<PPointData GlobalIds="n"/>' * has_ids
    return saved(folder, "set.pvtu", document(header + listed, "PUnstructuredGrid"))


@pytest.mark.parametrize(
    "options", [{"binary": False}, {"compression": None}, {"compression": "lzma"}]
)
def test_meshios_encodings(options, tmp_path):
    cells = [("wedge", [[0, 1, 2, 3, 4, 5]]), ("polygon", [[0, 1, 2, 3, 4]]), ("line", [[4, 5]])]
    source = meshio.Mesh(np.arange(18.0).reshape(6, 3), cells, cell_data={"w": [[1], [2], [3]]})
    source.write(tmp_path / "a.vtu", **options)
    mesh = em.read_mesh(tmp_path / "a.vtu")
    assert (mesh.points.tolist(), cell_rows(mesh)) == (source.points.tolist(), cell_rows(source))
    assert np.concatenate(mesh.cell_data["w"]).tolist() == [1, 2, 3]


@pytest.mark.parametrize("encoding", ["raw", "base64"])
@pytest.mark.parametrize("compressed", [False, True])
def test_appended_big_endian_data(encoding, compressed, tmp_path):
    values = np.array(LEFT, ">f8").tobytes()
    sizes = [len(values)]
    if compressed:
        values = zlib.compress(values)
        sizes = [1, 1 << 15, *sizes, len(values)]
    stored = [np.array(sizes, ">u4").tobytes(), values]
    data = b"".join(stored if encoding == "raw" else map(base64.b64encode, stored))
    appended = '<DataArray type="Float64" NumberOfComponents="3" format="appended" offset="0   "/>'
    text = document(piece(LEFT)).replace(array("p", LEFT, "Float64"), appended)
    root = 'byte_order="BigEndian"' + ' compressor="vtkZLibDataCompressor"' * compressed
    text = text.replace('version="2.3"', root).removesuffix("</VTKFile>")
    tail = b'<AppendedData encoding="%b">\n _%b\n</AppendedData></VTKFile>' % (
        encoding.encode(),
        data,
    )
    assert em.read_mesh(saved(tmp_path, "a.vtu", text.encode() + tail)).points.tolist() == LEFT


def test_legacy_lines_may_end_in_cr_alone(tmp_path):
    source = SAMPLES / "faults/global_ids.vtk"
    path = saved(tmp_path, "a.vtk", source.read_bytes().replace(b"\n", b"\r"))
    assert summary(em.read_mesh(path)) == summary(em.read_mesh(source))


@pytest.mark.parametrize("suffix", ["vtu", "vtk", "xdmf"])
@pytest.mark.parametrize("nodes", [[0, 1, 2, 3, 4, 5], [0, 2, 1, 3, 5, 4]])
def test_prisms_either_way_round_are_upright(nodes, suffix, tmp_path):
    points = np.r_[LEFT, np.add(LEFT, [0, 0, 1])].astype(float)
    meshio.Mesh(points, [("wedge", [nodes])]).write(tmp_path / f"a.{suffix}")
    assert cell_rows(em.read_mesh(tmp_path / f"a.{suffix}")) == [("wedge", [0, 1, 2, 3, 4, 5])]


FACES = [[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3]]


@pytest.mark.parametrize(
    "lists",
    [
        {"faces": [4, *np.insert(FACES, 0, 3, axis=1).ravel()], "faceoffsets": [17, -1]},
        {
            "face_connectivity": np.ravel(FACES),
            "face_offsets": [3, 6, 9, 12],
            "polyhedron_to_faces": range(4),
            "polyhedron_offsets": [4, 4],
        },
    ],
)
def test_polyhedra_among_other_cells(lists, tmp_path):
    body = piece(np.arange(36).reshape(12, 3), [42, 11], [4, 12], **lists)
    assert cell_rows(em.read_mesh(saved(tmp_path, "a.vtu", document(body)))) == [
        ("polyhedron4", FACES),
        ("hexahedron", [4, 5, 7, 6, 8, 9, 11, 10]),
    ]


@pytest.mark.parametrize("has_ids", [False, True])
def test_a_set_is_merged_by_its_ids_or_else_its_coordinates(has_ids, tmp_path):
    empty = '<Piece NumberOfPoints="0" NumberOfCells="0"/>'
    pieces = [piece(LEFT, ids=[10, 20, 30]), empty, piece(RIGHT, ids=[20, 40, 30])]
    path = saved_set(tmp_path, pieces, has_ids)
    mesh = em.read_mesh(path)
    assert cell_rows(mesh) == [("triangle", [0, 1, 2]), ("triangle", [1, 3, 2])]
    assert cell_values(mesh, "part").tolist() == [0, 2]
    share = read_share(path, 2, 3)
    assert share.point_ids.tolist() == [20, 30, 40] if has_ids else share is None


def test_pieces_of_one_file_are_merged_by_their_ids(tmp_path):
    text = document(piece(LEFT, ids=[0, 1, 2]) + piece(RIGHT, ids=[1, 3, 2]))
    assert len(em.read_mesh(saved(tmp_path, "a.vtu", text)).points) == 4


@pytest.mark.parametrize(
    ("pieces", "has_ids", "cause"),
    [
        ([piece(LEFT, ids=[0, 1, 2]), piece(RIGHT, ids=[0, 1, 2])], True, "ids are not global"),
        ([piece(LEFT, ids=[0, 1, 2]), piece(RIGHT)], True, r"1\.vtu: a piece lacks the global ids"),
        ([piece(LEFT), piece(RIGHT + LEFT)], False, "Generate Global Ids"),
        ([piece(LEFT, [99])], False, "cell type 99"),
        ([piece(LEFT, [9])], False, "needs a row of 4 nodes"),
        ([piece(LEFT, [42])], False, "faces are missing"),
        ([piece(LEFT).replace('Points="3"', 'Points="3000000000000"')], False, "has 9 values"),
        ([], False, "lists no pieces"),
    ],
)
def test_faults_are_named(pieces, has_ids, cause, tmp_path):
    with pytest.raises(em.MeshFileError, match=cause):
        em.read_mesh(saved_set(tmp_path, pieces, has_ids))
