"""Solvers' own tools take the files that we write."""

import json
import re
import shutil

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


CASES = [path.parents[2] for path in sorted(SAMPLES.glob("*/*/constant/polyMesh/faces*"))]


def add_dictionaries(case, **others):
    (case / "system").mkdir(exist_ok=True)
    for name, body in (DICTIONARIES | others).items():
        header = f"FoamFile {{ version 2.0; format ascii; class dictionary; object {name}; }}"
        (case / "system" / name).write_text(f"{header}\n{body}\n")


@pytest.mark.parametrize("sample", CASES, ids=lambda path: path.name)
def test_check_mesh_counts_our_faces_patches_and_regions(tmp_path, sample):
    foam, case = environment_with("bin/checkMesh", "openfoam"), tmp_path / "case"
    add_dictionaries(shutil.copytree(sample, case))
    log = run_in(foam, case, "checkMesh", WM_PROJECT_DIR=str(foam)).stdout
    dm = em.distribute(sample, primary="cells", ghosts_by="faces")
    is_inner = ~dm.is_boundary & (dm.face_maps < 0)
    regions = em.evaluate(dm.graph).pieces[0]
    ours = {"faces": len(dm.faces), "internal faces": is_inner.sum(), "Number of regions": regions}
    assert {name: int(re.search(rf"^[ *]+{name}: +(\d+)", log, re.M)[1]) for name in ours} == ours
    table = re.search(r"Patch +Faces +Points.*\n((?:.+\n)+)", log)[1]
    patches = {name: int(n) for name, n in re.findall(r"^ +(\w+) +(\d+) ", table, re.M)}
    assert {name: len(dm.faces.sets[name]) for name in patches} == patches
    assert sum(patches.values()) == len(dm.faces) - is_inner.sum()


@pytest.mark.parametrize("kind", ["text", "binary", "baffle"])
def test_decompose_par_counts_our_cut(tmp_path, capsys, kind):
    foam = environment_with("bin/decomposePar", "openfoam")
    if kind == "baffle":
        case = shutil.copytree(SAMPLES / "faults" / "baffle", tmp_path / "case")
    else:
        case = write_case(tmp_path, (7, 9, 16), binary=kind == "binary")
    labels = case / "constant" / "cellDecomposition"
    assert main(["partition", str(case), "-k", "5", "-o", str(labels), "--json"]) == 0
    said = capsys.readouterr()
    report, lines = json.loads(said.out), said.err[said.err.index("numberOfSubdomains") :]
    add_dictionaries(case, decomposeParDict=lines)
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
    assert len(em.read_parts(copy)) == sum(map(len, em.read_mesh(source, side_sets=False).cells))
