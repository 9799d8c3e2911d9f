"""The dictionaries that users write for a case. Macros and code are not evaluated."""

import re
from collections.abc import Iterator
from pathlib import Path

from engpar_mesh_adapters.files.support.source import blame

#: By keyword, an inner dictionary or the words of the value.
Settings = dict[bytes, "Settings | list[bytes]"]

_TOKEN = re.compile(
    rb"//[^\r\n]*|/\*.*?(?:\*/|\Z)|#\{.*?(?:#\}|\Z)|\xef\xbb\xbf"  # skipped
    rb'|("[^"]*"|[(){};]|(?:(?!//|/\*)[^\s(){};"])+)',
    re.DOTALL,
)
_INCLUDES = (b"#include", b"#sinclude", b"#includeIfPresent")


def read_settings(path: Path, case: Path) -> Settings:
    """With the case's own files that it includes. A file that is absent has none."""
    nested: list[Settings] = [{}]
    words: list[bytes] = []
    for token in _tokens(path, case, set()):
        if token not in (b"{", b"}", b";"):
            words.append(token.strip(b'"'))
            continue
        if token == b"{":
            inner = nested[-1].get(key := b" ".join(words))
            nested[-1][key] = inner = inner if isinstance(inner, dict) else {}
            nested.append(inner)
        elif token == b"}" and len(nested) > 1:
            nested.pop()
        elif token == b";" and words:
            nested[-1][words[0]] = words[1:]
        words = []
    return nested[0]


def _tokens(path: Path, case: Path, seen: set[Path]) -> Iterator[bytes]:
    with blame(path):
        if not path.is_file() or path.resolve() in seen:
            return
        seen.add(path.resolve())
        tokens = filter(None, _TOKEN.findall(path.read_bytes()))
    for token in tokens:
        if token in _INCLUDES:
            name = next(tokens, b"").strip(b'"').decode(errors="surrogateescape")
            local = re.sub(r"^(?:<case>|\$FOAM_CASE|\$\{FOAM_CASE\})/|^<(\w+)>", r"\1", name)
            yield from _tokens((path.parent if local == name else case) / local, case, seen)
        elif token in (b"#includeEtc", b"#sincludeEtc", b"#inputMode", b"#remove"):
            next(tokens, None)  # no semicolon follows
        else:
            yield token
