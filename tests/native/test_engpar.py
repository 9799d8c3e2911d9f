"""EnGPar's C++ interface under mpiexec, against a naive model."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.optimize import linprog

from support.engpar import Edge, Model, Script
from support.native import PROGRAMS, compiled

#: Rank 1 starts with nothing, and rank 0 with most.
UNEVEN = [0, 0, 0, 2]


@pytest.fixture(scope="module")
def program(prefix, tmp_path_factory):
    return compiled(prefix, PROGRAMS / "engpar_script.cpp", tmp_path_factory.mktemp("engpar"))


@pytest.fixture
def script(program):
    return Script(program)


def each(model, values):
    """A rank's argument: the value of each vertex that it owns now."""
    return lambda rank: [[values[vertex] for vertex in model.owned(rank)]]


def migrate(script, model, seed):
    rng = np.random.default_rng(seed)
    plan = {v: int(rng.choice(script.ranks)) for v in model.owners if rng.random() < 0.6}
    sent = [[v for v in model.owned(rank) if v in plan] for rank in script.ranks]
    script.call("migrate", lambda rank: [sent[rank], *(plan[v] for v in sent[rank])])
    model.move(model.owners | plan)


def walk_change_and_move(script, model):
    """Returns the answers to getPartition, and what they must be."""
    script.call("construct", model.lists)
    script.expect(model)
    model.weights = {vertex: weight + 0.5 for vertex, weight in model.weights.items()}
    model.heights = {vertex: at / 4 for at, vertex in enumerate(model.owners)}
    model.types[1] = [edge._replace(weight=edge.id % 5) for edge in model.types[1]]
    script.call("weights", each(model, model.weights))
    script.call("coords", lambda r: [[x for v in model.owned(r) for x in (0, 0, model.heights[v])]])
    script.call("edge_weights", lambda r: [1, [e.weight for e in model.held(model.types[1], r)]])
    homes = []
    for seed in range(3):
        if seed == 2:
            script.call("reset")
            model.originals = {}
        migrate(script, model, seed)
        script.expect(model)
        expected = [
            {v: model.owners[v] for v, first in model.originals.items() if first == rank}
            for rank in script.ranks
        ]
        homes.append((script.ask("homes"), expected))
    script.call("remove", 0)
    model.types[0], last = [], dict.fromkeys(model.owners, script.ranks[-1])
    script.call("repartition", each(model, last))
    model.move(last)
    script.expect(model)
    return homes


@pytest.mark.parametrize(
    "size", [3, *(pytest.param(size, marks=pytest.mark.long) for size in (1, 4))]
)
def test_walking_changing_and_moving(program, size):
    """The second graph is constructed over the first."""
    script, ranks = Script(program, size), [min(rank, size - 1) for rank in UNEVEN]
    homes = [walk_change_and_move(script, Model.random(kind, ranks)) for kind in (True, False)]
    valid = script.ask("valid")
    assert script.run().stderr == ""
    assert valid == [[1, 0]] * size
    for found, expected in itertools.chain(*homes):
        assert [*map(dict, found)] == expected


def test_tags_colours_queue_and_messages(script):
    model = Model.random(True, UNEVEN, count=60)
    script.call("construct", model.lists)
    tags, of_vertices, of_edges = script.ask("tags"), script.ask("color", 1), script.ask("color", 0)
    # Rank 0 has 0-1-2-3-4 with 5 on 2. Its centre is 5, and its cut edges are at 0, 1 and 4.
    pairs = [[1, 8], [0, 8], [4, 9], [0, 1], [1, 2], [2, 3], [3, 4], [2, 5]]
    owners = dict.fromkeys(range(6), 0) | {8: 2, 9: 2}
    edges = [Edge(number, pins, 1) for number, pins in enumerate(pairs)]
    script.call("construct", Model(True, owners, dict.fromkeys(owners, 1), [edges]).lists)
    queue = script.ask("queue")
    pcu = script.ask("pcu", lambda rank: [[[2, 0, 2], [], [2]][rank]])
    errors = script.ask("messages")
    done = script.run()
    for rank in script.ranks:
        held, owned = model.held(model.types[0], rank), model.owned(rank)
        assert tags[rank] == [3 * v for v in model.ghosts(rank)] + [e.id / 2 for e in held]
        colors = dict(zip(owned, of_vertices[rank], strict=True))
        for edge in held:
            pins = set(edge.pins) & set(owned)
            assert len({colors[pin] for pin in pins}) == len(pins)
        for vertex in owned:
            seen = [c for e, c in zip(held, of_edges[rank], strict=True) if vertex in e.pins]
            assert len(set(seen)) == len(seen)
    assert min(of_vertices[0]) == min(of_edges[0]) == 1
    assert max(of_vertices[0]) < len(of_vertices[0]) / 3
    assert queue[:2] == [[1, 2, 0], []]
    assert [own[:7] for own in pcu] == [[3, 3 << 40, 2, -2, below, 1, 0] for below in (0, 1, 3)]
    assert [own[7:] for own in pcu] == [[0, 0], [], [2, 0, 2, 0, 22, 22]]
    assert errors == [[0, 1]] * 3
    assert (
        sorted(done.stdout.splitlines()) == ["ENGPAR shown 1"] * 3 + ["[WARNING] ENGPAR 100%"] * 3
    )
    assert done.stderr == "[ERROR] ENGPAR wrong\n" * 3


