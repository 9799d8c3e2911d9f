"""Choosing one of a file's time steps."""

from engpar_mesh_adapters.files.support.source import BadFile


def step_index(step: int, count: int) -> int:
    """The step's place from 0. A negative one counts from the end. A file with none has step 0."""
    if not -max(count, 1) <= step < max(count, 1):
        held = f"its {count} time steps are numbered from 0 to {count - 1}"
        if count < 2:
            held = "it has only step 0" if count else "it has no time steps"
        raise BadFile(f"there is no step {step}; {held}")
    return step % max(count, 1)
