"""One program for ParMETIS, run as it is and on the drop-in."""

import tempfile
from pathlib import Path

import pytest

from benchmarks.common import print_table
from support.clients import compiled_in, environment_with, preloading, run_in
from support.native import built


def rows(peers, folder):
    program = compiled_in(peers, Path(__file__).with_name("part_kway.c"), folder, "parmetis")
    ours = preloading(built(folder, metis_header=peers / "include" / "metis.h"), "metis")
    for ranks in (1, 2):
        runs = (
            run_in(peers, folder, "mpiexec", "-n", ranks, *start, program, 100, 64)
            for start in (ours, ())
        )
        (cut, seconds, peak), theirs = ([*map(float, done.stdout.split())] for done in runs)
        ratios = (f"{a / b:.2f}" for a, b in zip((peak, seconds, cut), theirs[::-1], strict=True))
        yield [ranks, f"{peak / 1024:.0f}", *ratios]


def main():
    try:
        peers = environment_with("lib/libparmetis.so conda-meta/mpich-*", "parmetis mpich")
    except pytest.skip.Exception as reason:
        print(f"\nThe drop-in's benchmark {reason}")
        return
    with tempfile.TemporaryDirectory() as scratch:
        header = ["Ranks", "Peak MB a rank", "Over ParMETIS's", "CPU time over its", "Cut over its"]
        print_table("`PartKway` of a 100³ grid in 64", header, list(rows(peers, Path(scratch))))
