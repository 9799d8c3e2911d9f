"""Programs built for METIS and ParMETIS, run unchanged on the drop-in."""

import subprocess

import numpy as np
import pytest

from engpar_mesh_adapters.native.metis_header import choose_header
from support import clients
from support.clients import environment_with, preloading, run_in, served, write_grid
from support.metis import option_places
from support.native import built

VERSIONS = {"5.1": "5.1.0", "5.2": "5.2.1"}


def metis_of(version):
    return environment_with(f"conda-meta/metis-{VERSIONS[version]}-*", f"metis={VERSIONS[version]}")


@pytest.fixture(scope="module")
def prefixes(tmp_path_factory):
    """By version, a build for that METIS's own header."""
    headers = {version: metis_of(version) / "include" / "metis.h" for version in VERSIONS}
    return {v: built(tmp_path_factory.mktemp("prefix"), metis_header=h) for v, h in headers.items()}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stated_version_has_the_options_of_its_release(version):
    stated = choose_header(["cc"], None, version, None, None).options
    assert stated.items() >= option_places(metis_of(version) / "include" / "metis.h").items()


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("kind", ["kway", "rb"])
def test_gpmetis(prefixes, tmp_path, version, kind):
    clients.check_gpmetis(metis_of(version) / "bin/gpmetis", prefixes[version], tmp_path, kind)


@pytest.mark.parametrize("version", VERSIONS)
def test_mpmetis(prefixes, tmp_path, version):
    clients.check_mpmetis(metis_of(version) / "bin/mpmetis", prefixes[version], tmp_path)


@pytest.mark.parametrize(("version", "other"), [("5.1", "5.2"), ("5.2", "5.1")])
def test_a_build_for_the_other_version_names_the_remedy(prefixes, tmp_path, version, other):
    command = metis_of(version) / "bin/gpmetis", "-ufactor=5", write_grid(tmp_path)[0], "4"
    done = subprocess.run([*preloading(prefixes[other], "metis"), *command], capture_output=True)
    assert b"options differ; run `engpar-mesh build-native PREFIX --metis-header" in done.stderr
    assert not list(tmp_path.glob("*.part.4"))


def test_ptest(prefixes, tmp_path):
    peers, (path, _) = environment_with("bin/ptest", "parmetis mpich"), write_grid(tmp_path)
    command = *preloading(prefixes["5.1"], "metis"), "ptest", path, f"{path}.xyz"
    done = run_in(peers, tmp_path, "mpiexec", "-n", 2, *command)
    calls = "PartKway", "PartGeomKway", "PartGeom", "RefineKway", "AdaptiveRepart"
    assert served(done) >= {f"ParMETIS_V3_{call}" for call in calls}
    assert "inconsistent" not in done.stdout


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
@pytest.mark.parametrize(
    ("partitioner", "library", "calls", "tolerance"),
    [
        ("parmetis", "metis", {"METIS_PartGraphKway", "ParMETIS_V3_PartKway"}, 1.05),
        ("ptscotch", "scotch", {"SCOTCH_graphMap", "SCOTCH_dgraphMapCompute"}, 1.01),
    ],
)
def test_dmplex(prefixes, tmp_path, mpi, partitioner, library, calls, tolerance):
    peers = clients.petsc_with(mpi)
    program = clients.compiled_in(peers, "dmplex.c", tmp_path, "petsc")
    box = "-dm_plex_dim", 3, "-dm_plex_simplex", 0, "-dm_plex_box_faces", "12,12,12"
    command = *preloading(prefixes["5.1"], library), program, *box
    done = run_in(
        peers, tmp_path, "mpiexec", "-n", 3, *command, "-petscpartitioner_type", partitioner
    )
    cells = np.array(done.stdout.split(), int)
    assert (served(done), len(cells), cells.sum()) == (calls, 3, 12**3)
    assert cells.max() <= tolerance * cells.mean()
