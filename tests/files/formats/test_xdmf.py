import meshio
import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh_adapters.model.conversion import as_local
from files.helpers import cell_rows, saved

POINTS = '<Geometry GeometryType="XY"><DataItem Dimensions="4 2">{}</DataItem></Geometry>'
SQUARE = POINTS.format("0 0 1 0 1 1 0 1")
BORROWED = '<xi:include xpointer="xpointer(//Grid[1]/Geometry)"/>'


def item(*values):
    text = " ".join(map(str, values))
    return f'<DataItem DataType="Int" Dimensions="{len(values)}">{text}</DataItem>'


def topology(kind, width, *nodes):
    return f'<Topology TopologyType="{kind}" NodesPerElement="{width}">{item(*nodes)}</Topology>'


def on_cells(name, *values):
    return f'<Attribute Name="{name}" Center="Cell">{item(*values)}</Attribute>'


def saved_grids(folder, *grids, attributes=None):
    body = "".join(f"<Grid>{grid}</Grid>" for grid in grids)
    body = f"<Grid {attributes}>{body}</Grid>" if attributes else body
    text = f'<Xdmf xmlns:xi="http://www.w3.org/2001/XInclude"><Domain>{body}</Domain></Xdmf>'
    return saved(folder, "a.xdmf", text)


TRIANGLES = topology("Triangle", 3, 0, 1, 2, 0, 2, 3)


def test_meshios_series_gives_its_last_step(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with meshio.xdmf.TimeSeriesWriter("a.xdmf") as writer:
        writer.write_points_cells(np.eye(3), [("triangle", [[0, 1, 2]])])
        for time in range(3):
            writer.write_data(time, point_data={"heat": np.full(3, 100.0 * time)})
    steps = [{}, {"step": 0}, {"step": -2}]
    assert [em.read_mesh("a.xdmf", **one).point_data["heat"][0] for one in steps] == [200, 0, 100]
    with pytest.raises(em.MeshFileError, match="step 3"):
        em.read_mesh("a.xdmf", step=3)


def test_a_step_has_the_latest_points_and_cells(tmp_path):
    steps = [TRIANGLES + SQUARE, POINTS.format("0 0 2 0 2 2 0 2"), BORROWED]
    steps = [grid + on_cells("heat", step, step) for step, grid in enumerate(steps)]
    path = saved_grids(tmp_path, *steps, attributes='CollectionType="Temporal"')
    for step, size in enumerate([1, 2, 2]):
        mesh = em.read_mesh(path, step=step)
        assert (mesh.points.max(), mesh.cell_data["heat"][0].tolist()) == (size, [step, step])


def test_sets_and_the_tags_of_cells_and_facets(tmp_path):
    sets = f'<Set Name="tip" SetType="Node">{item(2)}</Set>'
    sets += f'<Set Name="upper" SetType="Cell">{item(1)}</Set>'
    cells = topology("Triangle", 3, 3, 0, 2) + BORROWED + on_cells("material", 7)
    facets = topology("PolyLine", 2, 0, 1, 2, 3) + BORROWED + on_cells("wall", 4, 5)
    mesh = em.read_mesh(saved_grids(tmp_path, TRIANGLES + SQUARE + sets, cells, facets))
    assert cell_rows(mesh)[2:] == [("line", [0, 1]), ("line", [2, 3])]
    mesh = as_local(mesh)
    data = {name: values.tolist() for name, values in mesh.cell_data.items()}
    assert data == {"material": [0, 7, 0, 0], "wall": [0, 0, 4, 5]}
    assert (mesh.point_sets["tip"].tolist(), mesh.cell_sets["upper"].tolist()) == ([2], [1])
