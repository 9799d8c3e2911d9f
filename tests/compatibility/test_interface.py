"""A program written against a release keeps working, or the changelog says what to do."""

import json
import shlex
from pathlib import Path

import pytest

from compatibility.interface import breaks, describe, parameters, upgrade_steps
from engpar_mesh_adapters.cli.parser import make_parser
from support.paths import ROOT

RECORDS = sorted(Path(__file__).parent.glob("releases/*/interface.json"))
FLAG = {"values": None, "required": False, "default": "'a'", "choices": ["a", "b"]}


def test_a_released_name_argument_or_flag_changes_only_with_an_upgrade_step():
    current, changelog = describe(), (ROOT / "docs" / "changelog.md").read_text()
    assert RECORDS
    for record in RECORDS:
        steps = upgrade_steps(changelog, record.parent.name)
        assert breaks(json.loads(record.read_text()), current, steps) == []


@pytest.mark.parametrize(
    ("row", "release", "is_break"),
    [
        ("| `f` has `seed=1` | Pass `seed=0` |", "old", False),
        ("| `f` has `seed=1` | Pass `seed=0` |", "older", False),
        ("| `f` has `seed=1` | Pass `seed=0` |", "new", True),
        ("| `f` has `seed=1` | |", "old", True),
        ("| `f` has `k=3` | Pass `k=2` |", "old", True),
        ("| `g` has `seed=1` | Pass `seed=0` |", "old", True),
    ],
)
def test_a_step_must_name_the_call_and_argument_and_follow_the_release(row, release, is_break):
    steps = upgrade_steps(f"## From new\n\n## From old\n\n{row}\n", release)
    released = {"f": {"parameters": parameters(lambda k=2, *, seed=0: 0)}}
    current = {"f": {"parameters": parameters(lambda k=2, *, seed=1: 0)}}
    assert bool(breaks(released, current, steps)) == is_break


@pytest.mark.parametrize(
    "line",
    [
        "inspect f --parts p --format su2 --zone 2 --primary cells --edge-type a,b --edge-type c",
        "partition f -k 8 --cell-weights quad=2,triangle=1.5 --point-weights w --seed 3 --columns",
        "partition f --nparts 2 --priorities vertices=1.03,0=1.1 --targets 1,2.5 --method rcb",
        "balance f -k 3 --cell-weights w --groups g --migration-cost 0.5 --plot p --cutaway 'y<1'",
        "split f -k 4 --layers 2 -o f.pvtu --json",
    ],
)
def test_released_spellings_of_values_still_parse(line):
    assert make_parser().parse_args(shlex.split(line)).file == "f"


@pytest.mark.parametrize(
    ("changed", "is_break"),
    [
        (lambda g, k=2, *, effort=None, seed=0: 0, False),
        (lambda g, k=2, effort=None, *, seed=0: 0, True),
        (lambda g, k=2, *, seed=0, effort: 0, True),
        (lambda g, k=2: 0, True),
        (lambda g, *, k=2, seed=0: 0, True),
        (lambda g, n=2, *, seed=0: 0, True),
        (lambda g, k=2, *, seed=1: 0, True),
    ],
)
def test_only_an_optional_keyword_needs_no_step(changed, is_break):
    released = {"f": {"parameters": parameters(lambda g, k=2, *, seed=0: 0)}}
    assert bool(breaks(released, {"f": {"parameters": parameters(changed)}})) == is_break


@pytest.mark.parametrize(
    ("flags", "is_break"),
    [
        ({"run -a": FLAG, "run -b": FLAG}, False),
        ({"run -a": FLAG | {"choices": ["a", "b", "c"]}}, False),
        ({"run -a": FLAG, "new -b": FLAG | {"required": True}}, False),
        ({"run -a": FLAG, "run -b": FLAG | {"required": True}}, True),
        ({"run -b": FLAG}, True),
        ({"run -a": FLAG | {"choices": ["a"]}}, True),
        ({"run -a": FLAG | {"default": "'b'"}}, True),
        ({"run -a": FLAG | {"required": True}}, True),
    ],
)
def test_only_optional_flags_and_choices_need_no_step(flags, is_break):
    assert bool(breaks({"run": {}, "run -a": FLAG}, {"run": {}} | flags)) == is_break
