"""Waiting for MPI requests without holding on to the core.

An MPI library's own wait polls without a pause. With more ranks than free cores, it takes the time
that the awaited rank needs, and Python cannot see a signal until it ends.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mpi4py import MPI

# Seconds. The shortest sleep takes some 0.1 ms, so a short wait only offers the core to others.
_AWAKE = 2.5e-4
# A sleep is this share of the wait so far, which bounds what oversleeping can add to it.
_SLEEP_SHARE = 1 / 16
_LONGEST_SLEEP = 1e-3
# Bytes. A longer message may move in pieces, and then only while both ends poll.
_ONE_PIECE = 1 << 14

_offer_core = getattr(os, "sched_yield", lambda: None)  # Windows has none


def wait_until(poll: Callable[[], object], size: int = 0) -> None:
    """Call `poll`, which must drive MPI's progress on so many bytes, until it returns true."""
    start = time.perf_counter()
    while not poll():
        waited = time.perf_counter() - start
        if waited < _AWAKE or size > _ONE_PIECE:
            _offer_core()
        else:
            time.sleep(min(waited * _SLEEP_SHARE, _LONGEST_SLEEP))


def wait(request: MPI.Request, status: MPI.Status | None = None, size: int = 0) -> None:
    """Finish a request, while so many bytes are on their way to or from this rank."""
    if not request.Test(status):
        wait_until(lambda: request.Test(status), size)
