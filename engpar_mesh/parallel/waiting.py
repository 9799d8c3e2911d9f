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
# A poll that takes this long has copied part of a large message, and the next part is due.
_BUSY_POLL = 5e-5

_offer_core = getattr(os, "sched_yield", lambda: None)  # Windows has none


def wait_until(poll: Callable[[], object]) -> None:
    """Call `poll`, which must drive MPI's progress, until it returns something true."""
    quiet_since = time.perf_counter()
    while True:
        before = time.perf_counter()
        if poll():
            return
        now = time.perf_counter()
        if now - before > _BUSY_POLL:
            quiet_since = now
        if now - quiet_since < _AWAKE:
            _offer_core()
        else:
            time.sleep(min((now - quiet_since) * _SLEEP_SHARE, _LONGEST_SLEEP))


def wait(request: MPI.Request, status: MPI.Status | None = None) -> None:
    """Finish a request."""
    if not request.Test(status):
        wait_until(lambda: request.Test(status))
