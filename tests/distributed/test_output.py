"""What people see of `dm.write` in VTK, and series in time."""

import shutil
from xml.etree import ElementTree

import meshio
import numpy as np
import pytest

import engpar_mesh as em
import make_meshes
from files.helpers import SAMPLES, saved, snapshot
from support.consumers import consumer, read_by_vtk, vtk_arrays
from support.mpi import allgather, rank_of, size_of


def in_vtk(path):
    """The grid, and the arrays of its cells that are no ghosts."""
    grid = read_by_vtk(path)
    arrays = vtk_arrays(grid.GetCellData())
    return grid, {name: values[arrays["vtkGhostType"] == 0] for name, values in arrays.items()}


@pytest.mark.parametrize("primary", ["points", "cells"])
def test_vtk_finds_each_kind_with_only_its_own_values(comm, shared_tmp, primary):
    dm = em.distribute(SAMPLES / "solvers" / "foam_ascii", comm=comm, primary=primary, edges=True)
    dm = dm.migrate(dm.graph.owned_ids % size_of(comm))
    dm.cells.data["T"] = 300.0 + dm.cells.ids % 5
    dm.faces.data["T"] = np.where(dm.is_boundary | (dm.face_maps >= 0), 7.0, 0)
    dm.edges.data["current"] = 1.0 + dm.edges.ids
    dm.write(shared_tmp / "a.pvtu")
    if rank_of(comm) == 0:
        grid, arrays = in_vtk(shared_tmp / "a.pvtu")
        assert (arrays["T"].min(), arrays["T"].max()) == (300, 304)
        assert not {"current", *(f"set:{name}" for name in dm.faces.sets)} & set(arrays)
        assert len(arrays["T"]) == dm.cells.n_global
        if primary == "cells" or size_of(comm) == 1:  # or else some owned cells lack a neighbour
            surface = consumer("vtkmodules.vtkFiltersGeometry").vtkGeometryFilter()
            surface.SetInputData(grid)
            surface.Update()
            assert surface.GetOutput().GetNumberOfPolys() == 141
        arrays = in_vtk(shared_tmp / "a" / "a_faces.pvtu")[1]
        assert arrays["T"].tolist() == [7] * 141
        assert sum(arrays[f"set:{name}"] for name in dm.faces.sets).tolist() == [1] * 141
        arrays = in_vtk(shared_tmp / "a" / "a_edges.pvtu")[1]
        assert sorted(arrays["current"]) == list(range(1, dm.edges.n_global + 1))
        assert "T" not in arrays
    allgather(comm, None)


def test_faces_that_only_one_rank_lists_come_back(comm, shared_tmp):
    dm = em.distribute(make_meshes.square(6), comm=comm, primary="cells")
    dm.faces.data["flux"] = np.where(dm.faces.ids == 5, 2.5, 0)
    dm.write(shared_tmp / "a.pvtu")
    faces = em.distribute(shared_tmp / "a.pvtu").faces
    assert faces.data["flux"].tolist() == np.where(faces.ids == 5, 2.5, 0).tolist()
    if rank_of(comm) == 0:
        assert in_vtk(shared_tmp / "a" / "a_faces.pvtu")[1]["flux"].tolist() == [2.5]
    allgather(comm, None)


def test_cells_of_order_three_restart(comm, shared_tmp):
    linear = make_meshes.plate(3)
    corners = linear.points[linear.cells[0].data]
    thirds = "300 030 003 210 120 021 012 102 201 111"
    shares = np.array([[*map(int, node)] for node in thirds.split()])
    places = (shares @ corners / 3).reshape(-1, corners.shape[2]).round(9)
    points, nodes = np.unique(places, axis=0, return_inverse=True)
    dm = em.distribute((points, [("triangle10", nodes.reshape(-1, 10))]), comm=comm)
    dm.faces.data["u"] = 1.0 + dm.faces.ids
    dm.write(shared_tmp / "a.pvtu")
    dm = em.distribute(shared_tmp / "a.pvtu", comm=comm, primary="cells")
    assert set(dm.cell_types) <= {"triangle10"}
    found = dm.points.ids[dm.connectivity("cells", "points")[1]]
    assert np.array_equal(found, nodes.reshape(-1, 10)[dm.cells.ids].ravel())
    assert np.array_equal(dm.faces.data["u"], 1.0 + dm.faces.ids)


def test_a_checkpoint_that_lacks_its_faces_or_has_anothers_is_refused(tmp_path):
    for name, count in (("a", 2), ("b", 4)):
        (tmp_path / name).mkdir()
        em.distribute(make_meshes.plate(count)).write(tmp_path / name / "s.pvtu")
    shutil.copy(tmp_path / "b/s/s_faces_0.vtu", tmp_path / "a/s")
    with pytest.raises(em.MeshFileError, match=r"s_faces_0\.vtu: .* different checkpoints"):
        em.distribute(tmp_path / "a/s.pvtu")
    for name in ("s_faces_0.vtu", "s_faces.pvtu"):
        (tmp_path / "b/s" / name).unlink()
        with pytest.raises(em.MeshFileError, match=f"{name}: No such file"):
            em.distribute(tmp_path / "b/s.pvtu")


