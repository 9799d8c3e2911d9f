import time

import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh.parallel.comm import Comm


@pytest.fixture
def ranks(comm):
    return Comm.of(comm)


def test_any_exception_reaches_every_rank(ranks):
    with pytest.raises(ZeroDivisionError), ranks.together():
        _ = 1 / (ranks.size - 1 - ranks.rank)
    assert ranks.total(1) == ranks.size


def test_comm_must_be_a_communicator():
    with pytest.raises(em.InputError, match="mpi4py communicator"):
        em.create_empty_graph("world")


def test_offsets(ranks):
    counts = [2**40, 0, 5, 7][: ranks.size]
    own, below = counts[ranks.rank], sum(counts[: ranks.rank])
    assert ranks.span(own) == (below, sum(counts))
    assert ranks.starts(own).tolist() == np.cumsum([0, *counts]).tolist()
    assert ranks.sum_below([own, 0.5]).tolist() == [below, ranks.rank / 2]


def test_union_names_the_lowest_holder_of_each_item(ranks):
    held = [["b", "a"], [], ["a", "c"], ["d", "c"]][: ranks.size]
    expected = [("b", 0), ("a", 0), ("c", 2), ("d", 3)][: max(ranks.size, 2)]
    assert list(ranks.union(held[ranks.rank]).items()) == expected
    assert ranks.union([]) == {}


def test_broadcasts_of_any_length(ranks):
    root = ranks.size - 1
    for length in [0, *range(225, 260), 100_000]:
        assert ranks.bcast(b"x" * length if ranks.rank == root else None, root) == b"x" * length


def test_groups_talk_among_themselves(ranks):
    members = list(range(ranks.rank % 2, ranks.size, 2))
    with ranks.split(ranks.rank % 2) as group:
        assert group.allgather(ranks.rank) == members
        with group.split(group.rank) as alone:
            assert alone.size == 1
    with ranks.split(0, key=-ranks.rank) as backwards:
        assert backwards.rank == ranks.size - 1 - ranks.rank
    assert ranks.total(1) == ranks.size


@pytest.mark.ranks(3)
def test_a_failure_in_one_group_reaches_all_and_the_group_is_freed(ranks):
    def work(group):
        with group.together():
            if ranks.rank == 2:
                raise em.InputError("bad")

    with pytest.raises(em.InputError, match=r"^rank 2: bad$"), ranks.split(ranks.rank % 2) as group:
        work(group)
    with pytest.raises(em.InputError, match="freed"):
        _ = group.mpi


@pytest.mark.ranks(2)
def test_a_waiting_rank_sleeps(ranks, monkeypatch):
    sleep, naps = time.sleep, []
    monkeypatch.setattr(time, "sleep", lambda seconds: (naps.append(seconds), sleep(seconds)))
    ranks.total(0)
    if ranks.rank == 0:
        sleep(0.3)
    ranks.total(0)
    assert ranks.rank == 0 or 0 < max(naps) <= 0.001
