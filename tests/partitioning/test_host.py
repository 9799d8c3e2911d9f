"""A call leaves the process as it found it."""

import ctypes
import json
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import engpar_mesh as em
from partitioning.cases import grid_graph
from support.mpi import run_program
from support.paths import MESHES

LIBC = ctypes.CDLL(None)
CALLS = {
    "partition": lambda g: em.partition(g, 130, threads=2),
    "nested_dissection": lambda g: em.nested_dissection(g, subdomains=2),
}


class Sigaction(ctypes.Structure):
    """As glibc has it."""

    _fields_ = (
        ("handler", ctypes.c_void_p),
        ("mask", ctypes.c_ulong * 16),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )


def action_of(number):
    action = Sigaction()
    assert LIBC.sigaction(number, None, ctypes.byref(action)) == 0
    return action.handler, action.mask[0], action.flags


@pytest.mark.parametrize("call", CALLS)
def test_rand_goes_on_where_the_host_left_it(call):
    LIBC.srand(7)
    expected = [LIBC.rand() for _ in range(6)]
    LIBC.srand(7)
    before = [LIBC.rand() for _ in range(3)]
    CALLS[call](grid_graph(None, 60, 60))
    assert before + [LIBC.rand() for _ in range(3)] == expected


@pytest.mark.skipif(sys.platform != "linux", reason="knows only Linux's struct sigaction")
@pytest.mark.parametrize("call", CALLS)
def test_signal_handlers_keep_their_flags(call):
    numbers = signal.SIGTERM, signal.SIGABRT
    earlier = [signal.signal(number, lambda *_: None) for number in numbers]
    try:
        before = list(map(action_of, numbers))
        CALLS[call](grid_graph(None, 60, 60))
        assert list(map(action_of, numbers)) == before
    finally:
        for number, handler in zip(numbers, earlier, strict=True):
            signal.signal(number, handler)


def test_very_uneven_targets_leave_the_commands_json_alone():
    targets = ",".join((["100"] + ["1"] * 31) * 4)
    arguments = "partition", MESHES / "cylinder.vtu", "-k", "128", "--targets", targets, "--json"
    run = run_program(None, Path(sys.executable).with_name("engpar-mesh"), *arguments)
    assert json.loads(run.stdout)["nparts"] == 128


@pytest.mark.parametrize("seed", range(4))
def test_uneven_targets_and_weights_print_nothing(capfd, seed):
    rng = np.random.default_rng(seed)
    g = grid_graph(None, 50, 50, point_weights=rng.pareto(1.0, 2500) ** (seed % 2))
    targets = np.where(rng.random(24) < 0.15, 100, 1)
    em.partition(g, 24, targets=targets, priorities={"vertices": 1.3}, effort="fast")
    LIBC.fflush(None)
    assert capfd.readouterr() == ("", "")
