"""Solvers' own tools take the files that we write."""

import json
import re

import pytest

import engpar_mesh as em
from engpar_mesh_adapters.cli.main import main
from files.helpers import SAMPLES
from support.clients import environment_with, run_in
from support.foam import write_case

DICTIONARIES = {
    "controlDict": "startTime 0; deltaT 1; writeInterval 1;",
    "fvSchemes": "divSchemes {} gradSchemes {} laplacianSchemes {}",
    "fvSolution": "",
}


@pytest.mark.parametrize("binary", [False, True])
def test_decompose_par_counts_our_cut(tmp_path, capsys, binary):
    foam = environment_with("bin/decomposePar", "openfoam")
    case = write_case(tmp_path, (7, 9, 16), binary=binary)
    labels = case / "constant" / "cellDecomposition"
    assert main(["partition", str(case), "-k", "5", "-o", str(labels), "--json"]) == 0
    said = capsys.readouterr()
    report, lines = json.loads(said.out), said.err[said.err.index("numberOfSubdomains") :]
    (case / "system").mkdir()
    for name, body in (DICTIONARIES | {"decomposeParDict": lines}).items():
        header = f"FoamFile {{ version 2.0; format ascii; class dictionary; object {name}; }}"
        (case / "system" / name).write_text(f"{header}\n{body}\n")
    log = run_in(foam, case, "decomposePar", WM_PROJECT_DIR=str(foam)).stdout
    *each, total = map(int, re.findall(r"Number of processor faces = (\d+)", log))
    assert (each, total) == (report["part_cut"]["faces"], report["cut"]["faces"])
    assert [*map(int, re.findall(r"Number of cells = (\d+)", log))] == report["loads"]["vertices"]


def read_by_ioss(path):
    """Every array of every block and set, by their names."""
    ioss = pytest.importorskip("vtkmodules.vtkIOIOSS", reason="needs `pip install vtk`")
    from vtkmodules.util.numpy_support import vtk_to_numpy

    reader, found = ioss.vtkIOSSReader(), {}
    reader.SetFileName(str(path))
    reader.UpdateInformation()
    for kind in range(reader.NUMBER_OF_ENTITY_TYPES):
        reader.GetEntitySelection(kind).EnableAllArrays()
        reader.GetFieldSelection(kind).EnableAllArrays()
    reader.Update()
    whole = reader.GetOutputDataObject(0)
    for index in range(whole.GetNumberOfPartitionedDataSets()):
        name, grid = whole.GetMetaData(index).Get(whole.NAME()), whole.GetPartition(index, 0)
        found[name, "points"] = vtk_to_numpy(grid.GetPoints().GetData()).tolist()
        found[name, "cells"] = vtk_to_numpy(grid.GetCells().GetConnectivityArray()).tolist()
        for where, data in {"point": grid.GetPointData(), "cell": grid.GetCellData()}.items():
            for array in map(data.GetArray, range(data.GetNumberOfArrays())):
                found[name, where, array.GetName()] = vtk_to_numpy(array).tolist()
    return found


def test_ioss_finds_all_of_the_input_in_our_exodus_copy(tmp_path):
    source, copy = SAMPLES / "solvers" / "hybrid_sets.exo", tmp_path / "out.exo"
    before = read_by_ioss(source)
    assert main(["partition", str(source), "-k", "3", "-o", str(copy)]) == 0
    after = read_by_ioss(copy)
    assert len({name for name, *_ in before}) > len(em.read_mesh(source).cells)
    assert {key: after[key] for key in before} == before
    assert len(em.read_parts(copy)) == sum(map(len, em.read_mesh(source).cells))
