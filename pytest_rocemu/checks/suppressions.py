"""Findings that users have chosen to live with. `docs/checks.md` has the format."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.files import read_text

if TYPE_CHECKING:
    from pytest_rocemu.codeobject import Kernel
    from pytest_rocemu.engine.images import CodeImage
    from pytest_rocemu.engine.launch import Finding

SILENCEABLE = ("race", "wait", "hazard", "order", "init", "bounds")
FORMAT_VERSION = 1
MAX_FILE_BYTES = 1 << 20

_FORM = "CHECK KERNEL-GLOB [FILE:LINE] [# reason]"
_ENTRY = re.compile(r"(\S+)\s+(\S+)(?:\s+(.+):([1-9][0-9]{0,8}))?")
_COMMENT = re.compile(r"(^|\s)#.*")


class Suppression(NamedTuple):
    check: str
    kernel: str
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        place = f" {self.file}:{self.line}" if self.file else ""
        return f"{self.check} {self.kernel}{place}"

    @classmethod
    def of(cls, finding: "Finding", code: "CodeImage", kernel: "Kernel") -> "Suppression":
        """The narrowest one that silences it."""
        name = re.sub(r"[\s#]", "?", glob.escape(names_of(kernel)[0]))
        source = code.source_line(finding.pcs[0])
        if source is None:
            return cls(finding.check, name)
        file = re.sub(r"#|^\s", "?", glob.escape(PurePosixPath(source.file).name))
        return cls(finding.check, name, file, source.line)

    def matches(self, names: Iterable[str]) -> bool:
        return any(fnmatch.fnmatchcase(name, self.kernel) for name in names)

    def silences(self, finding: "Finding", code: "CodeImage", kernel: "Kernel") -> bool:
        if self.check != finding.check or not self.matches(names_of(kernel)):
            return False
        return not self.file or any(
            source.line == self.line and PurePosixPath(source.file).match(self.file)
            for source in filter(None, map(code.source_line, finding.pcs))
        )


Source = str | os.PathLike[str] | Suppression
Sources = Source | Iterable[Source] | None
_SOURCE_TYPES = (str, os.PathLike, Suppression)


def names_of(kernel: "Kernel") -> tuple[str, ...]:
    from pytest_rocemu.codeobject.names import signature

    name = signature(kernel.name).name
    return name, name.partition("<")[0], kernel.display_name, kernel.name


def read_suppressions(sources: Sources, folder: Path = Path()) -> tuple[Suppression, ...]:
    """Each source is a file, in `folder` or the working directory; or text as a file would hold."""
    listed = [sources] if isinstance(sources, _SOURCE_TYPES) else sources or ()
    if not isinstance(listed, Iterable) or not all(isinstance(s, _SOURCE_TYPES) for s in listed):
        raise RocemuError(f"suppress takes files, or lines of the form {_FORM}: {sources!r}")
    return tuple(dict.fromkeys(entry for source in listed for entry in _read(source, folder)))


def _read(source: Source, folder: Path) -> Iterable[Suppression]:
    if isinstance(source, Suppression):
        return [source]
    named = os.path.expanduser(source)
    path = folder / named if os.path.exists(folder / named) else named
    if isinstance(source, str) and len(source.split()) > 1 and not os.path.exists(path):
        return _parse(source, f"{source!r:.200} is no file, and as a suppression its line ")
    return _parse(read_text(path, "suppression file", MAX_FILE_BYTES), f"{path}:")


def _parse(text: str, origin: str) -> Iterator[Suppression]:
    for number, whole_line in enumerate(text.split("\n"), start=1):
        line = _COMMENT.sub("", whole_line).strip()
        entry = _ENTRY.fullmatch(line)
        if not line or line.split() == ["version", str(FORMAT_VERSION)]:
            continue
        if entry is None:
            problem = f"expected {_FORM}, not {line!r:.200}. Write ? for a space in a name."
        elif entry[1] == "version":
            problem = f"this release reads version {FORMAT_VERSION}. Upgrade pytest-rocemu."
        elif entry[1].lower() not in SILENCEABLE:
            problem = f"{entry[1]!r:.60} cannot be silenced. Choose from {', '.join(SILENCEABLE)}."
        elif entry[3] and entry[1].lower() == "order":
            problem = "order is silenced for a whole kernel or call. Leave FILE:LINE out."
        elif entry[3] and not PurePosixPath(entry[3]).parts:
            problem = f"{entry[3]!r} is not the name of a file."
        else:
            yield Suppression(entry[1].lower(), entry[2], entry[3] or "", int(entry[4] or 0))
            continue
        raise RocemuError(f"{origin}{number}: {problem}")
