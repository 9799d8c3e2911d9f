"""One rank's share of a finished graph."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from engpar_mesh.graph.edges import EdgeKey, EdgeSet, EdgeTypes
from engpar_mesh.graph.layout import Layout
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.parallel.arguments import as_weights, common_rows
from engpar_mesh.parallel.arrays import Array, frozen
from engpar_mesh.parallel.errors import InputError


@dataclass(frozen=True)
class Share:
    """Everything that a finished `Graph` holds."""

    is_hypergraph: bool
    layout: Layout
    edges: EdgeTypes
    weights: Array
    coords: Array | None
    groups: Array | None
    layers: int

    @staticmethod
    def assemble(
        is_hypergraph: bool,
        layout: Layout,
        tables: list[EdgeTable],
        columns: dict[str, Array],
        layers: int = 1,
    ) -> Share:
        """Collective. `columns` has the owned vertices' weights, and maybe coords and groups."""
        return Share(
            is_hypergraph,
            layout,
            EdgeTypes([EdgeSet(layout, table) for table in tables]),
            frozen(columns["weights"]),
            frozen(layout.halo.extend(columns["coords"])) if "coords" in columns else None,
            frozen(columns["groups"]) if "groups" in columns else None,
            layers,
        )

    @property
    def columns(self) -> dict[str, Array]:
        """The owned vertices' data, as `assemble` takes it."""
        columns = {"weights": self.weights, "coords": self.coords, "groups": self.groups}
        return {
            name: rows[: self.layout.n_owned] for name, rows in columns.items() if rows is not None
        }

    @property
    def tables(self) -> list[EdgeTable]:
        """The edges, as `assemble` takes them."""
        return [edges._table for edges in self.edges.values()]

    def with_weights(self, weights: Mapping[EdgeKey, object]) -> Share:
        """The same structure with the weights named replaced. Collective."""
        comm, ours, sets = self.layout.comm, self.weights, dict(self.edges)
        with comm.together() as agreed:
            if not isinstance(weights, Mapping):
                raise InputError('weights must be a mapping, such as {"vertices": w, "cells": w2}')
            keys = [key if key == "vertices" else self.edges.key(key) for key in weights]
            agreed["which weights change"] = sorted(map(str, keys))
            for key, values in zip(keys, weights.values(), strict=True):
                name = f"weights[{key!r}]"
                if key == "vertices":
                    ours = as_weights(values, name, self.layout.owned_ids, "vertex", columns=True)
                else:
                    checked = as_weights(values, name, sets[key].ids, "edge")
                    sets[key] = sets[key]._with_weights(checked)
        ours = frozen(common_rows(comm, ours, "vertex weights"))
        return replace(self, weights=ours, edges=EdgeTypes(list(sets.values())))
