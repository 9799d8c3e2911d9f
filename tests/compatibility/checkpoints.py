"""Store a release's checkpoints. `record.py` runs this on three ranks."""

import sys
from pathlib import Path

import numpy as np
from mpi4py import MPI

import engpar_mesh as em
from compatibility import solids


def write_solids(path, comm):
    ids = {"point_ids": solids.POINT_IDS, "cell_ids": solids.CELL_IDS}
    dm = em.distribute(solids.mesh(), solids.PARTS, comm=comm, primary="cells", edges=True, **ids)
    places = np.argsort(solids.POINT_IDS)[dm.points.ids - 1]
    dm.points.data["shift"] = (dm.coords * [1, 2, 3]).astype(np.float32)
    dm.cells.data["stress"] = dm.cells.ids[:, None, None] * np.array([[1, 1j], [-1j, 2]])
    dm.cells.data["is_late"] = dm.cells.ids > 30
    for kind, name, signed, sets in [
        ("faces", "flux", solids.flux, solids.FACE_SETS),
        ("edges", "circulation", solids.circulation, solids.EDGE_SETS),
    ]:
        entities, rows = getattr(dm, kind), solids.rows_of(dm, kind)
        entities.data[name] = np.array([signed(dm.coords[row]) for row in rows])
        entities.data["written_id"] = entities.ids.copy()
        for set_name, members in sets.items():
            marks = [sorted(places[row].tolist()) in members for row in rows]
            entities.sets[set_name] = np.flatnonzero(marks)
    dm.write(path)


def write_strip(path, comm):
    options = {"primary": "cells", "ghosts_by": "faces", "periodic": True}
    dm = em.distribute(solids.strip(), solids.STRIP_PARTS, comm=comm, **options)
    rows = solids.rows_of(dm, "faces")
    dm.faces.data["flux"] = np.array([solids.flux(dm.coords[row]) for row in rows])
    dm.write(path)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    write_solids(folder / "checkpoint.pvtu", MPI.COMM_WORLD)
    write_strip(folder / "periodic_checkpoint.pvtu", MPI.COMM_WORLD)
