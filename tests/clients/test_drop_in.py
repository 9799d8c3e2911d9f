"""Programs built for METIS and ParMETIS, run unchanged on the drop-in."""

import re
from pathlib import Path

import numpy as np
import pytest

from partitioning.cases import plain_grid
from support.clients import environment_with, run_in
from support.native import built

PACKAGES = "parmetis metis mpich"
SIDE = 40


@pytest.fixture(scope="module")
def preloaded(tmp_path_factory):
    library = built(tmp_path_factory.mktemp("prefix")) / "lib" / "libengpar_mesh_metis.so"
    return "env", "ENGPAR_MESH_LOG=1", f"LD_PRELOAD={library}"


@pytest.fixture
def grid(tmp_path):
    """A grid, which is also in grid.graph and grid.xyz."""
    case, neighbours = plain_grid(SIDE, SIDE), [[] for _ in range(SIDE**2)]
    for (first, second), _ in case.edge_types[0]:
        neighbours[first].append(second + 1)
        neighbours[second].append(first + 1)
    rows = [[SIDE**2, len(case.edge_types[0])], *neighbours]
    (tmp_path / "grid.graph").write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    places = np.indices((SIDE, SIDE, 1)).reshape(3, -1).T
    np.savetxt(tmp_path / "grid.graph.xyz", places, "%d")
    return case


def served(done):
    assert "error" not in done.stderr
    return set(re.findall(r"^engpar-mesh: (\w+): ", done.stderr, re.M))


@pytest.mark.parametrize(("kind", "call"), [("kway", "Kway"), ("rb", "Recursive")])
def test_gpmetis(preloaded, grid, tmp_path, kind, call):
    peers = environment_with("bin/gpmetis", PACKAGES)
    done = run_in(peers, tmp_path, *preloaded, "gpmetis", f"-ptype={kind}", "grid.graph", 4)
    parts = np.loadtxt(tmp_path / "grid.graph.part.4", int)
    assert served(done) == {f"METIS_PartGraph{call}"}
    assert f"Edgecut: {grid.volume(parts):.0f}," in done.stdout
    assert grid.imbalance(parts, 4)["vertices"] <= 1.03


def test_ptest(preloaded, grid, tmp_path):
    peers = environment_with("bin/ptest", PACKAGES)
    done = run_in(
        peers, tmp_path, "mpiexec", "-n", 2, *preloaded, "ptest", "grid.graph", "grid.graph.xyz"
    )
    calls = "PartKway", "PartGeomKway", "PartGeom", "RefineKway", "AdaptiveRepart"
    assert served(done) >= {f"ParMETIS_V3_{call}" for call in calls}
    assert "inconsistent" not in done.stdout


def test_dmplex(preloaded, tmp_path):
    peers = environment_with("lib/libpetsc.so", "'petsc>=3.20' mpich")
    libraries = f"-L{peers}/lib", f"-Wl,-rpath,{peers}/lib", "-lpetsc", "-lmpi"
    source = Path(__file__).with_name("dmplex.c")
    run_in(peers, tmp_path, "cc", source, f"-I{peers}/include", *libraries, "-o", "dmplex")
    box = "-dm_plex_dim", 3, "-dm_plex_simplex", 0, "-dm_plex_box_faces", "12,12,12"
    command = "./dmplex", *box, "-petscpartitioner_type", "parmetis"
    done = run_in(peers, tmp_path, "mpiexec", "-n", 3, *preloaded, *command)
    cells = np.array(done.stdout.split(), int)
    assert len(served(done) - {"ParMETIS_V3_PartKway"}) == len(served(done)) - 1 == 1
    assert (len(cells), cells.sum()) == (3, 12**3)
    assert cells.max() <= 1.05 * cells.mean()