def write_steps(dm, path, *times):
    for time, value in times:
        dm.cells.data["u"], dm.faces.data["u"] = (
            np.full(len(e), value) for e in (dm.cells, dm.faces)
        )
        dm.write(path, time=time)


def listed(path):
    """The time and value of each step, as a viewer finds them."""
    return [
        (float(step.get("timestep")), *set(in_vtk(path.parent / step.get("file"))[1]["u"]))
        for step in ElementTree.parse(path).getroot().find("Collection")
    ]


def test_a_series_has_each_step_at_its_time(comm, shared_tmp):
    path, steps = shared_tmp / "run <&>.pvd", [(-1.0, 5), (0.1 + 0.2, 6), (1e9, 7)]
    dm = em.distribute(make_meshes.plate(4), comm=comm)
    assert dm.time is None
    write_steps(dm, path, *steps)
    for step, (time, value) in [*enumerate(steps), (-2, steps[1]), (None, steps[2])]:
        chosen = {} if step is None else {"step": step}
        again = em.distribute(path, comm=comm, **chosen)
        again = again.migrate(np.zeros(again.points.n_owned, int))
        assert again.time == time
        assert {value, *again.cells.data["u"], *again.faces.data["u"]} == {value}
        assert set(np.concatenate(em.read_mesh(path, **chosen).cell_data["u"])) == {value}
    with pytest.raises(em.MeshFileError, match="no step 3; its 3 time steps"):
        em.distribute(path, comm=comm, step=3)
    if rank_of(comm) == 0:
        assert listed(path) == listed(shared_tmp / "run <&>" / "run <&>_faces.pvd") == steps
    allgather(comm, None)


def test_going_back_in_time_replaces_only_the_steps_that_are_written_again(tmp_path):
    path, dm = tmp_path / "run.pvd", em.distribute(make_meshes.plate(2))
    write_steps(dm, path, (None, 1), (None, 2), (None, 3), (None, 4))
    names = set(snapshot(tmp_path))
    write_steps(dm, path, (1, 12))
    assert listed(path) == listed(tmp_path / "run/run_faces.pvd") == [(0, 1), (1, 12)]
    assert em.distribute(path).time == 1
    assert set(em.distribute(tmp_path / "run/run_3.pvtu").cells.data["u"]) == {4}
    write_steps(dm, path, (2, 13), (3, 14))
    assert set(snapshot(tmp_path)) == names
    write_steps(dm, path, (2.5, 15))
    assert listed(path) == [(0, 1), (1, 12), (2, 13), (2.5, 15)]
    assert set(em.distribute(tmp_path / "run/run_3.pvtu").cells.data["u"]) == {14}


def test_a_solvers_own_series_is_read_by_time_and_none_of_its_files_is_replaced(tmp_path):
    for name, count in (("late.vtu", 2), ("early.vtu", 4)):
        meshio.write(tmp_path / name, make_meshes.square(count))
    entries = '<DataSet timestep="2" file="late.vtu"/><DataSet timestep="1" file="early.vtu"/>'
    text = f'<VTKFile type="Collection"><Collection>{entries}</Collection></VTKFile>'
    before, path = snapshot(tmp_path), saved(tmp_path, "run.pvd", text)
    assert [len(em.read_mesh(path, step=step).points) for step in (0, -1)] == [25, 9]
    em.distribute(make_meshes.square(3)).write(path, time=2)
    assert [len(em.read_mesh(path, step=step).points) for step in (0, 1)] == [25, 16]
    assert before.items() <= snapshot(tmp_path).items()


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ("", "lists no files"),
        ('<DataSet timestep="soon" file="a.vtu"/>', "'soon' is not a number"),
        ('<DataSet file="a.vtu"/><DataSet file="b.vtu"/>', "2 files for the time 0"),
        ('<DataSet file="run.pvd"/>', "no .vtu or .pvtu"),
        ('<DataSet file="gone.vtu"/>', "gone.vtu: No such file"),
        ("<DataSet", "cut off or damaged"),
    ],
)
def test_a_bad_series_is_refused(comm, shared_tmp, entries, cause):
    if rank_of(comm) == 0:
        text = f'<VTKFile type="Collection"><Collection>{entries}</Collection></VTKFile>'
        saved(shared_tmp, "run.pvd", text)
    allgather(comm, None)
    with pytest.raises(em.MeshFileError, match=cause):
        em.distribute(shared_tmp / "run.pvd", comm=comm)


def test_a_bad_time_or_name_writes_nothing(comm, shared_tmp):
    dm = em.distribute(make_meshes.square(3), comm=comm)
    for time in (np.nan, "1"):
        with pytest.raises(em.InputError, match="time must be a finite number"):
            dm.write(shared_tmp / "run.pvd", time=time)
    if size_of(comm) > 1:
        with pytest.raises(em.InputError, match="disagree on time"):
            dm.write(shared_tmp / "run.pvd", time=rank_of(comm))
    with pytest.raises(em.MeshFileError, match=r"or for a series in \.pvd"):
        dm.write(shared_tmp / "run.vtu")
    assert not any(allgather(comm, list(shared_tmp.iterdir())))