@pytest.mark.long
def test_arcs_reach_their_sources_gain_reverses_and_are_read(script):
    model = Model.random(False, UNEVEN)

    def on_both_owners(edges, rank):
        return [edge for edge in edges if rank in map(model.owners.get, edge.pins)]

    def on_the_targets_owner(edges, rank):
        return [edge for edge in edges if model.owners[edge.pins[1]] == rank]

    script.call("construct", lambda rank: model.lists(rank, on_the_targets_owner))
    first = script.ask("show")
    script.call("construct", lambda rank: model.lists(rank, on_both_owners))
    found = script.ask("show")
    script.call("undirected")
    both_ways = script.ask("show")
    pairs = np.random.default_rng(1).integers(9, size=(30, 2), dtype="<u4")
    pairs.tofile(script.program.with_name("arcs.ebin"))
    script.program.with_name("ranks").write_text("2\n0\n0\n" * 3)
    arcs = [Edge(number, pins, 1) for number, pins in enumerate(pairs.tolist())]
    for has_ranks, owners in enumerate(([0] * 3 + [1] * 3 + [2] * 3, [2, 0, 0] * 3)):
        script.call("read", has_ranks)
        script.expect(Model(False, dict(enumerate(owners)), dict.fromkeys(range(9), 1), [arcs]))
    script.run()
    for number, edges in enumerate(model.types):
        listed = Counter((*edge.pins, edge.weight) for edge in edges)
        assert arcs_of(first, number) == arcs_of(found, number) == listed
        ends = {tuple(edge.pins) for edge in edges}
        missing = [(*e.pins[::-1], e.weight) for e in edges if tuple(e.pins[::-1]) not in ends]
        assert arcs_of(both_ways, number) == listed + Counter(missing)


def arcs_of(shown, number):
    types = [own["types"][number] for own in shown]
    for own, edges in zip(shown, types, strict=True):
        owned = [vertex["id"] for vertex in own["vertices"][: own["counts"][0]]]
        assert all(source in owned for source, _ in edges["pins"])
    return Counter(
        (*pins, weight) for t in types for pins, weight in zip(t["pins"], t["weights"], strict=True)
    )


def shared_sets(groups, weight_of):
    """A hyperedge for each group of ranks, with a vertex on each of them, numbered 10 k + rank."""
    owners = {10 * k + rank: rank for k, group in enumerate(groups) for rank in group}
    edges = [Edge(k, [10 * k + rank for rank in group], 1) for k, group in enumerate(groups)]
    return Model(True, owners, {v: weight_of(*divmod(v, 10)) for v in owners}, [edges])


def least_imbalance(model, size):
    """By linear programming, where each edge's weight may be shared among its pins in any way."""
    vertices, edges = list(model.owners), model.types[0]
    loads = [[model.owners[v] == rank for v in vertices] + [-1] for rank in range(size)]
    sums = [[v in edge.pins for v in vertices] + [0] for edge in edges]
    totals = [sum(map(model.weights.get, edge.pins)) for edge in edges]
    return (
        linprog([0] * len(vertices) + [1], loads, [0] * size, sums, totals).fun * size / sum(totals)
    )


