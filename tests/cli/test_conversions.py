"""What `-o` writes is still the model that was read."""

import shutil

import numpy as np
import pytest

import engpar_mesh as em
from compatibility import solids
from engpar_mesh_adapters.files.read import load_mesh
from files.helpers import SAMPLES
from files.models import SUFFIXES, cell_list
from support.paths import ROOT

LOOSE = "--priorities", "points=2"
BY_FACES = "--primary", "cells", "--edge-type", "faces", "--periodic", "--json"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_periodic_ring_is_still_cut_twice(suffix, cli):
    shutil.copy(SAMPLES / "faults/periodic.msh", "ring.msh")
    cli("partition", "ring.msh", "-k", 2, "-o", f"ring.{suffix}")
    assert cli("partition", f"ring.{suffix}", "-k", 2, *BY_FACES)["cut"] == {"faces": 2}


@pytest.mark.parametrize("between", [None, "msh", "med"])
def test_a_checkpoint_keeps_its_ids(between, cli):
    source = checkpoint = ROOT / "tests/compatibility/releases/01d0b20/checkpoint.pvtu"
    if between:
        cli("partition", checkpoint, "-k", 2, *LOOSE, "-o", source := f"a.{between}")
    cli("partition", source, "-k", 2, *LOOSE, "-o", "b.pvtu")
    before, after = load_mesh(checkpoint), load_mesh("b.pvtu")
    assert after.point_ids.tolist() == list(range(1, 14))
    assert after.cell_ids.tolist() == before.cell_ids.tolist()
    assert cell_list(after) == cell_list(before)
    dm = em.distribute("b.pvtu")
    assert sorted(dm.cells.ids) == sorted(solids.CELL_IDS)
    np.testing.assert_allclose(
        dm.faces.data["flux"], dm.geometry().normals @ solids.VELOCITY, atol=1e-12
    )


def test_a_format_that_cannot_hold_the_mesh_is_refused_before_the_work(cli, monkeypatch):
    monkeypatch.setattr(em, "partition", lambda *_, **__: pytest.fail("too late"))
    said = cli("partition", SAMPLES / "faults/polygons.med", "-k", 2, "-o", "a.msh", code=2)
    assert "no element type for polygon; write .vtu instead" in " ".join(said.err.split())
