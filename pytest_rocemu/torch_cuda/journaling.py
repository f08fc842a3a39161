"""Tells a profiler of each operator, with the call in the user's source that led to it."""

import ast
import contextlib
import functools
import itertools
import linecache
from collections.abc import Iterator
from types import FrameType, ModuleType

import torch

from pytest_rocemu.library.gpus import current_gpus
from pytest_rocemu.runtime import journal
from pytest_rocemu.runtime.journal import Scope
from pytest_rocemu.runtime.recorder import Recorder
from pytest_rocemu.torch_cuda import current_ordinal, shim
from pytest_rocemu.torch_cuda.internals import scope_name
from pytest_rocemu.torch_cuda.ranges import CallStack, OperatorRange, callers, is_the_users

calls_of_python = CallStack()


class OperatorJournal:
    """For GPUs that have no `TorchDevice` to keep their operators."""

    def __init__(self) -> None:
        shim.record_calls()

    @contextlib.contextmanager
    def watch(self, name: str) -> Iterator[None]:
        operator, gpus = calls_of_python.open_range(name), current_gpus()
        if not gpus:
            yield
            return
        device = gpus.device(current_ordinal())
        before = device.dispatches[-1].id if device.dispatches else -1
        yield
        later = itertools.takewhile(lambda each: each.id > before, reversed(device.dispatches))
        operator.dispatches = list(later)[::-1]
        note_operator(device.client.recorder, operator)


def note_operator(recorder: Recorder, operator: OperatorRange) -> None:
    """Call this while the operator's callers are still on the stack."""
    if not operator.dispatches or not journal.wants("torch"):
        return
    opened = itertools.takewhile(bool, map(shim.open_call, itertools.count()))
    parted = (text.decode().partition(" ") for text in opened)
    calls = [(name, int(number)) for number, _, name in parted]
    if not calls or calls[-1][0] != operator.name.partition(".")[0]:
        calls.append((operator.name, 0))
    frame = next((frame for frame in callers() if is_the_users(frame) or scope_name(frame)), None)
    if frame and is_the_users(frame) and (builtin := _builtin_called_by(frame)):
        calls.insert(0, (builtin, calls[0][1]))
    own = (Scope(name, operator.file, operator.line, number) for name, number in calls)
    recorder.note_operator("torch", [*operator.scopes, *own], operator.dispatches)


def _builtin_called_by(frame: FrameType) -> str | None:
    """`x.sum()` and `torch.sum(x)` are written in C and have no frames, so read the source."""
    positions = itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None)
    _, end_line, _, end_column = next(positions)
    if not (callee := _callees_in(frame.f_code.co_filename).get((end_line, end_column))):
        return None
    first, *rest = ast.unparse(callee).split(".")
    owner = frame.f_globals.get(first)
    if isinstance(owner, ModuleType) and all(map(str.isidentifier, rest)):
        return ".".join([owner.__name__, *rest])
    return f"torch.Tensor.{callee.attr}" if hasattr(torch.Tensor, callee.attr) else None


@functools.cache
def _callees_in(file: str) -> dict[tuple[int | None, int | None], ast.Attribute]:
    """By where each call ends."""
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    except (SyntaxError, ValueError):
        return {}
    return {
        (node.end_lineno, node.end_col_offset): node.func
        for node in nodes
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    }
