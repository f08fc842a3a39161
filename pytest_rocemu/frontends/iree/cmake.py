"""The check suites that a `CMakeLists.txt` in IREE's style declares for the HIP driver.

This evaluates as much CMake as such files use: `set`, `list(APPEND)`, `if` and `return`.
"""

import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.files import normalized
from pytest_rocemu.frontends.iree.compiler import read_file
from pytest_rocemu.targets import Target

FILE_NAME = "CMakeLists.txt"
MAX_FILE_BYTES = 4 << 20
MAX_NESTING = 50
MAX_EXPANSION = 1 << 20

_SUITE_COMMANDS = (
    "iree_check_single_backend_test_suite",
    "iree_check_test_suite",
    "iree_check_test",
)
_KEYWORDS = re.compile(
    "NAME|SRCS?|TARGET_BACKENDS?|DRIVERS?|COMPILER_FLAGS|INPUT_TYPE|RUNNER_ARGS|LABELS|DEPS|DEPENDS|"
    "TIMEOUT|WILL_FAIL|MODULE_FILE_NAME|TARGET_CPU_FEATURES_VARIANTS"
)
_ENABLED = (
    "IREE_BUILD_COMPILER",
    "IREE_BUILD_TESTS",
    "IREE_HAL_DRIVER_HIP",
    "IREE_INPUT_STABLEHLO",
    "IREE_INPUT_TORCH",
    "IREE_INPUT_TOSA",
    "IREE_TARGET_BACKEND_ROCM",
)
_DEFAULT_MODE = "--hip_use_streams=true"
_FALSE = re.compile(r"|0|off|no?|false|ignore|(.*-)?notfound", re.IGNORECASE)
_TOKEN = re.compile(
    r'#\[\[.*?(?:\]\]|\Z)|#[^\n]*|[()]|(?:"(?:[^"\\]|\\.)*"?|[^\s()#"])+', re.DOTALL
)


@dataclass(frozen=True)
class Suite:
    name: str = ""
    sources: tuple[Path, ...] = ()
    compiler_flags: tuple[str, ...] = ()
    runtime_flags: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    will_fail: bool = False

    def unmet_label(self, target: Target) -> str | None:
        """A `requires-gpu-*` label that rules this target out."""
        met = {f"requires-gpu-{name}" for name in ("amd", target.family, target.arch)}
        needs = (label for label in self.labels if label.lower().startswith("requires-gpu-"))
        return next((label for label in needs if label.lower() not in met), None)


def suites_of(source: Path, target: Target) -> list[Suite]:
    """Each different way in which `source` is to run on `target`.

    That is none if its folder declares check suites and no HIP suite lists it, and one without
    flags if no folder says anything.
    """
    source = source.resolve()
    listed: dict[tuple[object, ...], Suite] = {}
    declared = [_suites_in(folder / FILE_NAME, target) for folder in source.parents]
    every_suite = (
        suite for suites in declared for suite in suites or () if source in suite.sources
    )
    for suite in sorted(every_suite, key=lambda suite: bool(suite.unmet_label(target))):
        # The compiler works out the input type by itself.
        flags = [flag for flag in suite.compiler_flags if "--iree-input-type=" not in flag]
        listed.setdefault((tuple(flags), suite.runtime_flags, suite.will_fail), suite)
    return list(listed.values()) or ([Suite()] if declared[0] is None else [])


def _suites_in(path: Path, target: Target) -> list[Suite] | None:
    """The HIP suites for `target`, or None if the file declares no check suite for any driver."""
    if not os.path.isfile(path):
        return None
    return _evaluate(path, normalized(read_file(path, MAX_FILE_BYTES)), target)


@functools.lru_cache(maxsize=64)
def _evaluate(path: Path, text: bytes, target: Target) -> list[Suite] | None:
    if b"iree_check_" not in text.lower():
        return None
    try:
        commands = list(_commands(text.decode(errors="replace")))
        if not any(name in _SUITE_COMMANDS for name, _ in commands):
            return None
        script = _Script(path.parent, target)
        suites = (_suite(path.parent, words) for words in script.suite_calls(commands))
        return [suite for suite in suites if suite]
    except (RocemuError, re.error) as error:
        raise RocemuError(f"{path}: {error}") from None


def _commands(text: str) -> Iterator[tuple[str, list[str]]]:
    name, depth = "", 0
    words: list[str] = []
    for token in _TOKEN.findall(text):
        if token.startswith("#"):
            continue
        if depth:
            words.append(token)
        elif token != "(":
            name, words = token.lower(), []
        depth += (token == "(") - (token == ")")
        if not 0 <= depth <= MAX_NESTING:
            raise RocemuError(f"parentheses do not match, or nest over {MAX_NESTING} deep")
        if token == ")" and not depth:
            yield name, words[:-1]
    if depth:
        raise RocemuError(f"{name}( is never closed")


