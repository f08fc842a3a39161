"""Tells a profiler of each operator, with the call in the user's source that led to it."""

import ast
import functools
import itertools
import linecache
from types import FrameType, ModuleType

import torch

from pytest_rocemu.frontends.torch.internals import scope_name
from pytest_rocemu.frontends.torch.ranges import OperatorRange, callers, is_the_users
from pytest_rocemu.runtime import journal
from pytest_rocemu.runtime.journal import Scope
from pytest_rocemu.runtime.recorder import Recorder


def note_operator(recorder: Recorder, operator: OperatorRange) -> None:
    """Call this while the operator's callers are still on the stack."""
    if not operator.dispatches or not journal.wants("torch"):
        return
    names = [operator.name]
    frame = next((frame for frame in callers() if is_the_users(frame) or scope_name(frame)), None)
    if frame and is_the_users(frame) and (builtin := _builtin_called_by(frame)):
        names.insert(0, builtin)
    own = (Scope(name, operator.file, operator.line, 0) for name in names)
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
