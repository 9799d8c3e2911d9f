"""One file that all ranks name: slices against a whole read, and the command against a serial run.

Every small file that the tests in `formats/` read is also compared, by their `conftest.py`.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import meshio
import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import engpar_mesh as em
from engpar_mesh.parallel.comm import Comm
from engpar_mesh_adapters.cli import commands
from engpar_mesh_adapters.cli.case import open_case
from engpar_mesh_adapters.cli.parser import make_parser
from engpar_mesh_adapters.files import read
from engpar_mesh_adapters.files.building.hosts import cell_mask
from engpar_mesh_adapters.files.support.ranks import Ranks
from engpar_mesh_adapters.files.support.records import record_starts
from engpar_mesh_adapters.model.conversion import as_local, to_meshio
from files import models
from files.helpers import SAMPLES, snapshot
from support.meshes import hexahedra
from support.mpi import allgather, rank_of, size_of
from support.simulation import Simulation
from support.sliced_files import SUFFIXES, write_solids
from support.slices import assert_same_mesh, outcome, simulated_slices
from support.weak_scaling import count_file_steps, excesses

_PRISMS = [[0, 1, 2, 4, 5, 6], [0, 2, 3, 4, 6, 7]]


def sliced_files(folder):
    paths = [p for p in sorted(folder.rglob("*")) if p.is_file() and p.stat().st_size < 1 << 21]
    return [path for path in paths if outcome(read._is_sliced, path, None) is True]


def solids(path):
    points, boxes = hexahedra(5, 4, 2)
    blocks = {"hexahedron": boxes[:4], "wedge": boxes[4:, _PRISMS].reshape(-1, 6)}
    return write_solids(path, points, blocks)


def one_cell(path):
    points, boxes = hexahedra(2, 2, 2)
    return write_solids(path, points, {"hexahedron": boxes})


def interleaved(path):
    """So many runs of a type that reading regroups the cells; with lines on some of them."""
    points = np.array([[x, y, 0.0] for x in range(121) for y in (0, 1)])
    cells = []
    for a in range(0, 240, 2):
        kind = ("quad", [[a, a + 2, a + 3, a + 1]]), ("triangle", [[a, a + 2, a + 1]])
        cells += [kind[a % 4 // 2], *[("line", [[a, a + 2]])] * (a % 14 == 0)]
    em.write_mesh(path, meshio.Mesh(points, cells))
    return path


def walled(path):
    """Side sets of quads and of triangles, on every element."""
    with netCDF4.Dataset(solids(path), "r+") as file:
        file.createDimension("num_side_ss2", 28)
        file.createVariable("elem_ss2", "i4", "num_side_ss2")[:] = np.r_[1:21, 5:21:2]
        file.createVariable("side_ss2", "i4", "num_side_ss2")[:] = [2] * 20 + [5] * 8
    return path


def awkward(path):
    em.write_mesh(path, to_meshio(models.awkward_solids()))
    return path


def periodic_with_ids(path):
    mesh = models.periodic_faces()
    em.write_mesh(path, to_meshio(replace(mesh, point_ids=7 + 2 * np.arange(len(mesh.points)))))
    return path


MADE = [(make, suffix) for make in (solids, one_cell) for suffix in SUFFIXES.values()]
MADE += [(walled, "exo")]
MADE += [
    (make, end) for make in (interleaved, awkward, periodic_with_ids) for end in ("xdmf", "msh")
]


def on_rank_0(comm, work):
    return allgather(comm, work() if rank_of(comm) == 0 else None)[0]


def graph_rows(g):
    """What this rank has, by id."""
    rows = [g.owned_ids.tolist(), sorted(g.vertex_ids.tolist()), g.coords[: g.n_owned].tolist()]
    for edges in g.edges.values():
        pins = np.split(g.vertex_ids[edges.pins], edges.offsets[1:-1])
        rows.append(
            sorted(zip(edges.ids.tolist(), (sorted(p.tolist()) for p in pins), strict=False))
        )
    return rows


def check_file(comm, path):
    whole, own = outcome(read.load_mesh, path), outcome(read.load_slice, Comm.of(comm), path)
    assert_same_mesh(allgather(comm, own), whole)
    if isinstance(whole, Exception):
        return
    assert (own.extent == "slice") == (size_of(comm) > 1)
    with_sides = {"cell_types": sorted({block.type for block in whole.blocks})}
    for options in ({}, {"primary": "cells", "edge_types": ["faces", "points"]}, with_sides):
        found = []
        for given in (path, whole if rank_of(comm) == 0 else None):
            try:
                found.append(graph_rows(em.from_mesh(given, comm=comm, **options)))
            except em.InputError:
                found.append(None)
        assert found[0] == found[1]


def run(comm, *arguments, command="convert"):
    """By default `split`, but to any output, so that the labels written are those read."""
    words = ["split" if command == "convert" else command, *map(str, arguments)]
    options = make_parser().parse_args(words)
    options.command = "inspect" if command == "convert" else command
    return commands.run(options, comm)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def check_command(comm, path, folder, primaries=("points", "cells")):
    """Labels go in and out; every output is byte for byte that of the serial calls."""
    mesh = outcome(read.load_mesh, path)
    for primary in () if isinstance(mesh, Exception) else primaries:
        count = len(mesh.points) if primary == "points" else cell_mask(mesh).sum()
        parts = np.random.default_rng(1).integers(5 if primary == "points" else 2, size=count)
        ours, theirs = folder / primary / "ours", folder / primary / "theirs"
        names = ["a.txt", "a.pvtu", *["a.exo"] * (path.suffix == ".exo")]
        if rank_of(comm) == 0:
            ours.mkdir(parents=True), theirs.mkdir()
            em.write_parts(theirs / "a.txt", parts, mesh, primary=primary)
            em.split_mesh(theirs / "a.pvtu", mesh, parts, primary=primary, layers=2)
            if "a.exo" in names:
                em.write_mesh(theirs / "a.exo", mesh, parts, primary=primary)
        allgather(comm, None)
        for name in names:
            options = ["--primary", primary, "--parts", theirs / "a.txt", "-o", ours / name]
            assert run(comm, path, *options, "--layers", 2) == 0
        assert contents(ours) == contents(theirs)


@pytest.mark.parametrize(("make", "suffix"), MADE)
def test_slices_are_a_whole_read(comm, shared_tmp, make, suffix):
    check_file(comm, on_rank_0(comm, lambda: make(shared_tmp / f"mesh.{suffix}")))


@pytest.mark.ranks(2, 3, 4)
@pytest.mark.long
def test_every_sample(comm, shared_tmp):
    paths = sliced_files(SAMPLES)
    assert {path.suffix for path in paths} >= {".cgns", ".msh", ".exo"}
    for number, path in enumerate(paths):
        check_file(comm, path)
        check_command(comm, path, shared_tmp / str(number), ["cells"])


@pytest.mark.ranks(4)
@pytest.mark.long
def test_public_files(comm, shared):
    paths = sliced_files(shared / "files" / "public")
    assert paths
    for path in paths:
        check_file(comm, path)


@pytest.mark.parametrize(
    ("make", "suffix"),
    [
        (walled, "exo"),
        (one_cell, "cgns"),
        (interleaved, "xdmf"),
        (awkward, "msh"),
        (periodic_with_ids, "xdmf"),
    ],
)
def test_the_command_writes_what_one_rank_would(comm, shared_tmp, make, suffix):
    check_command(comm, on_rank_0(comm, lambda: make(shared_tmp / f"mesh.{suffix}")), shared_tmp)


def test_gmshs_own_node_tags_are_not_sent(tmp_path):
    points, boxes = hexahedra(9, 9, 9)
    path = write_solids(tmp_path / "mesh.msh", points, {"hexahedron": boxes})
    simulation = Simulation(3)
    assert sum(simulation.run(lambda comm: read.load_slice(comm, path).n_cells)) == len(boxes)
    assert max(counts.message_bytes for counts in simulation.counts) < len(points)


def test_side_sets_move_no_element(tmp_path):
    slices = simulated_slices(walled(tmp_path / "mesh.exo"), 4)
    assert [cell_mask(one).sum() for one in slices] == [5] * 4


@pytest.mark.parametrize("name", ["a.txt", "a.pvtu", "a.exo"])
def test_the_command_takes_sides_as_cells_as_one_rank_would(name, tmp_path):
    path, labels = walled(tmp_path / "mesh.exo"), tmp_path / "in.txt"
    em.write_parts(labels, np.arange(16 + 8) % 3)
    options = "--primary", "cells", "--cell-types", "wedge", "--cell-types", "triangle"
    for size in (1, 3):
        (folder := tmp_path / str(size)).mkdir()
        arguments = path, *options, "--parts", labels, "-o", folder / name
        assert on_simulated(size, *arguments) == [0] * size
    assert contents(tmp_path / "3") == contents(tmp_path / "1")


@pytest.mark.long_on_ranks
@pytest.mark.parametrize("options", [[], ["--columns"], ["--primary", "cells", "--columns"]])
def test_partition_gives_the_labels_of_a_whole_read(comm, shared_tmp, options):
    """A `.vtu` file is read by rank 0."""
    points, boxes = hexahedra(9, 7, 3)
    for name in ("mesh.cgns", "mesh.vtu"):
        blocks = {"wedge": boxes[:, _PRISMS].reshape(-1, 6)}
        path = on_rank_0(comm, partial(write_solids, shared_tmp / name, points, blocks))
        run(comm, path, "-k", 3, "-o", f"{path}.txt", *options, command="partition")
    ours, theirs = (em.read_parts(path) for path in shared_tmp.glob("*.txt"))
    assert_array_equal(ours, theirs)
    assert set(ours) == {0, 1, 2}


def shuffled(path, with_ids):
    """Hexahedra and their floor, in an order without locality."""
    rng, (points, boxes) = np.random.default_rng(0), hexahedra(17, 7, 7)
    order = rng.permutation(len(points))
    boxes = rng.permutation(np.argsort(order)[boxes])
    floor = boxes[points[order][boxes[:, 0], 2] == 0, :4]
    mesh = as_local(meshio.Mesh(points[order], [("quad", floor), ("hexahedron", boxes)]))
    mesh.point_data["w"], mesh.cell_sets["some"] = order % 3 + 1.0, np.arange(200, 205)
    if with_ids:
        ids = 2**40 + 3 * np.arange(len(points)), 5 + 2 * np.arange(mesh.n_cells)
        mesh = replace(mesh, point_ids=ids[0], cell_ids=ids[1])
    em.write_mesh(path, to_meshio(mesh))
    return path


@pytest.mark.parametrize(("primary", "with_ids"), [("points", True), ("cells", False)])
def test_the_command_makes_scattered_slices_compact(comm, shared_tmp, primary, with_ids):
    path = on_rank_0(comm, lambda: shuffled(shared_tmp / "mesh.xdmf", with_ids))
    check_command(comm, path, shared_tmp, [primary])
    words = ["partition", str(path), "-k", "2", "--primary", primary, "--point-weights", "w"]
    ours = open_case(make_parser().parse_args([*words, "--keep", "some"]), comm).graph
    blocks = em.from_mesh(path, comm=comm, primary=primary, point_weights="w")
    for name in ("owned_ids", "vertex_weights"):
        assert_array_equal(*(g.gather(getattr(g, name)) for g in (ours, blocks)))
    edges = [
        {row[0]: row[1] for rows in allgather(comm, graph_rows(g)[3]) for row in rows}
        for g in (ours, blocks)
    ]
    assert edges[0] == edges[1]
    assert ours.groups is not None
    assert 2 * sum(allgather(comm, ours.n_ghosts)) <= sum(allgather(comm, blocks.n_ghosts))


def _damage(path):
    """The last cell names a point that there is not."""
    if path.suffix == ".exo":
        with netCDF4.Dataset(path, "r+") as file:
            file["connect2"][-1, -1] = 999
    elif path.suffix == ".msh":
        before, end, after = path.read_bytes().partition(b"\n$EndElements")
        path.write_bytes(before[:-8] + np.int64(999).tobytes() + end + after)
    else:
        with h5py.File(path if path.suffix == ".cgns" else path.with_suffix(".h5"), "r+") as file:
            names = []
            file.visit(names.append)
            arrays = [one for one in map(file.get, names) if isinstance(one, h5py.Dataset)]
            max((one for one in arrays if one.dtype.kind == "i"), key=len)[-1] = 999
    return path


@pytest.mark.parametrize("suffix", SUFFIXES.values())
def test_a_damaged_slice_is_one_error_everywhere(comm, shared_tmp, suffix):
    path = on_rank_0(comm, lambda: _damage(solids(shared_tmp / f"mesh.{suffix}")))
    with pytest.raises(em.MeshFileError, match=r"mesh\..*99[89]") as caught:
        em.from_mesh(path, comm=comm)
    assert len(set(allgather(comm, str(caught.value)))) == 1


def on_simulated(size, *arguments):
    return Simulation(size).run(lambda comm: outcome(run, comm, *arguments))


@pytest.mark.parametrize("name", ["a.txt", "a.pvtu"])
def test_one_rank_that_cannot_write_leaves_the_earlier_output(name, tmp_path, monkeypatch):
    path, labels = solids(tmp_path / "mesh.exo"), tmp_path / "in.txt"
    em.write_parts(labels, np.arange(40) % 3)
    arguments = path, "--parts", labels, "-o", tmp_path / name
    assert on_simulated(3, *arguments) == [0, 0, 0]
    em.write_parts(labels, np.arange(40) // 14)
    before, real, calls = snapshot(tmp_path), open, []

    def third_fails(file, mode="r", *more, **options):
        if mode in ("r+b", "w") and (calls.append(file) or len(calls) == 3):
            raise OSError(28, "No space left on device")
        return real(file, mode, *more, **options)

    with monkeypatch.context() as patch:
        patch.setattr("builtins.open", third_fails)
        patch.setattr("io.open", third_fails)
        errors = set(map(str, on_simulated(3, *arguments)))
    assert len(errors) == 1
    assert "No space" in errors.pop()
    assert snapshot(tmp_path) == before


def test_rank_0_writes_to_a_folder_that_only_it_sees(tmp_path, monkeypatch):
    path, labels, extents = solids(tmp_path / "mesh.exo"), tmp_path / "in.txt", set()
    em.write_parts(labels, np.arange(40) % 3)

    def write_outputs(options, case, *rest, write=commands.write_outputs):
        extents.add(case.held.mesh.extent)
        write(options, case, *rest)

    def only_rank_0(comm):
        """Whether a staging folder is there depends on the rank that asks."""
        world = comm.bcast
        comm.bcast = lambda value, root=0: (
            tmp_path / "elsewhere"
            if isinstance(found := world(value, root), Path) and comm.rank
            else found
        )
        return run(comm, path, "--parts", labels, "-o", tmp_path / "out.txt")

    monkeypatch.setattr(commands, "write_outputs", write_outputs)
    assert Simulation(2).run(only_rank_0) == [0, 0]
    assert extents == {"whole"}
    assert (tmp_path / "out.txt").read_bytes() == labels.read_bytes()


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_label_files_are_cut_between_lines(end, tmp_path):
    path, labels = one_cell(tmp_path / "mesh.exo"), tmp_path / "in.txt"
    lines = [
        b"\xef\xbb\xbf% a comment over some ranks",
        b"1",
        b"",
        *b"0 12 3 2 2 10 7".split(),
    ]
    for size in (2, 9, 31):
        labels.write_bytes(end.join(lines))
        on_simulated(size, path, "--parts", labels, "-o", tmp_path / "out.txt")
        assert (tmp_path / "out.txt").read_text().split() == [
            "1",
            "0",
            "12",
            "3",
            "2",
            "2",
            "10",
            "7",
        ]
    for wrong in (b"1 2", b"x", b"-4"):
        labels.write_bytes(end.join([*lines[:-1], wrong]))
        for error in on_simulated(9, path, "--parts", labels, "-o", tmp_path / "out.txt"):
            assert "line 10" in str(error)


@pytest.mark.parametrize("name", ["cellDecomposition", "cellDecomposition.gz"])
def test_a_decomposition_in_stretches(name, tmp_path):
    path, labels = solids(tmp_path / "mesh.cgns"), tmp_path / "in.txt"
    em.write_parts(labels, parts := np.arange(20) % 3)
    on_simulated(3, path, "--parts", labels, "-o", tmp_path / name)
    assert_array_equal(em.read_parts(tmp_path / name), parts)


@pytest.mark.parametrize("seed", range(6))
def test_records_are_found_though_any_value_could_start_one(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 3 + 9 * seed, 30)
    starts, values = np.cumsum(lengths) - lengths, rng.integers(0, 5, lengths.sum())
    values[starts], values[starts[-3]] = lengths, lengths[-3] * (seed % 2)

    def walk(comm):
        ranks = Ranks(comm)
        return record_starts(ranks, len(values), values[ranks.even(len(values)).rows])

    found = Simulation(3 + 7 * seed).run(walk)
    assert_array_equal(np.concatenate([own for own, _ in found]), starts[: 30 if seed % 2 else -3])
    assert {broken for _, broken in found} == {len(values) if seed % 2 else starts[-3]}


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_mixed_topology_is_read_once(ranks, tmp_path, monkeypatch):
    """It is usually compressed, and expanding it takes most of the time."""
    path, sizes, get = interleaved(tmp_path / "mesh.xdmf"), [], h5py.Dataset.__getitem__

    def counted(dataset, index):
        values = get(dataset, index)
        sizes.extend([(values.size, dataset.size)] * (dataset.dtype.kind == "i"))
        return values

    monkeypatch.setattr(h5py.Dataset, "__getitem__", counted)
    simulated_slices(path, ranks)
    (total,) = {size for _, size in sizes}
    assert total <= sum(size for size, _ in sizes) <= total + 5 * (ranks - 1)


def test_other_files_stay_on_rank_0():
    first, other = simulated_slices(SAMPLES / "crlf_mixed.su2", 2)
    assert (first.extent, other.n_cells, len(other.points)) == ("whole", 0, 0)
    assert first.n_cells == read.load_mesh(SAMPLES / "crlf_mixed.su2").n_cells


@pytest.mark.long
@pytest.mark.parametrize("suffix", SUFFIXES.values())
def test_what_a_rank_reads_receives_and_holds_grows_slowly(suffix, tmp_path):
    """`make bench` goes on to 256 ranks."""
    counts = {}
    for ranks in (2, 8, 32):  # the first loads the libraries
        (folder := tmp_path / str(ranks)).mkdir()
        counts[ranks] = count_file_steps(ranks, 10, folder / f"mesh.{suffix}")
    assert excesses(8, 32, counts[8], counts[32]) == []
