"""How much memory a piece of work takes."""

import tracemalloc


def peak_bytes(work):
    """The most that Python and numpy hold during the work, beyond what they held before."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
