"""A deck's keywords with their data lines, and the instance that each belongs to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from engpar_mesh_adapters.files.support.source import BadFile, as_name, blame, read_text

_GENERATORS = {"NGEN", "NFILL", "NCOPY", "NMAP", "ELGEN", "ELCOPY"}
#: The keywords that make the mesh and name its parts. The rest may hold any bytes.
_READ = {"NODE", "ELEMENT", "NSET", "ELSET", "SURFACE", "PART", "INSTANCE", "ASSEMBLY", "INCLUDE"}
_DEEPEST_INCLUDE = 16


@dataclass(frozen=True)
class Card:
    keyword: str
    options: dict[str, str]
    body: bytes

    @property
    def numbers(self) -> bytes:
        return self.body.replace(b",", b" ")

    def choice(self, option: str, default: str = "") -> str:
        """An option whose case and blanks do not matter."""
        return "".join(self.options.get(option, default).upper().split())


@dataclass
class Instance:
    """The cards of a part as placed in the assembly, or those outside any part."""

    cards: list[Card] = field(default_factory=list)
    placement: bytes = b""

    def named(self, keyword: str) -> list[Card]:
        return [card for card in self.cards if card.keyword == keyword]


def read_instances(path: Path) -> tuple[dict[str, Instance], Instance]:
    """The instances by name, and the assembly. A deck without instances has its parts for them."""
    cards, parts, instances = list(_cards(_included(path))), dict[str, Instance](), {}
    current = outside = Instance()
    for card in cards:
        name = card.options.get("NAME", "")
        if card.keyword in _GENERATORS or (card.keyword == "SYSTEM" and card.body.strip()):
            raise BadFile(f"*{card.keyword} is not supported; have Abaqus/CAE write the mesh out")
        if card.keyword == "PART":
            current = parts[name.upper()] = Instance()
        elif card.keyword == "INSTANCE":
            part = parts.get(card.options.get("PART", "").upper())
            if part is None:
                raise BadFile(f"instance {name!r} is of a part that the file does not define")
            current = instances[name] = Instance(list(part.cards), card.numbers)
        elif card.keyword in ("ENDPART", "ENDINSTANCE"):
            current = outside
        else:
            current.cards.append(card)
    keywords = [card.keyword for card in cards]
    # CalculiX ignores *Part, so its decks may go on to their steps without closing one.
    is_open = current is not outside and "ENDSTEP" not in keywords
    if is_open or keywords.count("ASSEMBLY") > keywords.count("ENDASSEMBLY"):
        raise BadFile("a *Part, *Instance or *Assembly has no *End; the file is cut off")
    if not instances and outside.named("ELEMENT"):
        return parts | {"model": outside}, Instance()
    return instances or parts, outside


def _included(path: Path, depth: int = 0) -> bytes:
    """The text without comments, and with the files that it includes."""
    if depth > _DEEPEST_INCLUDE:
        raise BadFile("the files include each other")

    def include(match: re.Match[bytes]) -> bytes:
        other = path.parent / match[2].decode().replace("\0", "").strip(' \t"').replace("\\", "/")
        with blame(other):
            card = b"" if match[1].upper() == b"INCLUDE" else match[0] + b"\n"
            return b"\n" + card + _included(other, depth + 1)

    text = re.sub(rb"\n[ \t]*\*\*.*", b"\n", b"\n" + read_text(path))
    _check_names(text[1:])
    pattern = rb"(?i)\n[ \t]*\*[ \t]*(include|node|element)\s*,.*?\binput\s*=([^,\n]*).*"
    return re.sub(pattern, include, text)


def _check_names(text: bytes) -> None:
    """This is the last place at which a line's number is known."""
    if text.isascii():
        return
    for match in re.finditer(rb"(?m)^[ \t]*\*([^,\n]*).*(?:\n(?![ \t]*\*).*)*+", text):
        if _keyword(match[1]) in _READ:
            for word in re.finditer(
                rb"(?<![^,=\n])[^,=\n\x80-\xff]*+[\x80-\xff][^,=\n]*", match[0]
            ):
                as_name(word[0], text, match.start())


def _keyword(word: bytes) -> str:
    return b"".join(word.upper().split()).decode(errors="replace")


def _cards(text: bytes) -> Iterator[Card]:
    for card in re.split(rb"\n[ \t]*\*", text)[1:]:
        line, _, body = card.partition(b"\n")
        while line.rstrip().endswith(b",") and (more := re.match(rb"\s*+(.*=.*)", body)):
            line, body = line + more[1], body[more.end() :]
        keyword, options = _keyword(line.partition(b",")[0]), {}
        for option in re.findall(rb'(?:"[^"]*"|[^,])+', line)[1:] if keyword in _READ else ():
            name, _, value = as_name(option).partition("=")
            options[name.strip().upper()] = value.strip(' \t"')
        yield Card(keyword, options, body)
