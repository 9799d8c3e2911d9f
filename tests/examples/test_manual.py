"""The Python blocks of a page, run in order as one program on two ranks."""

import re

import pytest

from support.mpi import run_python
from support.paths import ROOT


@pytest.mark.parametrize(
    "page",
    ["README.md"]
    + [
        f"docs/{name}.md"
        for name in (
            "concepts",
            "meshes",
            "partitioning",
            "ordering",
            "data",
            "distributed",
            "porting",
        )
    ],
)
def test_page_runs(page):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert blocks
    run = run_python(2, "-m", "mpi4py", "-c", "\n".join(blocks), cwd=ROOT)
    assert run.returncode == 0, run.stderr


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
