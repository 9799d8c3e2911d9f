"""Whether a mesh's load is uneven enough to move it, and where to."""

from collections.abc import Mapping
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np

from engpar_mesh.graph.ngraph import Graph, share_of
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.partitioning.api import balance
from engpar_mesh.partitioning.options import as_targets, weight_columns


def better_ranks(
    g: Graph, primary: str, trigger: object, tolerance: object, options: dict[str, Any]
) -> Array | None:
    """A rank for each owned vertex, or None if nothing is to move. Collective."""
    share = share_of(g, "rebalance")
    comm = share.layout.comm
    with comm.together() as agreed:
        agreed["trigger"] = limit = _as_ratio(trigger, "trigger")
        agreed["tolerance"] = aim = _as_ratio(tolerance, "tolerance")
        agreed["rebalance's keywords"] = sorted(options)
        # A misspelt keyword shows at the first step, and not hours later.
        signature(balance).bind(g, None, **options)
        shares = as_targets(share, options.get("targets"), comm.size)
        agreed["targets"] = shares.tolist()
    loads = weight_columns(share).sum(axis=0)
    if not comm.any((loads > limit * shares[comm.rank] * comm.allreduce(loads)).any()):
        return None
    priorities = options.get("priorities") or {}
    if isinstance(priorities, Mapping) and not {"vertices", primary} & set(priorities):
        priorities = {"vertices": aim, **priorities}
    options = {"nparts": comm.size, **options, "priorities": priorities}
    ranks = balance(g, **options).parts
    return ranks if comm.any(np.any(ranks != comm.rank)) else None


def _as_ratio(value: object, name: str) -> float:
    if not isinstance(value, Real) or not float(value) >= 1:
        raise InputError(f"{name} is the highest load over the mean, so from 1; not {value!r}")
    return float(value)
