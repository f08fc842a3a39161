"""The fixtures that build and run whole programs."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_rocemu.plugin.device import device_options
from pytest_rocemu.plugin.tools import missing_tool
from pytest_rocemu.targets import Target

if TYPE_CHECKING:
    from pytest_rocemu.library.programs import ProgramResult, Word

_UNCHECKED: pytest.StashKey[list[ProgramResult]] = pytest.StashKey()


@pytest.fixture
def rocemu_run(
    request: pytest.FixtureRequest, rocemu_target: Target
) -> Iterator[Callable[..., ProgramResult]]:
    """Run a program on an emulated GPU, and return its output and its dispatches.

    A kernel fault fails the test, and so does a non-zero exit status that the test never reads.
    """
    from pytest_rocemu.library.programs import run_program

    unchecked = request.node.stash[_UNCHECKED] = []

    def run(
        command: Word | Sequence[Word], *arguments: Word, check: bool | None = None, **options: Any
    ) -> ProgramResult:
        __tracebackhide__ = True
        words: Sequence[Any] = command if isinstance(command, list | tuple) else [command]
        result = run_program(
            [*words, *arguments],
            rocemu_target,
            device_options=device_options(request.node),
            on_end=functools.partial(list_failed_calls, request.node, ""),
            **options,
        )
        if check:
            result.check_returncode()
        elif check is None:
            unchecked.append(result)
        return result

    yield run
    _check_unread(unchecked)  # Those that other fixtures ran as they ended.


def list_failed_calls(item: pytest.Item, name: str, result: ProgramResult) -> None:
    lines = (
        text + f" ({count} times)" * (count > 1) for text, count in result.failed_calls.items()
    )
    item.add_report_section("call", f"failed calls of {name or result.args[0]}", "\n".join(lines))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    try:
        yield
        _check_unread(item.stash.get(_UNCHECKED, []))
    finally:
        item.stash.get(_UNCHECKED, []).clear()


def _check_unread(results: list[ProgramResult]) -> None:
    __tracebackhide__ = True
    for result in results:
        if not result.status_was_read:
            result.check_returncode()


@pytest.fixture
def rocemu_hipcc(
    request: pytest.FixtureRequest, rocemu_target: Target, tmp_path: Path
) -> Callable[..., Path]:
    """Build a HIP program from a file or from source text, and return the executable's path."""
    from pytest_rocemu.frontends.hipcc import build_program
    from pytest_rocemu.toolchain.programs.build import NoCompiler

    built: list[Path] = []

    def build(
        source: str | os.PathLike[str], *, targets: Iterable[str | Target] = (), **options: Any
    ) -> Path:
        __tracebackhide__ = True
        folder = tmp_path / f"hipcc-{len(built)}"
        folder.mkdir()
        built.append(folder)
        if isinstance(source, str) and ("{" in source or "\n" in source):
            path = folder / "program.hip"
            path.write_text(source)
        elif not (path := request.path.parent / source).exists():
            path = Path(source)
        try:
            return build_program(path, folder / path.stem, targets or rocemu_target, **options)
        except NoCompiler as error:
            missing_tool(str(error))

    return build
