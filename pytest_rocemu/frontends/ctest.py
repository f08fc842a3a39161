"""The tests of a CMake build folder. CTest lists them, and judges each in a folder of its own."""

import contextlib
import fcntl
import graphlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from pytest_rocemu.errors import KernelFault, RocemuError
from pytest_rocemu.library.programs import QUOTED_CHARACTERS, ProgramFailed, ProgramResult

FILE_NAME = "CTestTestfile.cmake"
LISTING_SECONDS = 600

Run = Callable[..., ProgramResult]
"""`run_program`, with its target and options chosen."""

_FIXTURE_ROLES = ("FIXTURES_SETUP", "FIXTURES_CLEANUP")
_PASSED_ON = (
    *("ENVIRONMENT", "ENVIRONMENT_MODIFICATION", "WORKING_DIRECTORY", "REQUIRED_FILES", "TIMEOUT"),
    *("PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION", "SKIP_REGULAR_EXPRESSION"),
    *("SKIP_RETURN_CODE", "WILL_FAIL", "DISABLED", "FIXTURES_REQUIRED", "DEPENDS", *_FIXTURE_ROLES),
)


class CTest(NamedTuple):
    name: str
    command: list[str]
    """Empty if its program is missing."""
    properties: dict[str, Any]

    def listed(self, *names: str) -> set[str]:
        return {value for name in names for value in self.properties.get(name, ())}

    @property
    def declaration(self) -> str:
        settings = [
            word
            for name, value in self.properties.items()
            if name in _PASSED_ON
            for word in (name, _text(value))
        ]
        return _call("add_test", self.name, *self.command) + _call(
            "set_tests_properties", self.name, "PROPERTIES", *settings
        )


class Verdict(NamedTuple):
    output: str
    why_skipped: str = ""


class Folder:
    """Nothing is written to it, other than by its own scripts and tests."""

    def __init__(self, path: Path, ctest: str, run: Run) -> None:
        """Listing needs a GPU too: test programs may be asked what they hold."""
        self.path, self._ctest = path, ctest
        # One worker at a time, as a project may write its list while CTest reads it.
        with _project(_call("subdirs", str(path))) as project, _locked(path, fcntl.LOCK_EX):
            command = [ctest, "--test-dir", project, "--show-only=json-v1"]
            result = run(command, timeout=LISTING_SECONDS, allow_faults=True)
        start = re.search(r"^\{$", result.stdout, re.MULTILINE)
        if result.returncode or not start:
            raise RocemuError(result.describe(f"cannot list the tests of {path}. Build it again."))
        self.tests = [
            CTest(
                each["name"],
                each.get("command", []),
                {entry["name"]: entry["value"] for entry in each.get("properties", ())},
            )
            for each in json.JSONDecoder().raw_decode(result.stdout, start.start())[0]["tests"]
        ]

    def in_order(self) -> list[CTest]:
        """As listed, but each after those that it `DEPENDS` on."""
        places = {test.name: place for place, test in enumerate(self.tests)}
        needs = {
            place: [places[name] for name in test.listed("DEPENDS") if name in places]
            for place, test in enumerate(self.tests)
        }
        try:
            order = list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as error:
            names = ", ".join(self.tests[place].name for place in error.args[1])
            raise RocemuError(f"These tests depend on one another: {names}.") from None
        latest: dict[int, int] = {}
        for place in order:
            latest[place] = max([place, *(latest[each] for each in needs[place])])
        return [self.tests[place] for place in sorted(order, key=latest.__getitem__)]

    def run(self, test: CTest, run: Run) -> Verdict:
        """With its fixtures."""
        if test.properties.get("DISABLED"):
            return Verdict("", "it is DISABLED")
        party = self._with_fixtures(test)
        if missing := [each.name for each in party if not each.command]:
            raise ProgramFailed(f"CTest cannot find the program of {missing[0]}. Build it first.")
        declarations = "".join(each.declaration for each in party)
        with _project(declarations) as project, self._turn_of(party):
            report = Path(project, "report.xml")
            command = [self._ctest, "--test-dir", project, "--output-junit", report]
            command += ["--extra-verbose", "--test-output-truncation=head"]
            result = run(command, allow_faults=True)
            if not report.exists():
                raise ProgramFailed(result.describe("gave no report. CTest 3.24 or later does."))
            cases = list(ElementTree.parse(report).iter("testcase"))
        output = "".join(re.findall(r"^\d+: (.*\n)", result.stdout, re.MULTILINE))
        if result.faults and not test.properties.get("WILL_FAIL"):
            raise KernelFault("\n".join([f"{test.name} had a fault", *result.faults]))
        if result.returncode:
            verdicts = re.findall(
                r"Test +#\d+: (.*?) \.*\*\*\*(.*?) +[\d.]+ sec", result.stdout, re.S
            )
            told = [f"{name}: {' '.join(verdict.split())}" for name, verdict in verdicts]
            raise ProgramFailed("\n".join([*told, output[-QUOTED_CHARACTERS:].rstrip()]))
        skip = next(case for case in cases if case.get("name") == test.name).find("skipped")
        return Verdict(output, "" if skip is None else skip.get("message", "skipped"))

    @contextlib.contextmanager
    def _turn_of(self, party: list[CTest]) -> Iterator[None]:
        """Among workers, one test with a resource or a fixture runs at a time."""
        is_serial = any(test.properties.get("RUN_SERIAL") for test in party)
        with contextlib.ExitStack() as locks:
            locks.enter_context(_locked(self.path, fcntl.LOCK_EX if is_serial else fcntl.LOCK_SH))
            if any(test.listed("RESOURCE_LOCK", *_FIXTURE_ROLES) for test in party):
                locks.enter_context(_locked(self.path / FILE_NAME, fcntl.LOCK_EX))
            yield

    def _with_fixtures(self, test: CTest) -> list[CTest]:
        party = [test]
        for member in party:  # It grows.
            if required := member.listed("FIXTURES_REQUIRED"):
                helpers = (each for each in self.tests if required & each.listed(*_FIXTURE_ROLES))
                party += [each for each in helpers if each not in party]
        return party


@contextlib.contextmanager
def _project(text: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="rocemu-ctest-") as folder:
        Path(folder, FILE_NAME).write_bytes(os.fsencode(text))
        yield folder


@contextlib.contextmanager
def _locked(path: Path, mode: int) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


def _text(value: object) -> str:
    if isinstance(value, list):
        return ";".join(each.replace(";", "\\;") for each in value)
    return str(value)


def _call(command: str, *words: str) -> str:
    """A line of CMake, in which each word stays as it is."""
    fence = "=" * (1 + max(len(run) for word in words for run in re.findall("=*", word)))
    quoted = " ".join(f"[{fence}[\n{word}]{fence}]" for word in words)
    return f"{command}({quoted})\n"
