import json
import os
import pty
import subprocess
import sys

import meshio
import numpy as np
import pytest

import engpar_mesh as em
import make_meshes
from engpar_mesh_adapters.cli.main import main
from support import naive
from support.meshes import Soup
from support.mpi import run_python
from support.paths import MESHES

TWO_PART, CYLINDER = MESHES / "two_part.vtu", MESHES / "cylinder.vtu"
COMMAND = os.path.join(os.path.dirname(sys.executable), "engpar-mesh")


def test_inspect_prints_the_lists(cli):
    said = cli("inspect", TWO_PART, "--parts", "part", "--lists", "--cell-weights", "quad=2.5").out
    lines = [" ".join(line.split()) for line in said.splitlines()]
    for line in ("0 3 4 3 4 1", "1 5 5 3 2 1", "edge weights 1 1 2.5 1 1", "ghost owners 1 1 1 1"):
        assert line in lines
    assert "pins 0 2 1, 1 2 4, 1 4 3, 2 5 6 4" in lines


@pytest.mark.parametrize("ranks", [None, 3])
def test_inspect_matches_the_naive_builder(ranks, tmp_path):
    mesh = make_meshes.box(3)
    mesh.point_data["mine"] = labels = np.random.default_rng(0).choice([0, 1, 2, 5, 6], 73)
    mesh.write(tmp_path / "box.vtu")
    arguments = "inspect", tmp_path / "box.vtu", "--parts", "mine", "--lists", "--json"
    result = json.loads(run_python(ranks, COMMAND, *arguments).stdout)
    assert result["points"] == 73
    assert result["cells"] == {block.type: len(block) for block in mesh.cells}
    assert len(result["parts"]) == 7
    cells = {cell: (pins, 1) for cell, (_, pins) in enumerate(Soup.of(mesh).cells)}
    for number, part in enumerate(result["parts"]):
        owned, ghosts, (held,) = naive.share(number, dict(enumerate(labels)), [cells])
        lists = part.pop("lists")
        assert part == {
            "vertices": len(owned),
            "hyperedges": len(held),
            "cut_hyperedges": sum(len(set(labels[pins])) > 1 for pins, _ in held.values()),
            "ghosts": len(ghosts),
            "neighbours": len(set(labels[ghosts])),
        }
        assert (lists["vertices"], lists["ghost_vertices"]) == (owned, ghosts)
        assert lists["edge_types"]["cells"]["pins"] == [
            p for pins, _ in held.values() for p in pins
        ]


@pytest.mark.parametrize("name", ["mesh_NACA64A010_hybrid_inv.su2", "box_hybrid_mesh.vtu"])
@pytest.mark.long
def test_inspect_says_the_same_under_mpiexec(shared, name):
    path = shared / "files" / "public" / name
    runs = [run_python(ranks, COMMAND, "inspect", path) for ranks in (None, 1, 3)]
    assert "The graph is valid." in runs[0].stdout
    assert {(run.returncode, run.stdout, run.stderr) for run in runs} == {(0, runs[0].stdout, "")}


@pytest.mark.parametrize("primary", ["points", "cells"])
@pytest.mark.parametrize("output", ["out.vtu", "out.part.5"])
def test_partition_then_balance(cli, primary, output):
    common = "--primary", primary, "--cell-weights", "triangle=1,quad=2", "--json"
    result = cli("partition", CYLINDER, "-k", 5, "-o", output, *common)
    assert result["met"]
    assert sum(result["volume"].values()) < sum(result["before"]["volume"].values())
    stored = (output,) if output == "out.vtu" else (CYLINDER, "--parts", output)
    grown = cli("balance", *stored, "-k", 6, "--priorities", "vertices=1.02", *common)
    assert grown["before"]["volume"] == result["volume"]
    assert (grown["before"]["empty_parts"], grown["empty_parts"]) == (1, 0)
    assert grown["imbalance"]["vertices"] <= 1.02
    assert 0.1 < grown["moved"] < 0.6


def test_partition_under_mpiexec_writes_what_it_reports(tmp_path):
    flags = "-k", 4, "--columns", "--json", "-o", tmp_path / "out.vtu", "--plot", tmp_path / "p.png"
    result = json.loads(run_python(3, COMMAND, "partition", CYLINDER, *flags).stdout)
    parts = meshio.read(tmp_path / "out.vtu").point_data["part"]
    assert em.evaluate(em.from_mesh(CYLINDER), parts).volume == result["volume"]
    assert (parts[: 96 * 5].reshape(5, 96) == parts[:96]).all()
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("output", ["set.pvtu", "set.bgd"])
def test_split_reads_back(cli, output):
    written = cli("split", TWO_PART, "-o", output, "--json")
    assert cli("inspect", output, "--json")["parts"] == written["parts"]
    assert cli("split", CYLINDER, "-k", 3, "-o", output, "--json")["met"]
    assert cli("inspect", output, "--json")["nparts"] == 3


