"""The command line's options."""

import argparse
import math
from importlib.metadata import version
from pathlib import Path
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

_BUILD = "compile the libraries for C, C++ and Fortran, and the drop-ins for METIS and Scotch"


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
    _add_build(
        commands.add_parser(
            "build-native", help=_BUILD, description=f"{_BUILD}.", allow_abbrev=False
        )
    )
    return parser


def _add_build(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("prefix", metavar="PREFIX", help="gets lib/ and include/; CC and CFLAGS name the compiler")
    for name in ("idx", "real"):
        add(
            f"--{name}-width",
            type=int,
            choices=[32, 64],
            help=f"the bits of the drop-in's {name}_t (default: the header's, or 32)",
        )
    either = command.add_mutually_exclusive_group().add_argument
    either(
        "--metis-header",
        type=Path,
        metavar="PATH",
        help="the metis.h that your programs were compiled with (default: the compiler's own)",
    )
    either(
        "--metis-version",
        choices=["5.1", "5.2"],
        help="take the options of METIS 5.1.0 or 5.2.1 (default: the header's, or 5.1)",
    )


def _epilog(example: str) -> str:
    codes = f"0 done, {BAD_INPUT} bad input, {TOLERANCE_MISSED} a goal is not met"
    return f"example:\n  engpar-mesh {example}\n\nexit codes: {codes}"


def _add_input(command: argparse.ArgumentParser, name: str) -> None:
    command.add_argument(
        "file", metavar="FILE", help="a mesh, an OpenFOAM case, or a .graph, .hgr or .bgd graph"
    )
    add = command.add_argument_group("input").add_argument
    if name != "partition":
        add(
            "--parts",
            metavar="NAME",
            help="a data array, or a file of labels (default: the mesh's own)",
        )
    add("--format", metavar="NAME", help="the file's format (default: by its header and name)")
    add("--zone", type=int, metavar="N", help="one zone of an SU2 or CGNS file (default: all)")
    add("--step", type=int, metavar="N", help="the time step, from 0 (default: the last)")
    add(
        "--primary",
        choices=["points", "cells"],
        help="what gets a part (default: points; cells for a case and for solvers' own outputs)",
    )
    add(
        "--cell-types",
        type=_names,
        action="extend",
        metavar="TYPE,...",
        help="the types that are cells, or all (default: all but boundary cells)",
    )
    add(
        "--edge-type",
        type=_names,
        action="extend",
        metavar="NAME",
        help="what joins them: cells, points, edges, faces or a cell type; may be repeated "
        "(default: cells or points, whichever is not primary; faces for a case)",
    )
    add(
        "--cell-weights",
        type=lambda text: dict(_pairs(text)) if "=" in text else text,
        metavar="WEIGHTS",
        help="by type, as in triangle=1,quad=2; or a data array (default: 1)",
    )
    add(
        "--periodic",
        action=argparse.BooleanOptionalAction,
        help="join each pair of periodic faces (default: wherever faces are an edge type)",
    )
    add(
        "--cut-faces",
        type=_names,
        action="extend",
        metavar="SET,...",
        help="sets of interior faces that join no cells, as a baffle does not",
    )
    add("--point-weights", metavar="NAME", help="a data array (default: 1)")


def _add_goals(command: argparse.ArgumentParser, name: str) -> None:
    goals = command.add_argument_group("goals")
    add = goals.add_argument
    counts = {
        "partition": "the number of parts, or 8x16 for 8 nodes of 16",
        "balance": "the number of parts, to add empty ones, or 8x16 (default: as stored)",
        "split": "partition into this many parts first",
    }
    add("-k", "--nparts", type=_shape, metavar="N", required=name == "partition", help=counts[name])
    add(
        "--priorities",
        type=_pairs,
        action="extend",
        metavar="NAME=TOL,...",
        help="criteria in order, as in points=1.03,cells=1.05 (default: all at 1.05)",
    )
    add(
        "--targets",
        type=_numbers,
        metavar="X,Y,...",
        help="each part's share of the load (default: equal)",
    )
    add(
        "--connected",
        nargs="?",
        const=True,
        default=False,
        metavar="EDGE_TYPE",
        help="make each part one piece, through any edge type or this one",
    )
    add(
        "--effort",
        choices=["fast", "default", "strong"],
        default="default",
        help="more time cuts less (default: default)",
    )
    add("--threads", type=int, metavar="N", help="(default: every core; one under mpiexec)")
    keep_whole = goals.add_mutually_exclusive_group().add_argument
    keep_whole("--groups", metavar="NAME", help="a data array; equal labels share a part")
    keep_whole("--columns", action="store_true", help="keep boundary-layer columns whole")
    add(
        "--keep",
        type=_names,
        action="extend",
        metavar="SET,...",
        help="sets not to cut: the two cells on each face, or all the cells or points",
    )
    add("--seed", type=int, default=0, metavar="N", help="for another result (default: 0)")
    if name == "balance":
        add(
            "--migration-cost",
            type=float,
            metavar="X",
            help="higher moves less, and cuts more (default: 1)",
        )
    else:
        add(
            "--method",
            choices=["multilevel", "rcb"],
            default="multilevel",
            help="how to divide (default: multilevel)",
        )


def _add_output(command: argparse.ArgumentParser, name: str) -> None:
    add = command.add_argument_group("output").add_argument
    if name == "inspect":
        add("--lists", action="store_true", help="print each part's construction lists")
    elif name == "split":
        add("-o", "--output", required=True, metavar="PATH", help="NAME.pvtu or PREFIX.bgd")
        add("--layers", type=int, default=1, metavar="N", help="ghost layers (default: 1)")
    else:
        add(
            "-o",
            "--output",
            metavar="PATH",
            help="the mesh with its parts, a label file or a cellDecomposition",
        )
    add("--plot", metavar="FILE.png", help="draw the parts and their loads")
    add("--cutaway", metavar="CUT", help="what to draw of a 3-D mesh, such as x or 'y<0.5'")
    if name != "inspect":
        add("--progress", action="store_true", help="list the stages (default: only on a terminal)")
    add("--json", action="store_true", help="print one JSON object and nothing else")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _shape(text: str) -> int | tuple[int, int]:
    nodes, is_pair, size = text.lower().partition("x")
    try:
        return (int(nodes), int(size)) if is_pair else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a count such as 64 or 8x16") from None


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
