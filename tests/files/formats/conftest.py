import pytest

from engpar_mesh_adapters.files import read
from support.slices import assert_same_mesh, outcome, simulated_slices

_SLICED = ("cgns", "exodus", "gmsh", "xdmf")
_MOST_BYTES = 1 << 18


@pytest.fixture(autouse=True)
def also_in_slices(request, monkeypatch):
    """Whatever a test of these formats reads, sound or not, three ranks must read alike."""
    if not any(name in request.node.nodeid.split("::")[0] for name in _SLICED):
        return
    load_mesh = read.load_mesh

    def load_both_ways(path, *, side_sets=True, **options):
        whole = outcome(load_mesh, path, side_sets=side_sets, **options)
        is_sliced = outcome(read._is_sliced, path, options.get("file_format")) is True
        if is_sliced and side_sets and read.as_path(path).stat().st_size < _MOST_BYTES:
            with monkeypatch.context() as patch:
                patch.setattr(read, "load_mesh", load_mesh)
                assert_same_mesh(simulated_slices(path, 3, **options), whole)
        if isinstance(whole, Exception):
            raise whole
        return whole

    monkeypatch.setattr(read, "load_mesh", load_both_ways)