def test_cell_parts_serve_for_points_and_the_reverse(cli):
    by_cell = cli("inspect", TWO_PART, "--primary", "cells", "--edge-type", "faces", "--json")
    assert [part["vertices"] for part in by_cell["parts"]] == [4, 2]
    em.write_mesh(
        "cells.vtu", em.read_mesh(MESHES / "square.vtu"), [1] * 767 + [0], primary="cells"
    )
    assert cli("inspect", "cells.vtu", "--json")["parts"][0]["vertices"] == 4


def test_a_graph_file(cli, tmp_path):
    (tmp_path / "path.graph").write_text("4 3\n2\n1 3\n2 4\n3\n")
    assert "Wrote labels.txt" in cli("partition", "path.graph", "-k", 2, "-o", "labels.txt").out
    assert (tmp_path / "labels.txt").read_text().split() in (list("0011"), list("1100"))
    assert cli("inspect", "path.graph", "--parts", "labels.txt", "--json")["nparts"] == 2
    assert "is for meshes" in cli("inspect", "path.graph", "--primary", "cells", code=2).err


@pytest.mark.parametrize(
    ("name", "text", "flags", "cells"),
    [
        ("path.mgraph", "4 3\n2\n1 3\n2 4\n3\n", [], {"0": 3}),
        ("path.dat", "4 3\n2\n1 3\n2 4\n3\n", ["--format", "metis"], {"0": 3}),
        ("pair.hmetis", "2 4\n1 2 3\n2 3 4\n", [], {"0": 2}),
        ("pair.mesh", "2\n1 2 3\n2 3 4\n", ["--format", "metis"], {"triangle": 2}),
    ],
)
def test_graphs_and_meshes_are_told_apart(cli, tmp_path, name, text, flags, cells):
    (tmp_path / name).write_text(text)
    shown = cli("inspect", name, *flags, "--json")
    assert (shown["points"], shown["cells"]) == (4, cells)


def test_an_unmet_tolerance_has_its_own_exit_code(cli, tmp_path):
    said = cli("partition", TWO_PART, "-k", 3, "-o", "best.vtu", code=3)
    assert "not met" in said.err
    assert (tmp_path / "best.vtu").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["inspect", "absent.vtu"], "absent.vtu"),
        (["inspect", "\x1b[2J[bold]\n.vtu"], r"\x1b[2J[bold]\n.vtu"),
        (["inspect", TWO_PART, "--parts", "prat"], "'prat' is neither"),
        (["inspect", TWO_PART, "--cell-weights", "qaud=2"], "did you mean 'quad'"),
        (["inspect", TWO_PART, "--cell-weights", "quad=two"], "is not NAME=NUMBER"),
        (["partition", TWO_PART], "required: -k"),
        (["partition", TWO_PART, "-k", 10**12], "-k must be from 1 to"),
        (["partition", TWO_PART, "-k", 2, "--priorities", "faces=1.1"], "criteria are"),
        (["partition", "absent.vtu", "-k", 2, "-o", "no/folder.vtu"], "no/folder.vtu"),
        (["balance", CYLINDER], "stores no partition"),
        (["split", TWO_PART, "-o", "whole.vtu"], "NAME.pvtu or PREFIX.bgd"),
    ],
)
def test_bad_input_gets_one_line(cli, tmp_path, arguments, cause):
    said = cli(*arguments, code=2)
    assert said.out == ""
    assert cause in said.err
    assert len(said.err.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_bad_input_under_mpiexec_gets_one_line(tmp_path):
    (tmp_path / "empty.vtu").touch()
    run = run_python(3, COMMAND, "inspect", tmp_path / "empty.vtu")
    assert (run.returncode, run.stdout, len(run.stderr.splitlines())) == (2, "", 1)


@pytest.mark.parametrize("command", [[], ["inspect"], ["partition"], ["balance"], ["split"]])
def test_help_has_an_example(capsys, command):
    with pytest.raises(SystemExit):
        main([*command, "--help"])
    assert f"example:\n  engpar-mesh {''.join(command)}" in capsys.readouterr().out


def test_a_terminal_shows_progress():
    ours, theirs = pty.openpty()
    command = [COMMAND, "partition", CYLINDER, "-k", "4"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=theirs, env=environment
    ) as run:
        os.close(theirs)
        shown = b""
        while b"done" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert run.returncode == 0
    assert "━".encode() in shown
