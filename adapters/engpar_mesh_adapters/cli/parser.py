"""The command line's options."""

import argparse
import math
from importlib.metadata import version
from typing import NoReturn

from engpar_mesh.parallel.errors import InputError

BAD_INPUT, TOLERANCE_MISSED = 2, 3

_COMMANDS = {
    "inspect": (
        "build and validate a file's graph, and show its parts",
        "inspect meshes/two_part.vtu --parts part --lists",
    ),
    "partition": (
        "divide a mesh or graph into parts",
        "partition wing.su2 -k 64 --cell-weights tetra=1,wedge=3 -o wing_64.vtu",
    ),
    "balance": (
        "improve the parts that exist",
        "balance wing_64.vtu --parts part --point-weights cost -o balanced.vtu",
    ),
    "split": (
        "write one file per part, with global ids, owners and ghosts",
        "split wing_64.vtu --parts part --layers 2 -o wing.pvtu",
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="engpar-mesh",
        description="Inspect, partition, balance and split meshes, alone or under mpiexec.",
        epilog=_epilog(_COMMANDS["partition"][1]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=version("engpar-mesh"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (summary, example) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary.capitalize()}.",
            epilog=_epilog(example),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        command.set_defaults(parts=None, output=None, layers=1)
        _add_input(command, name)
        if name != "inspect":
            _add_goals(command, name)
        _add_output(command, name)
    return parser


def _epilog(example: str) -> str:
    codes = f"0 done, {BAD_INPUT} bad input, {TOLERANCE_MISSED} a tolerance is not met"
    return f"example:\n  engpar-mesh {example}\n\nexit codes: {codes}"


def _add_input(command: argparse.ArgumentParser, name: str) -> None:
    command.add_argument("file", metavar="FILE", help="a mesh, or a .graph, .hgr or .bgd graph")
    add = command.add_argument_group("input").add_argument
    if name != "partition":
        add("--parts", metavar="NAME", help="a data array or label file (default: the file's own)")
    add("--format", metavar="NAME", help="the file's format, where its name does not tell")
    add("--zone", type=int, metavar="N", help="read one zone of an SU2 file")
    add("--primary", choices=["points", "cells"], default="points", help="the graph's vertices")
    add(
        "--edge-type",
        type=lambda text: [one.strip() for one in text.split(",")],
        action="extend",
        metavar="NAME",
        help="cells, points, edges, faces or a cell type; may be repeated",
    )
    add(
        "--cell-weights",
        type=lambda text: dict(_pairs(text)) if "=" in text else text,
        metavar="WEIGHTS",
        help="by type, as in triangle=1,quad=2; or a data array",
    )
    add("--periodic", action="store_true", help="join each pair of periodic faces")
    add("--point-weights", metavar="NAME", help="a data array")


def _add_goals(command: argparse.ArgumentParser, name: str) -> None:
    goals = command.add_argument_group("goals")
    add = goals.add_argument
    counts = {
        "partition": "the number of parts",
        "balance": "the number of parts, to add empty ones and fill them",
        "split": "partition into this many parts first",
    }
    add("-k", "--nparts", type=int, metavar="N", required=name == "partition", help=counts[name])
    add(
        "--priorities",
        type=_pairs,
        action="extend",
        metavar="NAME=TOL,...",
        help="criteria in order, as in vertices=1.03,cells=1.05 (default: all at 1.05)",
    )
    add("--targets", type=_numbers, metavar="X,Y,...", help="each part's share of the load")
    keep_whole = goals.add_mutually_exclusive_group().add_argument
    keep_whole("--groups", metavar="NAME", help="a data array; equal labels share a part")
    keep_whole("--columns", action="store_true", help="keep boundary-layer columns whole")
    add("--seed", type=int, default=0, metavar="N", help="another seed gives another result")
    if name == "balance":
        add("--migration-cost", type=float, metavar="X", help="higher moves less, and cuts more")
    else:
        add("--method", choices=["multilevel", "rcb"], default="multilevel", help="how to divide")


def _add_output(command: argparse.ArgumentParser, name: str) -> None:
    add = command.add_argument_group("output").add_argument
    if name == "inspect":
        add("--lists", action="store_true", help="print each part's construction lists")
    elif name == "split":
        add("-o", "--output", required=True, metavar="PATH", help="NAME.pvtu or PREFIX.bgd")
        add("--layers", type=int, default=1, metavar="N", help="ghost layers (default: 1)")
    else:
        add("-o", "--output", metavar="PATH", help="the mesh with a `part` array, or a label file")
    add("--plot", metavar="FILE.png", help="draw the parts and their loads")
    add("--cutaway", metavar="CUT", help="what to draw of a 3-D mesh, such as x or 'y<0.5'")
    add("--json", action="store_true", help="print one JSON object and nothing else")


def _finite(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError(text)
    return float(text)


def _pairs(text: str) -> list[tuple[str, float]]:
    pairs = [item.partition("=") for item in text.split(",")]
    try:
        return [(name.strip(), _finite(number)) for name, _, number in pairs]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=NUMBER,NAME=NUMBER") from None


def _numbers(text: str) -> list[float]:
    try:
        return [_finite(number) for number in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not NUMBER,NUMBER") from None
