"""The public interface as plain data, and the ways in which it may break an earlier one."""

import argparse
import contextlib
import inspect
import io
import json
import re

import numpy as np

import engpar_mesh as em
from compatibility import sample
from engpar_mesh_adapters.cli.main import main
from engpar_mesh_adapters.cli.parser import make_parser
from support.paths import MESHES

REQUIRED = "required"


def describe():
    """Each name's description, by where a user meets it."""
    return _library() | _flags() | _json_keys()


def parameters(function):
    return [
        [one.name, one.kind.name, REQUIRED if one.default is one.empty else repr(one.default)]
        for one in inspect.signature(function).parameters.values()
    ]


def breaks(released, current, steps=()):
    """Why programs written against `released` might fail, where no upgrade step says so.

    A step covers a break if it names the call, class or flag, and the arguments or keys concerned.
    """
    return [
        text
        for text, words in _changes(released, current)
        if not any(words <= step for step in steps)
    ]


def upgrade_steps(changelog, release):
    """The words in code spans of each step that the users of a release are to take."""
    sections = re.split(r"^## From (\w+)$", changelog, flags=re.M)
    last = sections.index(release) + 1 if release in sections else len(sections)
    rows = re.findall(r"^\|(.+)\|(.*\w.*)\|$", "".join(sections[2 : last + 1]), re.M)
    spans = [" ".join(re.findall(r"`(.+?)`", changed)) for changed, _ in rows]
    return [set(re.findall(r"[\w-]+", text)) for text in spans]


def _changes(released, current):
    for name in released:
        if name not in current:
            yield f"{name} is gone", {_last_word(name)}
    for name, now in current.items():
        if name not in released:
            if now.get("required") and name.rpartition(" ")[0] in released:
                yield f"{name} is new, and required", {_last_word(name)}
            continue
        for aspect, then in released[name].items():
            if aspect not in now or not _KEEPS.get(aspect, _same)(then, now[aspect]):
                text = f"{name} had the {aspect} {then}, and has {now.get(aspect)}"
                for lost in _lost(aspect, then, now.get(aspect) or []) or [_last_word(name)]:
                    yield text, {_last_word(name), lost}


def _last_word(name):
    return re.findall(r"[\w-]+", name)[-1]


def _lost(aspect, then, now):
    """The arguments, choices or keys that are no longer as they were."""
    if aspect == "parameters":
        return [one[0] for one in then if one not in now]
    return (
        [str(one) for one in then or [] if one not in now] if aspect in ("choices", "keys") else []
    )


def _same(then, now):
    return then == now


def _has_all(then, now):
    return now is None or (then is not None and set(then) <= set(now))


def _takes_the_same_calls(then, now):
    def by_position(listed):
        return [one for one in listed if one[1] != "KEYWORD_ONLY"]

    added = [one for one in now if one not in then]
    return (
        by_position(then) == by_position(now)
        and all(one in now for one in then)
        and all(default != REQUIRED for _, _, default in added)
    )


_KEEPS = {
    "parameters": _takes_the_same_calls,
    "bases": _has_all,
    "choices": _has_all,
    "keys": _has_all,
    "required": lambda then, now: then or not now,
}


def _instances():
    g = em.from_mesh(sample.mesh())
    parts = np.zeros(g.n_owned, int)
    result = em.partition(g, 1)
    others = g.begin_update_ghosts(parts), em.to_parmetis(g), em.to_zoltan(g, parts)
    others[0].finish()
    made = g, g.edges[0], em.migrate(g, parts), result, result.report, *others
    return {type(one): one for one in made}


def _library():
    found, instances = {}, _instances()
    for name in em.__all__:
        value = getattr(em, name)
        if not inspect.isclass(value):
            found[name] = {"parameters": parameters(value)} if callable(value) else {}
            continue
        found[name] = {"bases": [base.__name__ for base in value.__mro__[1:]]}
        if issubclass(value, Exception):
            continue
        if issubclass(value, tuple):
            found[name]["order"] = list(value._fields)
        for member in dir(instances.get(value, value)):
            if not member.startswith("_") or member in ("__enter__", "__exit__"):
                method = inspect.getattr_static(value, member, None)
                is_call = inspect.isfunction(method) and not member.startswith("_")
                found[f"{name}.{member}"] = {"parameters": parameters(method)} if is_call else {}
    found["Report.to_dict()"] = {"keys": list(instances[em.Report].to_dict())}
    return found


def _flags(parser=None, command="engpar-mesh"):
    found = {command: {}}
    for action in (parser or make_parser())._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, child in action.choices.items():
                found |= _flags(child, f"{command} {name}")
            continue
        for flag in action.option_strings or [action.metavar or action.dest]:
            found[f"{command} {flag}"] = {
                "values": action.nargs,
                "required": action.required,
                "default": repr(_default(action)),
                "choices": action.choices and list(action.choices),
            }
    return found


def _default(action):
    """Where the files may overrule a default choice, the parser has None and the help names it."""
    stated = re.search(r"\(default: (\w+);", action.help or "")
    is_choice = stated and stated[1] in (action.choices or [])
    return stated[1] if action.default is None and is_choice else action.default


def _json_keys():
    found = {}
    for command, *flags in (["inspect"], ["partition", "-k", "2"], ["balance"]):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            main([command, str(MESHES / "two_part.vtu"), *flags, "--json"])
        found[f"the JSON of {command}"] = {"keys": list(json.loads(printed.getvalue()))}
    return found
