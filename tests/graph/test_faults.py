"""Each fault, planted on one rank, raises on all, and leaves the communicator working."""

import numpy as np
import pytest

import engpar_mesh as em
from support.mpi import allgather, rank_of, size_of


def chain(comm):
    """Rank r owns 10r to 10r + 2, in a path. The last rank's first edge, 5, is cut if it can be."""
    rank, last = rank_of(comm), size_of(comm) - 1
    first = 10 * rank
    edges = {first + 100: [first, first + 1], first + 101: [first + 1, first + 2]}
    ghosts = {}
    if rank > 0:
        edges = {5 + last - rank: [first - 8, first]} | edges
        ghosts[first - 8] = rank - 1
    if rank < last:
        edges[4 + last - rank] = [first + 2, first + 10]
        ghosts[first + 10] = rank + 1
    return {
        "is_hypergraph": True,
        "verts": [first, first + 1, first + 2],
        "vertex_weights": None,
        "ids": list(edges),
        "degs": [2] * len(edges),
        "pins": [pin for pins in edges.values() for pin in pins],
        "weights": [1.0] * len(edges),
        "name": None,
        "ghosts": ghosts,
    }


def build(comm, lists):
    g = em.create_empty_graph(comm)
    g.construct_verts(lists["is_hypergraph"], lists["verts"], lists["vertex_weights"])
    g.construct_edges(*(lists[key] for key in ("ids", "degs", "pins", "weights", "name")))
    g.construct_ghosts(lists["ghosts"])
    return g


def with_edge(lists, edge, pins):
    added = {"ids": [edge], "degs": [len(pins)], "pins": pins, "weights": [1]}
    return {key: lists[key] + more for key, more in added.items()}


def without_first_edge(s):
    return {"pins": s["pins"][2:]} | {key: s[key][1:] for key in ("ids", "degs", "weights")}


def assert_fails_together(comm, action, pattern):
    with pytest.raises(em.EngparError, match=pattern) as caught:
        action()
    assert len(set(allgather(comm, (caught.type, str(caught.value))))) == 1
    assert comm is None or "rank " in str(caught.value)
    assert em.check_validity(build(comm, chain(comm)))


def plant(comm, fault, pattern, **everywhere):
    lists = chain(comm) | everywhere
    if rank_of(comm) == size_of(comm) - 1:
        lists |= fault(lists)
    assert_fails_together(comm, lambda: em.check_validity(build(comm, lists)), pattern)


LOCAL_FAULTS = [
    (lambda s: {"verts": [*s["verts"], 77, 77]}, "vertex id 77 is repeated"),
    (lambda s: with_edge(s, 900, [s["verts"][0], 999]), "nobody owns pin 999"),
    (lambda s: with_edge(s, s["ids"][-1], s["verts"]), r"edge id 1\d1 is repeated"),
    (lambda s: with_edge(s, 900, [998, 999]), "edge 900 has no local pin"),
    (lambda s: with_edge(s, 900, []), "edge 900 has no local pin"),
    (lambda s: {"pins": s["pins"][:-1]}, r"len\(pins\) is \d but sum\(degs\) is \d"),
    (lambda s: {"degs": [-1, *s["degs"][1:]]}, "the degree -1"),
    (lambda s: {"degs": s["degs"][1:]}, "degs has shape .* one entry per edge"),
    (lambda s: {"weights": [1.0]}, "weights has shape .* one entry per edge"),
    (lambda s: {"vertex_weights": [1, 1]}, "one entry per vertex: 3"),
    (lambda s: {"vertex_weights": np.ones((3, 1, 1))}, r"\(n,\) or \(n, columns\)"),
    (lambda s: {"vertex_weights": ["a", "b", "c"]}, "real numbers"),
    (lambda s: {"verts": np.array(s["verts"], float)}, "verts must hold integers"),
    (lambda s: {"verts": np.array([2**63], np.uint64)}, "does not fit"),
    (lambda s: {"pins": [[1], [2, 3]]}, "pins must be a rectangular array"),
    (lambda s: {"ids": None}, "edge_ids must be a flat list"),
    (lambda s: {"vertex_weights": [1, -2, 1]}, r"vertex \d*1 the weight -2"),
    (lambda s: {"vertex_weights": [1, 1, np.inf]}, r"vertex \d*2 the weight inf"),
    (lambda s: {"weights": [*s["weights"][1:], np.nan]}, r"edge 1\d1 the weight nan"),
    (lambda s: {"name": "vertices"}, "'vertices' is reserved"),
    (lambda s: {"ghosts": s["ghosts"] | {s["verts"][0]: 0}}, "ghost of the rank that owns it"),
    (lambda s: {"ghosts": [1, 2]}, "both ghost_verts and ghost_owners"),
    (lambda s: {"is_hypergraph": s["verts"]}, "True or False"),
]
CROSS_RANK_FAULTS = [
    (lambda s: {"verts": [*s["verts"], 1]}, "vertex 1 is owned twice, by rank 0 and rank"),
    (lambda s: {"ghosts": {}}, r"ghost \d*2 is given no owner"),
    (lambda s: {"ghosts": {v: r + 1 for v, r in s["ghosts"].items()}}, "given its own rank"),
    (lambda s: {"ghosts": dict.fromkeys(s["ghosts"], 9)}, "to rank 9, but the communicator"),
    (lambda s: {"ghosts": dict.fromkeys(s["ghosts"], -1)}, "to rank -1, but the communicator"),
    (without_first_edge, "cut edge 5 of type 0 is missing"),
    (lambda s: {"pins": [s["pins"][0], s["verts"][1], *s["pins"][2:]]}, "edge 5 .* different pins"),
    (lambda s: {"weights": [2, *s["weights"][1:]]}, "edge 5 .* different weights"),
    (lambda s: with_edge(s, 100, s["verts"]), "id 100 of edge type 0 is repeated"),
    (lambda s: {"is_hypergraph": False}, "disagree on is_hypergraph"),
    (lambda s: {"name": "faces"}, "disagree on the name of edge type 0"),
    (lambda s: {"vertex_weights": np.ones((3, 2))}, "disagree on vertex weights"),
]


