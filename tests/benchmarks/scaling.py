"""What one rank does as the ranks grow, counted on simulated ranks; and very many parts."""

import time
import tracemalloc

import engpar_mesh as em
from benchmarks.common import print_table
from support.meshes import hexahedra
from support.weak_scaling import count_steps, excesses, load_kernels

RANKS, SIDE = (16, 256), 12


def show_counts():
    load_kernels()
    counts = {ranks: count_steps(ranks, SIDE) for ranks in RANKS}
    columns = {
        "Collectives": lambda each: each.collectives,
        "kB in collectives": lambda each: each.collective_bytes / 1e3,
        "kB in messages": lambda each: each.message_bytes / 1e3,
        "Peak kB": lambda each: each.peak_memory / 1e3,
    }
    rows = [
        [
            step,
            *(" / ".join(f"{of(counts[n][step]):,.0f}" for n in RANKS) for of in columns.values()),
        ]
        for step in counts[RANKS[0]]
    ]
    print_table(
        f"The most on a rank, of {RANKS} with {SIDE}³ points each", ["Step", *columns], rows
    )
    few, many = RANKS
    print("\nFaster than the logarithm:", excesses(few, many, counts[few], counts[many]) or "none")


def show_many_parts():
    points, cells = hexahedra(160, 160, 160)
    g = em.from_mesh((points, {"hexahedron": cells}))
    tracemalloc.start()
    start = time.perf_counter()
    result = em.partition(g, 100_000, priorities={"vertices": 1.05})
    seconds, (_, peak) = time.perf_counter() - start, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    row = [f"{seconds:.0f}", f"{peak / cells.size:.0f}", result.met, result.report.empty_parts]
    print_table("160³ points in 100,000 parts", ["Seconds", "Bytes a pin", "Met", "Empty"], [row])


def main():
    show_counts()
    show_many_parts()
