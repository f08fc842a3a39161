"""The test functions of an MLIR file that uses IREE's `check` dialect.

This reads the text without parsing it as MLIR, so that collecting tests needs no compiler and
one function that the compiler refuses does not hide the others.
"""

import bisect
import os
import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import pairwise

from pytest_rocemu.errors import CompileError, RocemuError
from pytest_rocemu.files import normalized
from pytest_rocemu.frontends.iree.compiler import CompiledModule, compile_named, read_file
from pytest_rocemu.frontends.iree.messages import FIRST_MARKER, MAX_MARKERS
from pytest_rocemu.targets import Target
from pytest_rocemu.toolchain.kernels.source import MAX_SOURCE_BYTES

# Otherwise the compiler works out what it can on the host, and leaves the GPU nothing to do.
_NO_HOST_EVALUATION = "--iree-opt-const-eval=false"
# Put before each check, on its line. At run time it tells which check comes next.
_MARKER = "%rocemu.{0} = arith.constant {0} : i32 check.expect_true(%rocemu.{0}) : i32 "
_MARKERS = re.compile(re.escape(_MARKER).replace(re.escape("{0}"), r"\d+"))

MAX_FUNCTIONS = 5000

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|"(?:[^"\\\n]|\\.)*"?')
_SYMBOL = re.compile(r'@("[^"\n]*"|[\w$.-]+)')
_FUNCTION = re.compile(
    rf"\b(?:func|util)\.func\s+(?:(public|private|nested)\s+)?{_SYMBOL.pattern}\s*(?=(\(\s*\))?)\("
)
_BRACE = re.compile("[{}]")
_RESULTS = re.compile(r"\s*->\s*\(")
_BODY_START = re.compile(r"(attributes\s*)?\{|\bmodule\b|[@}]")
_NEXT_BRANCH = re.compile(r"\s*(?:else|default|case\s+-?\d+|,)\s*\{")
_CHECK = re.compile(r'"?(?<![\w.@%#!$])check\.expect_\w+')


@dataclass(frozen=True)
class CheckFunction:
    name: str
    line: int
    checks: tuple[int, ...]
    """The checks in it and in what it calls, as indices into its file's `check_lines`."""


@dataclass(frozen=True)
class _Definition:
    start: int
    end: int
    is_public: bool
    is_entry: bool
    checks: range
    mentions: frozenset[str]


