"""The files of a `.pvtu` set that we write: `NAME.pvtu`, and `NAME/NAME_<part>.vtu`."""

from pathlib import Path
from xml.etree import ElementTree

from engpar_mesh_adapters.files.support.outputs import Output
from engpar_mesh_adapters.files.support.source import BadFile, PathLike, blame, split_number


class PvtuOutput(Output):
    """A set of `count` pieces."""

    def __init__(self, path: PathLike, count: int) -> None:
        super().__init__(path)
        stem = self.main.stem
        with blame(self.path):
            if self.main.suffix.lower() != ".pvtu" or not stem.strip(".") or not stem.isprintable():
                raise BadFile("the name of a set of pieces is printable text that ends in .pvtu")
            if "\\" in stem:
                raise BadFile("a .pvtu file cannot list pieces with a backslash in their name")
            self._folder = self.main.with_name(stem)
            if self._folder.exists() and not self._folder.is_dir():
                raise BadFile(f"the pieces go in a folder {stem!r}, but a file has that name")
        #: The pieces' files, as the index lists them.
        self.sources = [f"{stem}/{stem}_{part}.vtu" for part in range(count)]

    def earlier(self) -> list[Path]:
        """Pieces under other names may serve other sets too, so they stay."""
        try:
            pieces = ElementTree.parse(self.main).iterfind("*/Piece") if self.main.is_file() else ()
        except (ElementTree.ParseError, LookupError, ValueError):
            return []
        listed = {self.main.parent / piece.get("Source", "").replace("\\", "/") for piece in pieces}
        return [path for _, path in self._numbered() if path in listed]

    def claimed(self) -> list[Path]:
        """Viewers take `NAME_0000.vtu` and `NAME_0.vtu` for steps of one series."""
        return [path for number, path in self._numbered() if number < len(self.sources)]

    def index_for(self, index: Path, folder: str) -> bytes:
        root = ElementTree.parse(index).getroot()
        for piece in root.iterfind("*/Piece"):
            piece.set("Source", f"{folder}/{piece.attrib['Source']}")
        return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))

    def _numbered(self) -> list[tuple[int, Path]]:
        paths = sorted(self._folder.glob("*.vtu"))
        return [
            (number, path)
            for path, (stem, number) in zip(paths, map(split_number, paths), strict=True)
            if stem == self._folder.name and number is not None and not path.is_dir()
        ]
