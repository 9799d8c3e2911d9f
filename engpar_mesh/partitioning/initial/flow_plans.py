"""The cheapest flows that bring each part's loads within bounds, as linear programs.

The simplex method takes time in the square of the parts. So many parts are divided into districts,
and the flows between districts are planned before those within each.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from engpar_mesh.parallel.arrays import Array, dense_ranks, run_starts, stable_order
from engpar_mesh.partitioning.hypergraph.level import places_in_runs, sum_by_label
from engpar_mesh.partitioning.initial.metis import metis_parts

#: The most parts in one linear program, and the parts to a district if there are more.
_MOST_PLANNED, _DISTRICT = 512, 128
#: About how many borders load crosses on its way through a district.
_DISTRICT_WIDTH = 4.0
#: The share of a part's load that one border takes of a flow between districts.
_PER_BORDER = 0.2


class Network(NamedTuple):
    """Arcs across borders, for each sort of vertex. Amounts are in average loads of a part.

    Load may also leap from any part to any other. Leaps pass through a hub, so that there are no
    arcs between all pairs.
    """

    sorts: Array
    tails: Array
    heads: Array
    costs: Array
    stocks: Array  #: parts by sorts, how much each has
    least: Array  #: parts by columns, the lowest change of load that will do
    most: Array
    makeups: Array  #: sorts by columns, what one unit weighs
    leap_cost: float

    def of_arcs(self, arcs: Array, names: Array) -> Network:
        """Only these arcs, between parts that have new names."""
        return self._replace(
            sorts=self.sorts[arcs],
            tails=names[self.tails[arcs]],
            heads=names[self.heads[arcs]],
            costs=self.costs[arcs],
        )

    def gains(self) -> scipy.sparse.csr_array[Any]:
        """Each part's sorts, by arcs: what a unit of flow adds."""
        count, n_sorts = len(self.costs), len(self.makeups)
        rows = np.concatenate([self.heads, self.tails]) * n_sorts + np.tile(self.sorts, 2)
        entries = (np.repeat([1.0, -1.0], count), (rows, np.tile(np.arange(count), 2)))
        return scipy.sparse.csr_array(entries, (self.stocks.size, count))


class Plan(NamedTuple):
    """How much flows."""

    across: Array  #: per arc
    leaps: Array  #: parts by sorts, how much arrives by leaps, or if negative leaves


def plan_flows(network: Network) -> Plan:
    """The cheapest plan, or nearly for many parts. Nothing flows where the bounds cannot be met."""
    nparts = len(network.stocks)
    if nparts <= _MOST_PLANNED:
        return _solve(network, np.zeros(len(network.makeups)))
    districts = _districts(network)
    across, imports = _between_districts(network, districts)
    gained = (network.gains() @ across).reshape(network.stocks.shape)
    added, leaps = gained @ network.makeups, np.zeros_like(gained)
    stocks, least, most = network.stocks + gained, network.least - added, network.most - added
    order, names = stable_order(districts), np.empty(nparts, np.intp)
    names[order] = places_in_runs(districts[order])
    inner = np.flatnonzero(districts[network.tails] == districts[network.heads])
    for district, (parts, rows) in enumerate(
        zip(
            members_of(districts, len(imports)),
            members_of(districts[network.tails[inner]], len(imports)),
            strict=True,
        )
    ):
        local = network.of_arcs(inner[rows], names)
        local = local._replace(stocks=stocks[parts], least=least[parts], most=most[parts])
        across[inner[rows]], leaps[parts] = _solve(local, imports[district])
    return Plan(across, leaps)


def members_of(labels: Array, count: int) -> list[Array]:
    """For each label, the places that have it."""
    return np.split(stable_order(labels), np.cumsum(np.bincount(labels, minlength=count))[:-1])


def _districts(network: Network) -> Array:
    nparts = len(network.stocks)
    count, ends = -(-nparts // _DISTRICT), (network.tails, network.heads)
    graph = scipy.sparse.csr_array((1 / network.costs, ends), (nparts, nparts))
    labels = metis_parts(graph + graph.T, np.ones(nparts), np.full(count, 1 / count), 1.1, 0)
    return dense_ranks(labels)[1]


def _between_districts(network: Network, districts: Array) -> tuple[Array, Array]:
    """An amount per arc, on the cheapest borders; and districts by sorts, what leaps bring."""
    count = int(districts.max()) + 1
    tails, heads = districts[network.tails], districts[network.heads]
    keys = (network.sorts.astype(np.int64) * count + tails) * count + heads
    arcs = np.flatnonzero(tails != heads)
    arcs = arcs[np.lexsort((network.costs[arcs], keys[arcs]))]
    is_first = run_starts(keys[arcs])
    coarse = network.of_arcs(arcs[is_first], districts)
    stocks, least, most = (
        sum_by_label(districts, rows, count)
        for rows in (network.stocks, network.least, network.most)
    )
    plan = plan_flows(
        coarse._replace(costs=_DISTRICT_WIDTH * coarse.costs, stocks=stocks, least=least, most=most)
    )
    bundles, across = np.cumsum(is_first) - 1, np.zeros(len(keys))
    used = np.clip(np.ceil(plan.across / _PER_BORDER), 1, np.bincount(bundles))[bundles]
    across[arcs] = plan.across[bundles] / used * (places_in_runs(bundles) < used)
    return across, plan.leaps


def _solve(network: Network, imports: Array) -> Plan:
    """One linear program, in which leaps bring in so much of each sort from elsewhere."""
    nothing = Plan(np.zeros(len(network.costs)), np.zeros_like(network.stocks))
    is_within = (network.least <= 0).all() and (network.most >= 0).all()
    if is_within and (network.stocks >= 0).all() and not imports.any():
        return nothing
    from scipy.optimize import LinearConstraint, milp

    (nparts, n_sorts), size, eye = network.stocks.shape, network.stocks.size, scipy.sparse.eye_array
    gains = scipy.sparse.hstack([network.gains(), eye(size), -eye(size)], format="csr")
    to_loads = scipy.sparse.kron(eye(nparts), network.makeups.T, format="csr")
    to_totals = scipy.sparse.kron(np.ones((1, nparts)), eye(n_sorts), format="csr")
    constraints = [
        LinearConstraint(gains, -network.stocks.ravel()),
        LinearConstraint(to_loads @ gains, network.least.ravel(), network.most.ravel()),
        LinearConstraint(to_totals @ gains, imports, imports),
    ]
    costs = np.concatenate([network.costs, np.full(2 * size, network.leap_cost / 2)])
    amounts = milp(costs, constraints=constraints).x
    if amounts is None:
        return nothing
    arrivals, departures = amounts[-2 * size :].reshape(2, nparts, n_sorts)
    return Plan(amounts[: -2 * size], arrivals - departures)
