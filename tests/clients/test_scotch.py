"""OpenFOAM and a program for PT-Scotch, run unchanged on the drop-in."""

import re
import shutil

import numpy as np
import pytest

from engpar_mesh_adapters.cli.main import main
from support.clients import (
    compiled_in,
    environment_with,
    petsc_with,
    preloading,
    run_in,
    served,
    write_grid,
)
from support.native import built, lists


@pytest.fixture(scope="module")
def preloaded(tmp_path_factory):
    return preloading(built(tmp_path_factory.mktemp("prefix")), "scotch")


class Tutorial:
    """A copy of one of OpenFOAM's cases, after the commands that make its mesh."""

    def __init__(self, name, folder, *commands):
        self.foam = environment_with("bin/decomposePar", "openfoam")
        self.case = shutil.copytree(self.foam / "tutorials" / name, folder / "case")
        for command in commands:
            self.run(*command.split())

    def run(self, *command):
        return run_in(self.foam, self.case, *command, WM_PROJECT_DIR=str(self.foam))

    def choose(self, entries):
        header = (
            "FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }"
        )
        (self.case / "system" / "decomposeParDict").write_text(f"{header}\n{entries}\n")

    def is_refused(self):
        labels = self.case / "constant" / "cellDecomposition"
        return main(["partition", str(self.case), "-k", "3", "-o", str(labels)]) == 2


def numbers(name, log):
    return [*map(int, re.findall(rf"Number of {name} = (\d+)", log))]


def logged_cuts(done):
    return [*map(int, re.findall(r"ranks, cut (\d+),", done.stderr))]


@pytest.fixture(scope="module")
def pitz_daily(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pitz")
    return Tutorial("incompressible/simpleFoam/pitzDaily", folder, "blockMesh")


@pytest.mark.parametrize(
    ("entries", "shares"),
    [
        ("", [1] * 16),
        ("scotchCoeffs { processorWeights (1 2 3 2); }", [1, 2, 3, 2]),
        ("scotchCoeffs { domains (2 4); domainWeights (10 1); }", [1] * 8),
    ],
)
def test_pitz_daily(preloaded, pitz_daily, entries, shares):
    pitz_daily.choose(f"numberOfSubdomains {len(shares)}; method scotch; {entries}")
    done, stock = (pitz_daily.run(*start, "decomposePar", "-force") for start in (preloaded, ()))
    cells, cut = (
        np.array(numbers("cells", done.stdout)),
        numbers("processor faces", done.stdout)[-1],
    )
    assert (served(done), logged_cuts(done)) == ({"SCOTCH_graphMap"}, [cut])
    assert (cells <= 1.01 * cells.sum() * np.divide(shares, sum(shares))).all()
    assert cut <= 1.05 * numbers("processor faces", stock.stdout)[-1]


def test_a_strategy_of_the_users_own_stays_with_scotch(preloaded, pitz_daily):
    pitz_daily.choose('numberOfSubdomains 4; method scotch; scotchCoeffs { strategy "r{sep=hf}"; }')
    done = pitz_daily.run(*preloaded, "decomposePar", "-force")
    assert done.stderr.count("left to Scotch") == done.stderr.count("engpar-mesh") == 1
    assert min(numbers("cells", done.stdout)) > 2500


def test_filter_keeps_its_face_zones_whole(preloaded, tmp_path):
    steps = "blockMesh", "topoSet", "createBaffles -overwrite"
    tutorial = Tutorial("mesh/parallel/filter", tmp_path, *steps)
    done = tutorial.run(*preloaded, "decomposePar")
    cells = numbers("cells", done.stdout)
    assert (served(done), len(cells)) == ({"SCOTCH_graphMap"}, 3)
    assert max(cells) <= 1.01 * np.mean(cells)
    for boundary in tutorial.case.glob("processor*/constant/polyMesh/boundary"):
        assert b"processorCyclic" not in boundary.read_bytes()
    assert tutorial.is_refused()
    # conda-forge's OpenFOAM finds its stand-ins for MPI first.
    real = (
        next(tutorial.foam.glob(f"lib/*mpi*/lib{name}.so"))
        for name in ("Pstream", "ptscotchDecomp")
    )
    libraries = ":".join([preloaded[-1], *map(str, real)])
    tutorial.choose("numberOfSubdomains 3; method ptscotch;")
    command = *preloaded, libraries, "redistributePar", "-parallel", "-overwrite"
    assert served(tutorial.run("mpiexec", "-n", 3, *command)) == {"SCOTCH_dgraphMap"}


def test_each_region_of_the_heater(preloaded, tmp_path):
    steps = "blockMesh", "topoSet", "splitMeshRegions -cellZones -overwrite"
    tutorial = Tutorial("heatTransfer/chtMultiRegionFoam/multiRegionHeater", tmp_path, *steps)
    done = tutorial.run(*preloaded, "decomposePar", "-allRegions")
    totals = re.findall(r"^Number of processor faces = (\d+)", done.stdout, re.M)
    assert len(logged_cuts(done)) == 4  # the heater itself is kept on one processor
    assert logged_cuts(done) == [int(total) for total in totals if int(total)]
    for region in re.split("Decomposing mesh", done.stdout)[1:]:
        cells = [count for count in numbers("cells", region) if count]
        assert max(cells) <= max(1.01 * np.mean(cells), np.ceil(np.mean(cells)))
    assert tutorial.is_refused()


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
def test_pt_scotchs_own_calls(preloaded, tmp_path, mpi):
    peers, (_, edges) = petsc_with(mpi), write_grid(tmp_path, 24)
    program = compiled_in(peers, "ptscotch.c", tmp_path, "ptscotch", "scotch", "ptscotcherr")
    done = run_in(peers, tmp_path, "mpiexec", "-n", 3, *preloaded, program)
    weights, loads = 1 + np.arange(24**2) % 3, 1 + (np.ptp(edges, axis=1) > 1)
    parts = np.concatenate([lists(done)[rank, "parts"] for rank in range(3)]).astype(int)
    assert np.bincount(parts, weights).max() <= 1.01 * weights.sum() / 5
    assert served(done) == {"SCOTCH_dgraphPart", "SCOTCH_dgraphMapCompute"}
    assert done.stderr.count("left to Scotch") == done.stderr.count("engpar-mesh") - 2 == 2

    names, leaves = np.loadtxt(tmp_path / "grid.map", int, skiprows=1).T
    assert names.tolist() == list(range(1, 24**2 + 1))
    cuts = [loads @ (labels[edges[:, 0]] != labels[edges[:, 1]]) for labels in (parts, leaves)]
    assert logged_cuts(done) == cuts
    assert re.search(rf"CommCutSz=\S+\s\({cuts[1]}\)", done.stdout)
    first, second = leaves[edges].T
    distances, sums = (
        (first != second) + 10 * (first // 3 != second // 3),
        np.bincount(leaves, weights),
    )
    touching = [len({*first[second == p], *second[first == p]} - {p}) for p in range(6)]
    expected = [6, 6, sums.min(), sums.max(), sum(touching), min(touching), max(touching), 11]
    assert lists(done)[2, "measures"] == [
        *expected,
        loads.sum(),
        distances.sum(),
        loads @ distances,
    ]
