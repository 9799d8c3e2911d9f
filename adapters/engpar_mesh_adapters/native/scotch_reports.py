"""PT-Scotch's descriptions of a distributed mapping, for one that we computed. Collective."""

import ctypes
from typing import Any, NamedTuple

import numpy as np

import engpar_mesh as em
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.parallel.exchange import gather_rows
from engpar_mesh_adapters.native.dropin_call import Call
from engpar_mesh_adapters.native.memory import store
from engpar_mesh_adapters.native.scotch_objects import Architecture

_DISTANCES = 256


class Computed(NamedTuple):
    call: Call
    fields: dict[str, Any]
    architecture: Architecture
    graph: em.Graph
    result: "em.PartitionResult"


def save(mapping: Computed, stream: int) -> None:
    """`SCOTCH_dgraphMapSave`: the count, then each vertex's label and part."""
    call, fields, g = mapping.call, mapping.fields, mapping.graph
    names = g.owned_ids + fields["base"]
    if fields["VLBL"]:
        names = call.integers(fields["VLBL"], "vlblloctab", g.n_owned)
    root = call.comm.lowest_rank(stream) or 0
    rows = gather_rows(call.comm, np.stack([names, mapping.result.parts], 1, dtype=np.int64), root)
    _write(call, stream, f"{len(rows)}\n" + "%d\t%d\n" * len(rows) % tuple(rows.ravel().tolist()))


def store_measures(mapping: Computed, *addresses: int) -> None:
    """`SCOTCH_dgraphMapStat`."""
    for address, (name, value) in zip(addresses, _measures(mapping).items(), strict=True):
        store(address, np.float64 if name in ("mean", "spread") else mapping.call.idx, value)


def show(mapping: Computed, stream: int) -> None:
    """`SCOTCH_dgraphMapView`: its lines on the loads, the neighbours and the cut."""
    found = _measures(mapping)
    cut, weight = found["weight"] - found["by_distance"][0], max(found["weight"], 1)
    n_edges = max(mapping.graph.edges[0].n_global, 1)
    lines = [
        "Processors {used}/{nparts}",
        "Target min={least}\tmax={most}\tavg={mean:g}\tdlt={spread:g}",
        "Neighbors min={fewest_neighbours}\tmax={most_neighbours}\tsum={neighbours}",
        f"CommDilat={found['dilation'] / n_edges:f}\t({{dilation}})",
        f"CommExpan={found['expansion'] / weight:f}\t({{expansion}})",
        f"CommCutSz={cut / weight:f}\t({cut})",
    ]
    _write(mapping.call, stream, "".join(f"M\t{line}\n" for line in lines).format(**found))


def _measures(mapping: Computed) -> dict[str, Any]:
    """In the order of `SCOTCH_dgraphMapStat`'s arguments. Empty parts do not count."""
    comm, architecture, report = mapping.call.comm, mapping.architecture, mapping.result.report
    is_used = report.loads["vertices"] > 0
    loads, neighbours = report.loads["vertices"][is_used], report.neighbours[is_used]
    weights = 1 if architecture.weights is None else architecture.weights[is_used]
    scaled, mean = (loads / weights + 0.5).astype(np.int64), loads.sum() / max(len(loads), 1)
    edges = mapping.graph.edges[0]
    is_own = edges.owners == comm.rank
    ends = mapping.graph.with_ghosts(mapping.result.parts)[edges.pins].reshape(-1, 2)[is_own]
    distances, costs = architecture.distances(*ends.T), edges.weights[is_own].astype(np.int64)
    by_distance = np.zeros(_DISTANCES, np.int64)
    np.add.at(by_distance, distances.clip(max=_DISTANCES - 1), costs)
    by_distance = comm.allreduce(by_distance)
    return {
        "nparts": architecture.nparts,
        "used": len(loads),
        "least": min(scaled, default=0),
        "most": max(scaled, default=0),
        "mean": mean,
        "spread": abs(loads - mean).sum() / max(loads.sum(), 1),
        "neighbours": neighbours.sum(),
        "fewest_neighbours": min(neighbours, default=0),
        "most_neighbours": max(neighbours, default=0),
        "farthest": np.flatnonzero(by_distance).max(initial=0),
        "by_distance": by_distance,
        "weight": by_distance.sum(),
        "dilation": comm.total(distances.sum()),
        "expansion": comm.total(distances @ costs),
    }


def _write(call: Call, stream: int, text: str) -> None:
    """On the rank that has a stream."""
    with call.comm.together():
        if stream and ctypes.CDLL(None).fputs(text.encode(), ctypes.c_void_p(stream)) < 0:
            raise InputError("the stream cannot be written to")