@pytest.mark.parametrize(("fault", "pattern"), LOCAL_FAULTS)
def test_fault_that_one_rank_can_have(comm, fault, pattern):
    plant(comm, fault, pattern)


@pytest.mark.ranks(2, 3, 4)
@pytest.mark.parametrize(("fault", "pattern"), CROSS_RANK_FAULTS)
def test_fault_between_ranks(comm, fault, pattern):
    plant(comm, fault, pattern)


@pytest.mark.ranks(3, 4)
def test_wrong_owner(comm):
    def fault(s):
        return {"ghosts": {ghost: owner - 1 for ghost, owner in s["ghosts"].items()}}

    plant(comm, fault, f"the wrong owner, {comm.size - 3}, but rank {comm.size - 2} owns it")


def test_plain_edges_have_two_different_pins(comm):
    plant(comm, lambda s: with_edge(s, 900, s["verts"]), "900 has degree 3", is_hypergraph=False)
    plant(comm, lambda s: with_edge(s, 900, s["verts"][:1] * 2), "self-loop", is_hypergraph=False)


def test_a_call_out_of_order_can_be_put_right(comm):
    g, s, is_last = em.create_empty_graph(comm), chain(comm), rank_of(comm) == size_of(comm) - 1

    def edges():
        return g.construct_edges(s["ids"], s["degs"], s["pins"])

    def verts():
        g.construct_verts(True, s["verts"])

    assert_fails_together(comm, edges if is_last else verts, "construct_edges is out of order")
    verts()
    assert_fails_together(comm, verts if is_last else edges, "construct_verts is out of order")
    assert (edges(), edges()) == (0, 1)
    assert_fails_together(comm, lambda: em.check_validity(g), "out of order")
    g.construct_ghosts()
    assert_fails_together(comm, edges, "out of order after construct_ghosts")
    assert em.check_validity(g)


@pytest.mark.ranks(2, 3, 4)
def test_ranks_disagree_on_the_number_of_edge_types(comm):
    g = em.create_empty_graph(comm)
    g.construct_verts(True, [comm.rank])
    step = g.construct_ghosts if comm.rank else lambda: g.construct_edges([], [], [])
    assert_fails_together(comm, step, "disagree .* another edge type")


def test_use_after_destroy_graph(comm):
    g = build(comm, chain(comm))
    if rank_of(comm) == 0:
        em.destroy_graph(g)
    assert_fails_together(comm, lambda: em.check_validity(g), "after destroy_graph")
    with build(comm, chain(comm)) as g:
        assert g.n_owned == 3
    with pytest.raises(em.InputError, match="after destroy_graph"):
        _ = g.n_owned
    assert_fails_together(comm, lambda: g.construct_verts(True, []), "after destroy_graph")
