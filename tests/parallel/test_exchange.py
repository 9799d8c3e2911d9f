import numpy as np
import pytest

from engpar_mesh.parallel import exchange
from engpar_mesh.parallel.arrays import stable_order
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh_adapters.mesh.matching import match_rows
from support.mpi import allgather, rank_of, size_of
from support.simulation import Simulation

INT64 = np.iinfo(np.int64)


@pytest.mark.parametrize("message_bytes", [exchange.MAX_MESSAGE_BYTES, 20])
def test_rows_go_there_and_back(comm, monkeypatch, message_bytes):
    monkeypatch.setattr(exchange, "MAX_MESSAGE_BYTES", message_bytes)
    rank = rank_of(comm)
    rng = np.random.default_rng(rank)
    count = 0 if rank == 1 else 9 + 7 * rank
    ranks, rows = rng.integers(size_of(comm), size=count), rng.random((count, 2))
    plan = exchange.Exchange(Comm.of(comm), ranks)
    arrived = plan.forward(rows)
    sent = allgather(comm, (ranks, rows))
    np.testing.assert_array_equal(arrived, np.concatenate([r[to == rank] for to, r in sent]))
    np.testing.assert_array_equal(plan.reverse(2 * arrived), 2 * rows)


@pytest.mark.parametrize("message_bytes", [exchange.MAX_MESSAGE_BYTES, 20, 7])
def test_gathers_longer_than_a_message(comm, monkeypatch, message_bytes):
    monkeypatch.setattr(exchange, "MAX_MESSAGE_BYTES", message_bytes)
    rank, ranks = rank_of(comm), Comm.of(comm)
    rows = np.random.default_rng(rank).random((0 if rank == 1 else 5 + 3 * rank, 2))
    whole = np.concatenate(allgather(comm, rows))
    np.testing.assert_array_equal(exchange.allgather_rows(ranks, rows), whole)
    np.testing.assert_array_equal(exchange.gather_rows(ranks, rows), whole[: 0 if rank else None])


def test_a_ranks_own_rows_take_no_message(monkeypatch):
    rows, simulation, senders = np.arange(5), Simulation(2), []
    ends = type(simulation.comms[0].mpi)

    def send(end, *message, real=ends.Isend):
        senders.append(end.Get_rank())
        return real(end, *message)

    monkeypatch.setattr(ends, "Isend", send)
    arrived = simulation.run(lambda comm: exchange.gather_rows(comm, rows).tolist())
    assert arrived == [2 * rows.tolist(), []]
    assert senders == [1]


def test_plans_built_back_to_back_keep_their_own_counts(comm):
    ranks = Comm.of(comm)
    counts = np.random.default_rng(0).integers(3, size=(60, ranks.size, ranks.size))
    everyone = np.arange(ranks.size)
    plans = [exchange.Exchange(ranks, np.repeat(everyone, one[ranks.rank])) for one in counts]
    for plan, one in zip(plans, counts, strict=True):
        np.testing.assert_array_equal(plan.sources, np.repeat(everyone, one[:, ranks.rank]))


def test_directory(comm):
    ids = np.random.default_rng(rank_of(comm)).choice(60, 25, replace=False) * 2**56
    held = [set(some.tolist()) for some in allgather(comm, ids)]
    directory = Directory(Comm.of(comm), ids)
    holders = [[rank for rank, some in enumerate(held) if one in some] for one in ids.tolist()]
    assert directory.lowest_holders.tolist() == [min(ranks) for ranks in holders]
    assert directory.copy_counts.tolist() == [len(ranks) for ranks in holders]
    assert directory.find(np.array([5, ids[0]])).tolist() == [-1, holders[0][0]]


@pytest.mark.parametrize("stride", [1, 3, 2**32, 10**15 + 37])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("asked", [5, 3000])
def test_id_index(stride, shuffled, asked):
    rng = np.random.default_rng(0)
    ids = (rng.permutation(1000) if shuffled else np.arange(1000)) * stride - 17
    wanted = np.r_[rng.choice(ids, asked) + rng.integers(2, size=asked), INT64.min, INT64.max]
    position = {one: at for at, one in enumerate(ids.tolist())}
    assert IdIndex(ids).find(wanted).tolist() == [position.get(one, -1) for one in wanted.tolist()]


@pytest.mark.parametrize("scale", [1, 2**56])
def test_stable_order(scale):
    high, low = np.random.default_rng(0).integers(-100, 100, (2, 70_000))
    keys = high * scale + low
    np.testing.assert_array_equal(stable_order(keys), np.argsort(keys, kind="stable"))


def test_rows_too_wide_for_one_key_match_exactly():
    rows = np.random.default_rng(0).integers(3, size=(4000, 7), dtype=np.int32) * (2**30 - 1)
    order, starts, columns = match_rows(list(rows.T))
    expected, inverse = np.unique(rows, axis=0, return_inverse=True)
    np.testing.assert_array_equal(np.stack(columns, 1), expected)
    np.testing.assert_array_equal(np.cumsum(starts) - 1, inverse[order])
