"""`exchange_plan` and `Ragged`, against Python lists."""

import numpy as np
import pytest

import engpar_mesh as em
from support.mpi import allgather, rank_of, size_of


def ragged(lists):
    return em.Ragged([value for row in lists for value in row], np.cumsum([0, *map(len, lists)]))


def lists_of(rows):
    return [row.tolist() for row in rows]


@pytest.mark.parametrize("seed", range(4))
def test_rows_arrive_in_order_and_are_answered(comm, seed):
    rank, size = rank_of(comm), size_of(comm)
    rng = np.random.default_rng([seed, rank])
    count = 0 if rank == seed else rng.integers(1, 30)
    ranks = rng.integers(-1, size, count).tolist()
    table = rng.random((count, 2)).tolist()
    lists = [rng.random((rng.integers(3), 2)).tolist() for _ in range(count)]
    expected = [
        (source, row, some)
        for source, theirs in enumerate(allgather(comm, (ranks, table, lists)))
        for target, row, some in zip(*theirs, strict=True)
        if target == rank
    ]
    plan = em.exchange_plan(ranks, comm)
    rows, some = plan.forward(table), plan.forward(ragged(lists))
    assert list(zip(plan.sources, rows.tolist(), lists_of(some), strict=True)) == expected
    is_sent = [target >= 0 for target in ranks]
    assert plan.reverse(rows).tolist() == [
        row if sent else [0, 0] for row, sent in zip(table, is_sent, strict=True)
    ]
    assert lists_of(plan.reverse(some)) == [
        row * sent for row, sent in zip(lists, is_sent, strict=True)
    ]


def test_records_travel(comm):
    records = np.array([(rank_of(comm), "dust")], [("rank", "i4"), ("name", "U4")])
    arrived = em.exchange_plan([0], comm).forward(records)
    assert arrived.tolist() == [(rank, "dust") for rank in range(size_of(comm))] * (
        rank_of(comm) == 0
    )


def test_one_ranks_bad_argument_raises_on_all(comm):
    is_last = rank_of(comm) == size_of(comm) - 1
    for ranks, cause in [([size_of(comm)], "only ranks"), ([-2], "rank -2"), ([0.5], "integers")]:
        with pytest.raises(em.InputError, match=cause):
            em.exchange_plan(ranks if is_last else [0], comm)
    plan, other = em.exchange_plan([0], comm), em.exchange_plan([0], comm)
    faults = [([1, 2], "one entry per rank"), (ragged([]), "has 0 rows"), ([None], "objects")]
    if size_of(comm) > 1:
        faults += [([[1, 2]], "disagree on rows"), (ragged([[1]]), "has a Ragged")]
        with pytest.raises(em.InputError, match="which plan"):
            (other if is_last else plan).forward([1])
    for rows, cause in faults:
        with pytest.raises(em.InputError, match=cause):
            plan.forward(rows if is_last else [1])


def test_a_ragged_is_indexed_like_a_list_of_rows():
    rows = em.Ragged.grouped([5, 6, 7, 8], [2, 0, 2, 3], 5)
    assert lists_of(rows) == [[6], [], [5, 7], [8], []]
    assert (rows.counts.tolist(), rows.rows.tolist()) == ([1, 0, 2, 1, 0], [0, 2, 2, 3])
    assert lists_of(rows[[3, 2, 2]]) == [[8], [5, 7], [5, 7]]
    assert lists_of(rows[rows.counts == 1]) == lists_of(rows[::3]) == [[6], [8]]
    rows[-2][:] = 9
    assert rows.values.tolist() == [6, 5, 7, 9]
    with pytest.raises(IndexError):
        rows[5]


@pytest.mark.parametrize("offsets", [[], [1, 3], [0, 2], [0, 2, 1, 3], [0.0, 3.0], [[0, 3]]])
def test_bad_offsets_are_refused(offsets):
    with pytest.raises(em.InputError, match="offsets must"):
        em.Ragged([1, 2, 3], offsets)


@pytest.mark.parametrize("row", [-1, 2])
def test_a_value_in_no_row_is_refused(row):
    with pytest.raises(em.InputError, match=f"from 0 to 1, but has {row}"):
        em.Ragged.grouped([1.0], [row], 2)