def check_transfers(model, shown, sent):
    """The plan must explain the new weights, ghosts' too, and follow the edges. The imbalance."""
    weights = dict(model.weights)
    for rank, rows in enumerate(sent):
        for source, target, amount in rows:
            assert model.owners[source] == rank != model.owners[target]
            assert any({source, target} <= set(edge.pins) for edge in model.types[0])
            assert amount > 0
            weights[source] -= amount
            weights[target] += amount
    for own in shown:
        assert all(v["weight"] == pytest.approx(weights[v["id"]]) for v in own["vertices"])
    assert min(weights.values()) > -1e-9
    loads = [sum(weights[v] for v in model.owned(rank)) for rank in range(len(shown))]
    return max(loads) / np.mean(loads)


def test_weight_is_passed_along_a_chain_in_whole_numbers(script):
    """Ranks 0 and 2 share no edge, so rank 1 must pass on weight of its own."""
    model = shared_sets([(0, 1), (1, 2)], lambda k, rank: [[1500, 100], [0, 900, 500]][k][rank])
    script.call("construct", model.lists)
    script.call("balance_weights", 1.02)
    shown, sent = script.ask("show"), script.ask("sent")
    script.call("construct", model.lists)
    script.call("send", lambda rank: [[[0, 0], 1, 10, 1, 2.5], [[1], 0, 4], [[]]][rank])
    shown_by_hand, by_hand = script.ask("show"), script.ask("sent")
    assert script.run().stdout == ""
    assert check_transfers(model, shown, sent) <= 1.02
    assert all(amount % 1 == 0 for rows in sent for *_, amount in rows)
    assert sum(amount for rows in sent for *_, amount in rows) <= 1000
    assert by_hand == [[[0, 1, 8.5]], [], []]
    check_transfers(model, shown_by_hand, by_hand)


@pytest.mark.long
def test_weight_crosses_empty_ranks_and_comes_close_where_it_cannot_balance(program):
    script, owners = Script(program, 4), dict(enumerate(range(4)))
    path = [Edge(k, [k, k + 1], 1) for k in range(3)]
    through = Model(True, owners, {0: 0.7, 1: 0, 2: 0, 3: 0}, [path])
    stuck = shared_sets([(0, 1), (1, 2), (2, 3)], lambda _, rank: 100 if rank else 10_000)
    answers = []
    for model in (through, stuck):
        script.call("construct", model.lists)
        script.call("balance_weights", 1.05)
        answers.append((model, script.ask("show"), script.ask("sent")))
    assert script.run().stdout.count("not met: the vertices' imbalance is 1.9") == 1
    assert check_transfers(*answers[0]) <= 1.05
    assert check_transfers(*answers[1]) <= 1.03 * least_imbalance(stuck, 4)


def grid(side, owner_of, weight_of=lambda _: 1):
    """A plain graph, with an arc each way between neighbours. `weight_of` takes the source."""
    vertices = range(side * side)
    pairs = [[v, v + 1] for v in vertices if (v + 1) % side] + [[v, v + side] for v in vertices]
    pairs = [ends for pair in pairs if pair[1] in vertices for ends in (pair, pair[::-1])]
    arcs = [Edge(number, pins, weight_of(pins[0])) for number, pins in enumerate(pairs)]
    return Model(False, {v: owner_of(v) for v in vertices}, dict.fromkeys(vertices, 1), [arcs])