def has_checks(path: str | os.PathLike[str]) -> bool:
    """A quick look, for a file of any size: a model's MLIR may hold its weights."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_SOURCE_BYTES)
    except OSError:
        return True  # `CheckFile` says what is wrong.
    return b"check.expect_" in normalized(data)


class CheckFile:
    """`functions` are the public ones that take no arguments and reach a check."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)
        self._text = normalized(read_file(path, MAX_SOURCE_BYTES)).decode(errors="replace")
        self.lines = self._text.split("\n")
        self._code = _COMMENT_OR_STRING.sub(_blank_out, self._text)
        self._line_ends = [match.start() for match in re.finditer("\n", self._text)]
        self._check_starts = [match.start() for match in _CHECK.finditer(self._code)]
        self.check_lines = [self._line_of(start) for start in self._check_starts]
        self._definitions = dict(self._find_definitions() if self.check_lines else ())
        if len(self._definitions) > MAX_FUNCTIONS or len(self.check_lines) > MAX_MARKERS:
            raise RocemuError(
                f"{self.name} has over {MAX_FUNCTIONS} functions or {MAX_MARKERS} checks. "
                "Split it up."
            )
        self.functions = list(self._find_tests())

    def compile(
        self, target: Target, flags: Iterable[str], only: CheckFunction | None = None
    ) -> CompiledModule:
        """The module of the whole file, or of `only` one test and what is not a test."""
        __tracebackhide__ = True
        chosen = list(flags)
        if not any("iree-opt-const-eval" in flag for flag in chosen):
            chosen.append(_NO_HOST_EVALUATION)
        try:
            return compile_named(self._marked_text(only).encode(), self.name, target, chosen)
        except CompileError as error:
            raise CompileError(_MARKERS.sub("", str(error))) from None

    def unreachable_lines(self) -> list[int]:
        """The lines of the checks that no public function reaches."""
        reached = self._reached_from(n for n, d in self._definitions.items() if d.is_public)
        live = set[int]().union(*(self._definitions[name].checks for name in reached))
        return [line for number, line in enumerate(self.check_lines) if number not in live]

    def left_out(self, function: CheckFunction, ran: Set[int | None]) -> list[int]:
        """The checks that did not run, unless another branch of their `if` or `switch` had one."""
        missing = set(function.checks) - ran
        for name in self._reached_from([function.name]) if missing else ():
            for branches in self._choices_in(self._definitions[name]):
                untaken = [checks for checks in branches if ran.isdisjoint(checks)]
                if len(untaken) < len(branches):
                    missing = missing.difference(*untaken)
        return sorted(missing)

    def _choices_in(self, definition: _Definition) -> Iterator[list[set[int]]]:
        """For each operation with several regions, the checks that each region reaches."""
        opened: list[list[int]] = []  # Where the regions of each open operation start.
        position = definition.start
        while brace := _BRACE.search(self._code, position, definition.end):
            position = brace.end()
            if brace[0] == "{":
                opened.append([position])
            elif opened and (branch := _NEXT_BRANCH.match(self._code, position)):
                position = branch.end()
                opened[-1].append(position)
            elif opened and len(starts := opened.pop()) > 1:
                yield [self._checks_reached(*span) for span in pairwise([*starts, position])]

    def _checks_reached(self, start: int, end: int) -> set[int]:
        called = self._reached_from(self._mentions(start, end))
        return set(self._checks_in(start, end)).union(
            *(self._definitions[n].checks for n in called)
        )

    def _checks_in(self, start: int, end: int) -> range:
        return range(*(bisect.bisect_left(self._check_starts, place) for place in (start, end)))

    def _mentions(self, start: int, end: int) -> frozenset[str]:
        symbols = _SYMBOL.finditer(self._code, start, end)
        return frozenset(self._symbol_at(match.span(1)) for match in symbols)

    def _marked_text(self, only: CheckFunction | None) -> str:
        edits = [
            (start, start, _MARKER.format(FIRST_MARKER + index))
            for index, start in enumerate(self._check_starts)
        ]
        if only:
            kept = self._reached_from([only.name])
            for name, other in self._definitions.items():
                if name not in kept and (other.is_entry or other.checks):
                    blank = "\n" * self._text.count("\n", other.start, other.end)
                    edits.append((other.start, other.end, blank))
        pieces, done = [], 0
        for start, end, replacement in sorted(edits):
            if start >= done:
                pieces += [self._text[done:start], replacement]
                done = end
        return "".join(pieces) + self._text[done:]

    def _line_of(self, position: int) -> int:
        return bisect.bisect_left(self._line_ends, position) + 1

    def _find_tests(self) -> Iterator[CheckFunction]:
        for name, definition in self._definitions.items():
            checks = (
                self._checks_reached(definition.start, definition.end)
                if definition.is_entry
                else ()
            )
            if checks:
                yield CheckFunction(name, self._line_of(definition.start), tuple(sorted(checks)))

    def _reached_from(self, names: Iterable[str]) -> set[str]:
        reached: set[str] = set()
        unvisited = list(names)
        while unvisited:
            if (name := unvisited.pop()) in self._definitions and name not in reached:
                reached.add(name)
                unvisited += self._definitions[name].mentions
        return reached

    def _find_definitions(self) -> Iterator[tuple[str, _Definition]]:
        code, position = self._code, 0
        while heading := _FUNCTION.search(code, position):
            position = _after_closing(code, heading.end() - 1)
            if results := _RESULTS.match(code, position):
                position = _after_closing(code, results.end() - 1)
            body = _BODY_START.search(code, position)
            if body and body[1]:
                position = _after_closing(code, body.end() - 1)
                body = _BODY_START.search(code, position)
            if not body or body[0] != "{":
                continue
            start, position = heading.start(), _after_closing(code, body.start())
            is_public = heading[1] in (None, "public")
            is_entry = is_public and bool(heading[3])
            checks, mentions = (
                self._checks_in(start, position),
                self._mentions(body.start(), position),
            )
            definition = _Definition(start, position, is_public, is_entry, checks, mentions)
            yield self._symbol_at(heading.span(2)), definition

    def _symbol_at(self, span: tuple[int, int]) -> str:
        return self._text[slice(*span)].strip('"')


def _blank_out(match: re.Match[str]) -> str:
    """Keep the length of a comment or a string, and nothing that looks like code."""
    text = match[0]
    if _CHECK.fullmatch(text[:-1]):  # An operation in generic form.
        return text
    return re.sub('[^"]', " ", text) if text[0] == '"' else " " * len(text)


def _after_closing(code: str, opening: int) -> int:
    """The position after the bracket that closes the one at `opening`."""
    depth = 0
    for bracket in re.compile("[()]" if code[opening] == "(" else "[{}]").finditer(code, opening):
        depth += 1 if bracket[0] == code[opening] else -1
        if not depth:
            return bracket.end()
    return len(code)
