"""How the command ends when it is interrupted, or cannot print."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.mpi import run_python
from support.paths import MESHES

INSPECT = [sys.executable, Path(sys.executable).with_name("engpar-mesh"), "inspect"]
INSPECT.append(MESHES / "two_part.vtu")
INTERRUPTED = """
import os, signal, sys
from mpi4py import MPI
import engpar_mesh as em
from engpar_mesh_adapters.cli.main import main

def partition(*arguments, real=em.partition, **options):
    if MPI.COMM_WORLD.rank == 1:
        os.kill(os.getpid(), signal.SIGINT)
    return real(*arguments, **options)

em.partition = partition
sys.exit(main(sys.argv[1:]))
"""


def test_an_interrupt_of_one_rank_ends_the_job(tmp_path):
    (earlier := tmp_path / "a.part").write_text("earlier")
    arguments = "partition", MESHES / "cylinder.vtu", "-k", 4, "-o", earlier
    done = run_python(2, "-c", INTERRUPTED, *arguments, timeout=60)
    assert done.returncode
    assert "Traceback" not in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("flags", [["--json"], [], ["--help"]])
def test_a_full_disk_gets_one_line(flags):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*INSPECT, *flags], stdout=full, stderr=subprocess.PIPE, timeout=60)
    assert done.returncode == 1
    assert done.stderr == b"engpar-mesh: error: cannot write the report: No space left on device\n"


@pytest.mark.parametrize("flags", [["--json"], []])
def test_a_closed_pipe_gets_silence(flags):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*INSPECT, *flags], stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert done.returncode
    assert done.stderr == b""
