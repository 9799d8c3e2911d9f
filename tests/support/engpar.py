"""A naive serial model of an EnGPar graph, and scripts for programs/engpar_script.cpp."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from support.native import run


class Edge(NamedTuple):
    id: int
    pins: list
    weight: float


@dataclass
class Model:
    is_hypergraph: bool
    #: By vertex id, in the order in which ranks hold them.
    owners: dict
    weights: dict
    types: list
    originals: dict = field(default_factory=dict)
    heights: dict = field(default_factory=dict)

    @staticmethod
    def random(is_hypergraph, ranks, seed=0, count=24):
        """Scattered ids, and two edge types with repeats and loops. The ranks are drawn from."""
        rng = np.random.default_rng(seed)
        ids = (rng.permutation(500)[:count] * 2**33 - 7).tolist()
        types = [
            [
                Edge(
                    int(number),
                    rng.choice(ids, rng.integers(1, 5) if is_hypergraph else 2).tolist(),
                    int(rng.integers(1, 9)),
                )
                for number in rng.permutation(900)[:n_edges]
            ]
            for n_edges in (2 * count, count // 2)
        ]
        owners = {vertex: int(rng.choice(ranks)) for vertex in ids}
        return Model(is_hypergraph, owners, {v: int(rng.integers(1, 4)) for v in ids}, types)

    def owned(self, rank):
        return [vertex for vertex, owner in self.owners.items() if owner == rank]

    def held(self, edges, rank):
        owned = self.owned(rank)
        if self.is_hypergraph:
            return [edge for edge in edges if set(edge.pins) & set(owned)]
        return [edge for vertex in owned for edge in edges if edge.pins[0] == vertex]

    def ghosts(self, rank):
        pins = [pin for edges in self.types for edge in self.held(edges, rank) for pin in edge.pins]
        return [pin for pin in dict.fromkeys(pins) if self.owners[pin] != rank]

    def move(self, owners):
        """Vertices and hyperedges arrive in the order of their ids."""
        self.originals = self.originals or self.owners
        self.owners = dict(sorted(owners.items()))
        if self.is_hypergraph:
            self.types = [sorted(edges) for edges in self.types]

    def lists(self, rank, listed=None):
        """The words that construct it. `listed` picks the edges that a rank lists."""
        owned, ghosts = self.owned(rank), self.ghosts(rank)
        words = [self.is_hypergraph, owned, [self.weights[v] for v in owned], len(self.types)]
        for edges in self.types:
            edges = (listed or self.held)(edges, rank)
            words += [[e.id for e in edges], [len(e.pins) for e in edges]]
            words += [[pin for e in edges for pin in e.pins], [e.weight for e in edges]]
        return [*words, ghosts, [self.owners[ghost] for ghost in ghosts]]

    def shown(self, rank):
        """What the program's `show` must find."""
        owned, ghosts = self.owned(rank), self.ghosts(rank)
        vertices = [
            {
                "id": vertex,
                "weight": self.weights[vertex],
                "owner": self.owners[vertex],
                "found": at,
            }
            for at, vertex in enumerate(owned + ghosts)
        ]
        for vertex in vertices[: len(owned)]:
            vertex["original"] = (self.originals or self.owners)[vertex["id"]]
            if self.heights:
                vertex["z"] = self.heights[vertex["id"]]
        return {
            "vertices": vertices,
            "types": [self._shown_type(edges, rank) for edges in self.types],
            "counts": [len(owned), len(ghosts), len(self.owners)],
        }

    def _shown_type(self, edges, rank):
        owned, held = self.owned(rank), self.held(edges, rank)
        order, skipped = owned + self.ghosts(rank), 0 if self.is_hypergraph else 1
        of = {
            v: [e for e in held for pin in e.pins[: skipped or None] if pin == v] for v in order
        } | {ghost: [] for ghost in self.ghosts(rank)}
        ranks = [sorted({self.owners[pin] for pin in e.pins}) for e in held]
        vev = [[pin for e in of[v] for pin in e.pins[skipped:]] for v in owned]
        eve = [[other.id for pin in e.pins for other in of[pin]] for e in held]
        return {
            "ids": [e.id for e in held],
            "weights": [e.weight for e in held],
            "pins": [e.pins for e in held],
            "ranks": ranks,
            "is cut": [len(some) > 1 for some in ranks],
            "on rank 0": [0 in some for some in ranks],
            "edges": [[e.id for e in of[v]] for v in owned],
            "adjacent": vev,
            "via": [[e.id for e in of[v] for _ in e.pins[skipped:]] for v in owned],
            "vev": vev,
            "eve": eve,
            "distinct vev": [
                [other for other in order if other in row and other != v]
                for v, row in zip(owned, vev, strict=True)
            ],
            "distinct eve": [
                [other.id for other in held if other.id in row and other is not e]
                for e, row in zip(held, eve, strict=True)
            ],
            "load": sum(e.weight for e in held),
            "counts": [
                len(held),
                sum(len(e.pins) for e in held),
                len(edges),
                sum(len(e.pins) for e in edges),
            ],
        }


class Script:
    """Calls for each rank. After `run`, each answer is a list with an entry for each rank."""

    def __init__(self, program, size=3):
        self.program, self.ranks = program, range(size)
        self._words, self._answers, self._expected = [[] for _ in self.ranks], [], []

    def call(self, name, *arguments):
        """One argument may be a function from the rank to the arguments, or to None for no call."""
        for rank, words in enumerate(self._words):
            own = arguments[0](rank) if arguments and callable(arguments[0]) else arguments
            if own is None:
                continue
            words.append(name)
            for word in own:
                words += [len(word), *word] if isinstance(word, list) else [word]

    def ask(self, name, *arguments):
        self.call(name, *arguments)
        self._answers.append([])
        return self._answers[-1]

    def expect(self, model):
        self._expected.append((self.ask("show"), [model.shown(rank) for rank in self.ranks]))

    def launch(self):
        for rank, words in enumerate(self._words):
            text = " ".join(str(int(word) if isinstance(word, bool) else word) for word in words)
            self.program.with_name(f"script.{rank}").write_text(text)
        return run(len(self.ranks), self.program)

    def found(self, rank):
        lines = self.program.with_name(f"found.{rank}").read_text().splitlines()
        return [*map(json.loads, lines)]

    def run(self):
        done = self.launch()
        assert done.returncode == 0, done.stdout + done.stderr
        for rank in self.ranks:
            for answer, own in zip(self._answers, self.found(rank), strict=True):
                answer.append(own)
        for step, (found, expected) in enumerate(self._expected):
            assert found == expected, f"expectation {step}"
        return done