@pytest.mark.long
def test_splitting_after_the_communicator_is_freed_and_balancing_arcs(script):
    model = grid(12, lambda _: 0, lambda v: 9 if v % 12 == 3 else 1)
    script.call("switch", lambda rank: [rank])
    script.call("construct", lambda rank: model.lists(0) if rank == 2 else None)
    script.call("split", lambda rank: [rank == 2])
    split, homes = script.ask("show"), script.ask("homes")
    script.call(
        "construct", grid(12, lambda v: v % 12 // 4, lambda v: 9 if v % 12 == 3 else 1).lists
    )
    script.call("balance", [0])
    balanced, imbalance = script.ask("show"), script.ask("imbalance", 0)
    script.run()
    assert homes[:2] == [[], []]
    model.originals = dict.fromkeys(model.owners, 2)
    model.move(dict(homes[2]))
    assert split == [model.shown(rank) for rank in script.ranks]
    assert max(own["counts"][0] for own in split) <= 1.05 * 48
    loads = [sum(own["types"][0]["weights"]) for own in balanced]
    assert imbalance[0] == pytest.approx(max(loads) / np.mean(loads))
    assert imbalance[0] <= 1.05


@pytest.mark.long
def test_cutting_vertices(script):
    model = grid(10, lambda _: 0)
    model.owners[100] = model.weights[100] = 0  # it has no arc
    model.weights = {vertex: vertex % 7 for vertex in model.owners}
    script.call("switch", lambda rank: [rank])
    script.call("construct", lambda rank: None if rank else model.lists(0))
    script.call("cut")
    shown = script.ask("show")
    script.run()
    arcs = [own["types"][0]["pins"] for own in shown]
    assert sorted(itertools.chain(*arcs)) == sorted(edge.pins for edge in model.types[0])
    assert max(map(len, arcs)) <= 1.05 * 120
    held = [{*itertools.chain(*own)} for own in arcs]
    assert sum(map(len, held)) <= 125
    held[0].add(100)
    for rank, own in enumerate(shown):
        n_owned, _, n_global = own["counts"]
        assert (n_owned, n_global) == (len(held[rank]), 101)
        assert all(v["weight"] == v["id"] % 7 for v in own["vertices"])
        assert all(v["found"] < n_owned for v in own["vertices"])
        copies = [
            (v, r) for v in sorted(held[rank]) for r in range(3) if r != rank and v in held[r]
        ]
        assert [(v["id"], v["owner"]) for v in own["vertices"][n_owned:]] == copies
        assert own["types"][6]["pins"] == [[v, v] for v, _ in copies]


@pytest.mark.long
def test_files_keep_the_lists_on_any_number_of_ranks(program):
    script, model = Script(program), Model.random(True, UNEVEN)
    small = {vertex: at for at, vertex in enumerate(sorted(model.owners))}
    model = Model(
        True,
        {small[v]: model.owners[v] for v in small},
        {small[v]: model.weights[v] for v in small},
        [sorted(e._replace(pins=[small[v] for v in e.pins]) for e in t) for t in model.types],
    )
    script.call("construct", model.lists)
    script.call("save")
    script.call("load", "set")
    script.expect(model)
    script.run()
    script = Script(program, 4)
    script.call("load", "set")
    script.expect(model)
    script.run()


@pytest.mark.long
def test_an_edge_with_no_pins_keeps_its_place_and_a_faulty_graph_can_be_walked(script):
    model = shared_sets([(0, 1, 2)], lambda *_: 1)
    script.call(
        "construct", lambda r: model.lists(r, lambda edges, _: [Edge(7 + r, [], 1), *edges])
    )
    shown, valid, colors = script.ask("show"), script.ask("valid"), script.ask("color", 0)
    script.call("construct", lambda _: model.lists(0))
    invalid, queue = script.ask("valid"), script.ask("queue")
    done = script.run()
    assert [own["types"][0]["pins"] for own in shown] == [[[], [0, 1, 2]]] * 3
    assert (valid, colors) == ([[1, 0]] * 3, [[1, 1]] * 3)
    assert (invalid, queue) == ([[0, 1]] * 3, [[0]] * 3)
    assert "the graph can only be walked" in done.stderr
    assert "is owned twice" in done.stderr


@pytest.mark.long
@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        ([("coords", [0, 0, 0]), ("coord", 1)], "owns, not a ghost"),
        ([("weights", [-1])], "weights must be finite and not negative"),
        ([("edge_weights", 0, [1, 1])], "one entry per edge"),
        ([("remove", 1)], "there is no edge type 1"),
        ([("repartition", [2])], "only ranks 0 to 1"),
        ([("send", lambda rank: [[rank], 1 - rank, 6])], "sends more than it weighs"),
        ([("balance_weights", 0.05)], "the tolerance must be at least 1"),
        ([("load", "nothing")], "nothing"),
    ],
)
def test_a_fault_ends_the_job_with_its_cause(program, calls, cause):
    script = Script(program, 2)
    script.call("construct", shared_sets([(0, 1)], lambda *_: 5).lists)
    for call in calls:
        script.call(*call)
    done = script.launch()
    assert done.returncode
    assert "engpar-mesh: error: " in done.stderr
    assert cause in done.stderr
