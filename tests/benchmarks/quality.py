"""What `partition` and `balance` reach on 1, 2 and 4 ranks, beside the peers."""

from functools import cache

import engpar_mesh as em
from benchmarks import peers
from benchmarks.common import CELL_WEIGHTS, load, on_ranks, print_table, serve
from support import parmetis
from support.paths import SHARED

RANKS = (1, 2, 4)
#: Zoltan has no Python package. These are its cell imbalance and volume in bench/README.md.
ZOLTAN = {
    ("hull", 16): "1.101 / 61,023",
    ("hull", 64): "1.140 / 118,684",
    ("hull", 512): "1.265 / 282,547",
    ("foils", 64): "1.068 / 8,989",
    ("foils", 512): "1.137 / 27,449",
    ("bighull", 64): "1.127 / 455,371",
}
STARTS = ("metis_16", "metis_64", "metis_512")
#: Our `migration_cost`, and the ParMETIS `itr` that it is set against.
COSTS = ((None, 1000), (10, 1), (100, 1))
HOT = [(name, cost, itr) for name in ("hull", "foils") for cost, itr in COSTS]


@cache
def serial_graph(name, point_weights=None):
    return em.from_mesh(load(name), cell_weights=CELL_WEIGHTS, point_weights=point_weights)


def graph(comm, name, point_weights=None):
    """The mesh in blocks of ids, which is a poor distribution."""
    return em.from_mesh(
        load(name), comm=comm, cell_weights=CELL_WEIGHTS, point_weights=point_weights
    )


def figures(result):
    report = result.report
    return {
        "imbalance": max(report.imbalance[key] for key in result.priorities),
        "volume": sum(report.volume.values()),
        "moved": result.moved,
        "extra": report.extra_pieces,
        "empty": report.empty_parts,
    }


def partitions(comm):
    found = []
    for name, nparts in ZOLTAN:
        g = graph(comm, name)
        result = em.partition(g, nparts)
        tight = em.partition(g, nparts, priorities={"vertices": 1.03, "cells": 1.03})
        found.append(figures(result) | {"tight": figures(tight)})
    return found


def from_metis(comm):
    g, labels = graph(comm, "hull"), load("hull").point_data
    found = [figures(em.balance(g, labels[start][g.owned_ids])) for start in STARTS]
    torus, parts = em.load_graph(SHARED / "files" / "public" / "bgd" / "torus", comm=comm)
    for tolerance in (1.05, 1.03):
        priorities = dict.fromkeys([0, 1, "vertices"], tolerance)
        found.append(figures(em.balance(torus, parts, priorities=priorities)))
    return found


def hot(comm):
    found = []
    for name, cost, _ in HOT:
        g = graph(comm, name, "hot")
        start = load(name).point_data["metis_16"][g.owned_ids]
        result = em.balance(g, start, priorities={"vertices": 1.05}, migration_cost=cost)
        found.append(figures(result))
    return found


def hot_by_parmetis(comm):
    found = []
    for name, _, itr in HOT:
        start, weights = (load(name).point_data[key] for key in ("metis_16", "hot"))
        parts, _ = peers.adaptive_repart(comm, name, start % comm.size, start, weights, itr)
        volume = em.evaluate(serial_graph(name, "hot"), parts).volume["cells"]
        found.append(f"{volume:,.0f} / {weights[parts != start].sum() / weights.sum():.1%}")
    return found


def on_each(job):
    """Per case, the figures on each number of ranks."""
    return zip(*(on_ranks(ranks, "quality", job) for ranks in RANKS), strict=True)


def summary(found):
    moved = "" if found["moved"] is None else f" / {found['moved']:.1%}"
    return f"{found['imbalance']:.3f} / {found['volume']:,.0f}{moved}"


def peer_summary(name, parts):
    report = em.evaluate(serial_graph(name), parts)
    worst = max(report.imbalance[key] for key in ("vertices", "cells"))
    return f"{worst:.3f} / {report.volume['cells']:,.0f}"


def show_partitions():
    compared, by_ranks = [], []
    for (name, nparts), runs in zip(ZOLTAN, on_each("partitions"), strict=True):
        case, ours = f"{name}, {nparts}", runs[0]
        others = peers.metis(name, nparts), peers.mtkahypar(name, nparts)
        metis, kahypar = (peer_summary(name, run[0]) if run else "absent" for run in others)
        compared.append([case, summary(ours), metis, ZOLTAN[name, nparts], kahypar])
        counts = (" / ".join(str(run[key]) for run in runs) for key in ("extra", "empty"))
        by_ranks.append([case, *map(summary, runs[1:]), *counts, summary(ours["tight"])])
    header = ["Mesh, parts", "Ours", "METIS", "Zoltan, recorded", "Mt-KaHyPar"]
    print_table("`partition` on one rank: imbalance / volume", header, compared)
    header = ["Mesh, parts", "2 ranks", "4 ranks", "Extra pieces on 1 / 2 / 4", "Empty parts"]
    print_table("The same on more ranks, and tighter", [*header, "Asked for 1.03"], by_ranks)


def show_balancing():
    labels = load("hull").point_data
    torus = em.evaluate(*em.load_graph(SHARED / "files" / "public" / "bgd" / "torus"))
    worst = max(torus.imbalance[key] for key in (0, 1, "vertices"))
    before = {f"hull, `{start}`": peer_summary("hull", labels[start]) for start in STARTS}
    for tolerance in (1.05, 1.03):
        before[f"torus, to {tolerance}"] = f"{worst:.3f} / {sum(torus.volume.values()):,.0f}"
    rows = [
        [*start, *map(summary, runs)]
        for start, runs in zip(before.items(), on_each("from_metis"), strict=True)
    ]
    header = ["Start", "Before", "1 rank", "2 ranks", "4 ranks"]
    print_table("`balance`: imbalance / volume / moved", header, rows)


def show_hot():
    theirs = ["absent"] * len(HOT)
    if parmetis.load():
        theirs = on_ranks(16, "quality", "hot_by_parmetis")
    rows = [
        [name, cost or "default", *map(summary, runs), runs[0]["extra"], itr, peer]
        for (name, cost, itr), runs, peer in zip(HOT, on_each("hot"), theirs, strict=True)
    ]
    header = ["Mesh", "`migration_cost`", "1 rank", "2 ranks", "4 ranks", "Extra pieces on 1"]
    header += ["`itr`", "ParMETIS"]
    print_table("`balance` after the weights change: imbalance / volume / moved", header, rows)


def main():
    show_partitions()
    show_balancing()
    show_hot()


if __name__ == "__main__":
    serve(partitions, from_metis, hot, hot_by_parmetis)