class _Script:
    def __init__(self, folder: Path, target: Target) -> None:
        self._variables = dict.fromkeys(_ENABLED, "ON") | {
            "IREE_ROCM_TEST_TARGET_CHIP": target.arch,
            "IREE_HIP_TEST_TARGET_CHIP": target.arch,
            "CMAKE_CURRENT_SOURCE_DIR": str(folder),
            "CMAKE_CURRENT_LIST_DIR": str(folder),
        }

    def suite_calls(self, commands: list[tuple[str, list[str]]]) -> Iterator[list[str]]:
        # For each open `if`: whether its current branch runs, and whether none after it can.
        branches: list[tuple[bool, bool]] = []
        for name, words in commands:
            if name == "if":
                branches.append((False, bool(branches) and not branches[-1][0]))
            if name in ("if", "elseif", "else", "endif"):
                if not branches:
                    raise RocemuError(f"{name}() has no if()")
                _, settled = branches.pop()
                if name != "endif":
                    runs = not settled and (name == "else" or self._holds(words[::-1]))
                    branches.append((runs, settled or runs))
            elif not branches or branches[-1][0]:
                if name == "return":
                    return
                values = [
                    value for word in words for value in self._expand(word).split(";") if value
                ]
                if name in _SUITE_COMMANDS:
                    yield values
                elif name == "set" and values:
                    self._variables[values[0]] = ";".join(values[1:])
                elif name == "list" and values[:1] == ["APPEND"] and values[1:]:
                    self._variables[values[1]] = ";".join([self._value(values[1]), *values[2:]])

    def _value(self, name: str) -> str:
        return self._variables.get(name, "")

    def _expand(self, word: str) -> str:
        bare = re.sub(r'\\(.)|"', lambda match: match[1] or "", word)
        parts = re.split(r"\$\{(\w+)\}", bare)
        parts[1::2] = map(self._value, parts[1::2])
        if sum(map(len, parts)) > MAX_EXPANSION:
            raise RocemuError(f"{word:.80} expands to over {MAX_EXPANSION} characters")
        return "".join(parts)

    def _holds(self, stack: list[str]) -> bool:
        """Evaluate a condition, whose next word is the last. AND and OR bind equally."""
        result = self._term(stack)
        while stack and (word := stack.pop()) != ")":
            other = self._term(stack)
            result = (result and other) if word == "AND" else (result or other)
        return result

    def _term(self, stack: list[str]) -> bool:
        negated = False
        while stack and stack[-1] == "NOT":
            stack.pop()
            negated = not negated
        word = stack.pop() if stack else ""
        if word == "(":
            return self._holds(stack) != negated
        if word == "DEFINED" and stack:
            return (stack.pop() in self._variables) != negated
        rest = []
        while stack and stack[-1] not in ("AND", "OR", ")"):
            rest.append(stack.pop())
        left = self._variables.get(word, self._expand(word))
        match rest:
            case []:
                is_undefined = left.isidentifier() and word not in self._variables
                is_constant = left.upper() in ("ON", "YES", "Y", "TRUE")
                result = is_constant or not (is_undefined or _FALSE.fullmatch(left))
            case ["MATCHES", pattern]:
                result = bool(re.search(self._expand(pattern), left))
            case ["STREQUAL" | "EQUAL", right]:
                result = left == self._variables.get(right, self._expand(right))
            case ["IN_LIST", name]:
                result = left in self._value(name).split(";")
            case _:  # Questions about a build tree, and there is none.
                result = False
        return result != negated


def _suite(folder: Path, words: list[str]) -> Suite | None:
    fields: dict[str, list[str]] = {}
    values: list[str] = []
    for word in words:
        if _KEYWORDS.fullmatch(word):
            values = fields.setdefault(word.removesuffix("S"), [])
        else:
            values.append(word)
    if "hip" not in map(str.lower, fields.get("DRIVER", ())):
        return None
    input_type = [f"--iree-input-type={name}" for name in fields.get("INPUT_TYPE", ())]
    return Suite(
        name="".join(fields.get("NAME", ())),
        sources=tuple((folder / name).resolve() for name in fields.get("SRC", ())),
        compiler_flags=(*input_type, *fields.get("COMPILER_FLAG", ())),
        runtime_flags=tuple(flag for flag in fields.get("RUNNER_ARG", ()) if flag != _DEFAULT_MODE),
        labels=tuple(fields.get("LABEL", ())),
        will_fail=not _FALSE.fullmatch("".join(fields.get("WILL_FAIL", ()))),
    )
