"""What a distributed mesh keeps through every migration."""

from dataclasses import dataclass

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm


@dataclass(frozen=True)
class Settings:
    """The same on every rank."""

    comm: Comm
    primary: str
    layers: int
    #: The graph's edge types; and those that make ghosts, which it need not have.
    edge_types: list[str]
    connectors: list[str]
    #: What the cells' "types" stand for, and their highest dimension.
    type_names: list[str]
    dimension: int
    #: The periodic pairs of faces, and the cell of each of those faces, by their ids.
    face_pairs: Array
    cell_pairs: Array
    #: An id above all the cells'.
    spare_id: int
