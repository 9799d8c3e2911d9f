"""engpar_mesh.h: goals, partitioning and the report. Pointers arrive as addresses."""

from typing import Any

import numpy as np

import engpar_mesh as em
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.native.dispatch import write_text
from engpar_mesh_adapters.native.memory import optional, real, store, text, view
from engpar_mesh_adapters.native.session import Session, sessions

_WHOLE_NUMBERS = ("seed", "threads", "node_size", "connected")


def add_priority(graph: int, criterion: int, n: int, tolerances: int) -> None:
    session, given = sessions[graph], view(tolerances, float, "tolerances", n).tolist()
    added = {session.key(criterion): given[0] if n == 1 else given}
    session.goals["priorities"] = session.goals.get("priorities", {}) | added


def set_number(graph: int, name: int, value: int) -> None:
    key, number = _one_of(name, (*_WHOLE_NUMBERS, "migration_cost")), real(value)
    if key in _WHOLE_NUMBERS and not (number.is_integer() and number >= -(key == "connected")):
        raise InputError(f"{key} must be a whole number that is not negative, not {number}")
    if key in _WHOLE_NUMBERS:
        number = True if number < 0 else int(number)
    sessions[graph].goals[key] = number


def set_text(graph: int, name: int, value: int) -> None:
    sessions[graph].goals[_one_of(name, ("effort", "method"))] = text(value, "value")


def _one_of(name: int, names: tuple[str, ...]) -> str:
    if (given := text(name, "name")) not in names:
        raise InputError(f"name must be one of {', '.join(names)}; not {given!r}")
    return given


def set_targets(graph: int, nparts: int, n_columns: int, shares: int) -> None:
    given = view(shares, float, "shares", nparts, n_columns).copy()
    sessions[graph].goals["targets"] = given[:, 0] if n_columns == 1 else given


def set_fixed(graph: int, parts: int) -> None:
    session = sessions[graph]
    session.goals["fixed"] = view(parts, np.int32, "parts", session.graph.n_owned).copy()


def set_sizes(graph: int, sizes: int) -> None:
    session = sessions[graph]
    session.goals["sizes"] = view(sizes, float, "sizes", session.graph.n_owned).copy()


def clear_goals(graph: int) -> None:
    sessions[graph].goals.clear()


def partition(graph: int, nparts: int, parts: int, met: int) -> None:
    session = sessions[graph]
    with session.comm.together():
        labels = view(parts, np.int32, "parts", session.graph.n_owned)
        shape, goals = _shape(session, nparts), _goals(session, "sizes", "migration_cost")
    labels[...] = _kept(session, em.partition(session.graph, shape, **goals), met).parts


def balance(graph: int, nparts: int, parts: int, met: int) -> None:
    session = sessions[graph]
    with session.comm.together():
        labels = view(parts, np.int32, "parts", session.graph.n_owned)
        shape, goals = _shape(session, nparts), _goals(session, "method")
    labels[...] = _kept(session, em.balance(session.graph, labels, shape, **goals), met).parts


def evaluate(graph: int, nparts: int, parts: int) -> None:
    session, g = sessions[graph], sessions[graph].graph
    with session.comm.together():
        labels, shape = optional(parts, np.int32, "parts", g.n_owned), _shape(session, nparts)
    labels = np.full(g.n_owned, session.comm.rank) if labels is None else labels
    session.report = em.evaluate(g, labels, shape, targets=session.goals.get("targets"))
    session.result = None


def _shape(session: Session, nparts: int) -> int | tuple[int, int]:
    count, size = nparts or session.comm.size, session.goals.get("node_size")
    if size and count % size:
        raise InputError(f"{count} parts do not fill nodes of {size}")
    return (count // size, size) if size else count


def _goals(session: Session, *unused: str) -> dict[str, Any]:
    return {key: value for key, value in session.goals.items() if key not in (*unused, "node_size")}


def _kept(session: Session, result: "em.PartitionResult", met: int) -> "em.PartitionResult":
    session.result, session.report = result, result.report
    store(met, np.intc, result.met)
    return result


def _report(session: Session) -> "em.Report":
    if session.report is None:
        raise InputError("there is no report before em_partition, em_balance or em_evaluate")
    return session.report


def get_measure(graph: int, name: int, criterion: int, value: int) -> None:
    session, tables = sessions[graph], ("imbalance", "cut", "volume", "node_volume")
    key = _one_of(name, (*tables, "extra_pieces", "empty_parts", "moved"))
    found = getattr(session.result if key == "moved" else _report(session), key, None)
    if key in tables and found is not None:
        found = found.get(session.key(criterion))
    if found is None:
        raise InputError(f"the last call measured no {key}, or none for the criterion {criterion}")
    store(value, float, found)


def get_loads(graph: int, criterion: int, loads: int) -> None:
    store(loads, float, _report(sessions[graph]).loads[sessions[graph].key(criterion)])


def get_report(graph: int, size: int, letters: int) -> None:
    session = sessions[graph]
    reason = session.result and session.result.reason
    if len(view(letters, np.uint8, "text", size)):
        write_text(
            letters, size, f"{_report(session)}" + (f"\nnot met: {reason}" if reason else "")
        )


def nested_dissection(graph: int, edge_type: int, positions: int) -> None:
    session = sessions[graph]
    ordering = em.nested_dissection(session.graph, edge_type, seed=session.goals.get("seed", 0))
    store(positions, np.int64, ordering.positions)
