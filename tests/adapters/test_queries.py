import numpy as np
import pytest

import engpar_mesh as em
from support import naive
from support.meshes import random_graph
from support.mpi import allgather, rank_of, size_of


class Answers:
    """Lists edges whole on every rank that has a pin, whole on one rank, or pin by pin."""

    def __init__(self, comm, seed, style):
        self.owners, self.edge_types = random_graph(seed, size_of(comm))
        self.rank, self.size, self.style = rank_of(comm), size_of(comm), style

    def vertex_ids(self):
        return sorted(vertex for vertex, owner in self.owners.items() if owner == self.rank)

    def vertex_weights(self):
        return [[1, vertex % 7] for vertex in self.vertex_ids()]

    def _listed(self, name):
        for edge, (pins, weight) in self.edge_types[int(name)].items():
            ours = [pin for pin in pins if self.owners[pin] == self.rank]
            if self.style == "pins":
                yield from ((edge, [pin], weight) for pin in ours)
            elif ours if self.style == "copies" else edge % self.size == self.rank:
                yield edge, pins, weight

    def edge_lists(self):
        listed = {name: list(self._listed(name)) for name in "01"}
        return {
            name: (
                [edge for edge, _, _ in rows],
                [len(pins) for _, pins, _ in rows],
                [pin for _, pins, _ in rows for pin in pins],
            )
            for name, rows in listed.items()
        }

    def edge_weights(self, name):
        return [weight for _, _, weight in self._listed(name)]


@pytest.mark.parametrize("style", ["copies", "anywhere", "pins"])
@pytest.mark.parametrize("seed", range(4))
def test_from_queries(comm, seed, style):
    source = Answers(comm, seed, style)
    g = em.from_queries(source, comm=comm)
    expected = source.edge_types
    if style == "pins":
        expected = [{e: (sorted(set(p)), w) for e, (p, w) in some.items()} for some in expected]
    naive.assert_graph(g, comm, source.owners, expected)
    assert g.vertex_weights.tolist() == source.vertex_weights()


def test_a_failing_query_raises_on_every_rank(comm):
    source = Answers(comm, 0, "copies")
    if rank_of(comm) == size_of(comm) - 1:
        source.vertex_weights = lambda: {}["mass"]
    with pytest.raises(KeyError, match="mass"):
        em.from_queries(source, comm=comm)
    with pytest.raises(em.InputError, match=r"vertex_ids\(\) and edge_lists\(\)"):
        em.from_queries(object(), comm=comm)
    source = Answers(comm, 0, "copies")
    source.is_hypergraph = lambda: False
    with pytest.raises(em.InvalidGraphError, match="exactly two pins"):
        em.from_queries(source, comm=comm)
    source = Answers(comm, 0, "copies")
    source.edge_lists, source.edge_weights = lambda: {"a": ([1], [1], [12345])}, lambda name: None
    with pytest.raises(em.InvalidGraphError, match="nobody owns pin 12345"):
        em.from_queries(source, comm=comm)


@pytest.mark.parametrize("parts_per_rank", [1, 3])
def test_import_and_export_lists(comm, parts_per_rank):
    source = Answers(comm, 1, "copies")
    g, rank, nparts = em.from_queries(source, comm=comm), source.rank, source.size * parts_per_rank
    lists = em.to_zoltan(g, g.owned_ids % nparts, nparts)
    moves = {
        (vertex, owner, vertex % nparts // parts_per_rank, vertex % nparts)
        for vertex, owner in source.owners.items()
        if not owner == vertex % nparts == vertex % nparts // parts_per_rank
    }
    exports = zip(lists.export_global_ids, lists.export_procs, lists.export_to_part, strict=True)
    imports = zip(lists.import_global_ids, lists.import_procs, lists.import_to_part, strict=True)
    assert set(exports) == {(v, to, part) for v, owner, to, part in moves if owner == rank}
    assert set(imports) == {(v, owner, part) for v, owner, to, part in moves if to == rank}
    assert lists.changes == bool(moves)
    assert g.owned_ids[lists.export_local_ids].tolist() == lists.export_global_ids.tolist()
    owned, senders = allgather(comm, g.owned_ids), lists.import_procs
    found = [owned[r][row] for r, row in zip(senders, lists.import_local_ids, strict=True)]
    assert found == lists.import_global_ids.tolist()
    assert not em.to_zoltan(g, np.full(g.n_owned, rank)).changes


#: By ranks and parts, the ranks of each part, as `Zoltan_LB_Build_PartDist` deals them.
ZOLTAN_RANKS = {
    1: ["0 0 0"],
    2: ["01", "0 1 1", "0 0 1 1 1"],
    3: ["012", "01 2", "0 1 2 2", "0 1 1 2 2"],
    4: ["01 23", "0 12 3", "0 1 2 2 3 3"],
}


def test_parts_live_where_zoltan_puts_them(comm):
    source = Answers(comm, 1, "copies")
    g = em.from_queries(source, comm=comm)
    for spans in map(str.split, ZOLTAN_RANKS[source.size]):
        parts = np.arange(g.n_owned) % len(spans)
        lists = em.to_zoltan(g, parts, len(spans), old_parts=np.full(g.n_owned, -1))
        assert lists.export_to_part.tolist() == parts.tolist()
        for part, rank in zip(parts, lists.export_procs, strict=True):
            assert (
                rank == source.rank if str(source.rank) in spans[part] else str(rank) in spans[part]
            )


def test_parts_live_where_the_caller_says(comm):
    source = Answers(comm, 1, "copies")
    g, part_ranks = em.from_queries(source, comm=comm), np.array([2, 0, 0, 1, 2]) % source.size
    lists = em.to_zoltan(g, g.owned_ids % 5, part_ranks=part_ranks)
    assert lists.export_procs.tolist() == part_ranks[lists.export_global_ids % 5].tolist()
    after = set(g.owned_ids) - set(lists.export_global_ids) | set(lists.import_global_ids)
    assert after == {vertex for vertex in source.owners if part_ranks[vertex % 5] == source.rank}
    with pytest.raises(em.InputError, match="part_ranks gives part 1 to rank 9"):
        em.to_zoltan(g, g.owned_ids % 2, part_ranks=[0, 9])
    with pytest.raises(em.InputError, match="one entry per part: 3"):
        em.to_zoltan(g, g.owned_ids % 2, 3, part_ranks=[0, 0])
