"""The simulated ranks must themselves be right, or their counts mean nothing."""

import numpy as np
import pytest

from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.exchange import Exchange, allgather_rows
from support.simulation import Counts, Simulation


def test_calls_bytes_and_memory_are_charged_to_the_right_rank():
    def work(comm):
        held = np.ones(10**6 if comm.rank == 2 else 1)
        total = comm.allreduce(np.full(5, held[0]))
        return total[0], len(Exchange(comm, np.ones(10, np.int32)).forward(np.ones(10)))

    simulation = Simulation(3)
    assert simulation.run(work, trace_memory=True) == [(3, 0), (3, 30), (3, 0)]
    first, second, third = simulation.counts
    assert second == Counts(2, 40, 40, 4, 2 * (8 + 80), second.peak_memory)
    assert first.messages == third.messages == 0
    assert max(first.peak_memory, second.peak_memory) < 10**5
    assert 8e6 < third.peak_memory < 8.1e6


def test_a_deadlock_is_reported():
    with pytest.raises(RuntimeError, match=r"ranks \[1, 2\] wait"):
        Simulation(3).run(lambda comm: comm.rank and comm.total(1))


def test_groups_of_simulated_ranks():
    def work(comm):
        with comm.split(comm.rank % 3, key=-comm.rank) as group:
            return allgather_rows(group, np.array([comm.rank])).tolist(), group.span(2)

    assert Simulation(7).run(work)[3] == ([6, 3, 0], (2, 6))


@pytest.mark.parametrize("numbering", ["in blocks", "in turn", "all on one rank"])
def test_a_directory_on_many_ranks_is_even_from_a_few_ids_a_rank(numbering):
    size, share = 40, 2000
    ids = np.arange(size * share) ** 3

    def work(comm):
        own = {
            "in blocks": ids.reshape(size, -1)[comm.rank],
            "in turn": ids[comm.rank :: size],
            "all on one rank": ids[: None if comm.rank == 7 else 0],
        }
        return Directory(comm, own[numbering]).keys

    simulation = Simulation(size)
    keys = simulation.run(work)
    np.testing.assert_array_equal(np.concatenate(keys), ids)
    assert max(map(len, keys)) < 1.25 * share
    assert max(counts.largest_collective for counts in simulation.counts) <= 2 * 8 * size
