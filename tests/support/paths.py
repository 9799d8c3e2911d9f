import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MESHES = ROOT / "meshes"
SHARED = Path(os.environ.get("ENGPAR_MESH_DATA") or ROOT.parent / "shared").resolve()
