"""What a rank pays to start, and the archive of modules that keeps it low."""

import os
import re
import shutil

import pytest

from support.mpi import run_python
from support.native import PROGRAMS, compiled
from support.paths import ROOT
from support.tracing import traced

FROM_ARCHIVE = """
import marshal, os, sys
file, reader = open("archive", "rb"), {"__name__": "reader"}
exec(marshal.load(file), reader)
reader["mount"](file)
def reinstalled(path, stamp=reader["stamp"]):
    return (1, 1) if path.endswith(tuple(sys.argv[1:])) else stamp(path)
reader["stamp"] = reinstalled
import json, numpy.linalg
from engpar_mesh.parallel import errors
print(errors._MOST_LISTED)
for module in errors, numpy.linalg, json:
    print("archive" if type(module.__loader__).__module__ == "reader" else "disk")
"""


@pytest.fixture(scope="module")
def program(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("start")
    return compiled(prefix, PROGRAMS / "first_call.c", folder, ["engpar_mesh_metis"])


@pytest.mark.parametrize("arguments", [[], ["ParMETIS"]], ids=["METIS", "ParMETIS"])
def test_a_new_user_opens_few_files_makes_none_and_compiles_nothing(program, arguments, tmp_path):
    out, opened, made = traced(program, *arguments, HOME=str(tmp_path))
    assert set(out.split()[2:]) == set("0123")
    assert 20 < len(opened) <= 150
    assert not made
    assert not [path for path in opened if re.search(r"/(numba|llvmlite|scipy|pymetis)/", path)]


def test_every_user_may_read_what_was_built(prefix):
    os.umask(mask := os.umask(0))
    assert all(path.stat().st_mode & 0o444 == 0o444 & ~mask for path in prefix.glob("*/**/*"))


@pytest.mark.long
def test_a_package_that_has_changed_is_not_taken_from_the_archive(tmp_path):
    def python(*arguments):
        done = run_python(None, *arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    shutil.copytree(ROOT / "engpar_mesh", tmp_path / "engpar_mesh")
    python("-m", "engpar_mesh_adapters.native.packing", "archive")
    assert python("-c", FROM_ARCHIVE) == ["6", "archive", "archive", "archive"]
    assert python("-c", FROM_ARCHIVE, "/numpy/__init__.py")[1:] == ["archive", "disk", "archive"]
    assert python("-c", FROM_ARCHIVE, "/os.py")[1:] == ["archive", "archive", "disk"]
    errors = tmp_path / "engpar_mesh" / "parallel" / "errors.py"
    errors.write_text(errors.read_text().replace("_MOST_LISTED = 6", "_MOST_LISTED = 12"))
    assert python("-c", FROM_ARCHIVE) == ["12", "disk", "archive", "archive"]
