"""Compiles typed Python to LLVM IR with numba. Imported only when the cache lacks something."""

from __future__ import annotations

import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from pytest_rocemu.native import primitives
from pytest_rocemu.native.builder import Builder
from pytest_rocemu.native.numba_internals import (
    CPU_TARGET_NAME,
    AbstractTemplate,
    FunctionPass,
    Lower,
    PassManager,
    TypingRegistry,
    compiler,
    cpu,
    errors,
    funcdesc,
    load_loops_and_tuples,
    register_pass,
    typed_passes,
    types,
    typing,
    untyped_passes,
)
from pytest_rocemu.native.numba_rewrite import RouteThroughInvoke, invoke
from pytest_rocemu.native.numba_types import (
    Trace,
    description,
    lowering,
    numba_type,
    run_time_type,
)
from pytest_rocemu.native.routines import Specialisation
from pytest_rocemu.native.signatures import (
    Dynamic,
    bind,
    describe,
    fill,
    is_concrete,
    type_hints,
    values_in,
)
from pytest_rocemu.native.values import Value, boolean

TEMPLATE = "template"
_PACKAGE = __name__.rpartition(".")[0]
_typing = TypingRegistry()
_symbols = itertools.count()


class _Compiled(NamedTuple):
    descriptor: Any
    sources: dict[str, str]  # its own IR and that of all it calls, by symbol
    callees: dict[str, Specialisation]


def template_sources(
    function: Callable[..., Any], arguments: tuple[Any, ...]
) -> tuple[list[str], list[type[Value]], bool]:
    """IR in which `TEMPLATE` hands the function's results to `@result`; and their types."""
    returned: list[type[Value]] = []

    def finish(result: Any) -> list[str]:
        parts = result if isinstance(result, tuple) else (result,)
        values = [x if isinstance(x, Value) else run_time_type(x).kind(x) for x in parts]
        returned.extend(type(value) for value in values)
        return [f"call void @result({', '.join(value.typed for value in values)})", "ret void"]

    sources, compiled = _wrap(function, arguments, f"void @{TEMPLATE}", finish)
    sources[0] += f"\ndeclare void @result({', '.join(k.llvm for k in returned)}) noduplicate"
    return sources, returned, type(description(compiled.descriptor.restype)) is tuple


def routine_sources(
    function: Callable[..., Any], arguments: tuple[Any, ...], symbol: str
) -> tuple[list[str], list[Specialisation]]:
    """IR that defines `symbol` as the function with C's convention; and the routines it calls."""
    hint = type_hints(function)["return"]
    returns = ("zeroext " * (hint is boolean) + hint.llvm) if is_concrete(hint) else "void"

    def finish(result: Any) -> list[str]:
        return ["ret void" if result is None else f"ret {result.typed}"]

    sources, compiled = _wrap(function, arguments, f"{returns} @{symbol}", finish)
    return sources, list(compiled.callees.values())


def _wrap(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    head: str,
    finish: Callable[[Any], list[str]],
) -> tuple[list[str], _Compiled]:
    """numba returns through a pointer. Make a function around it that calls `finish` instead."""
    context = _target_context()
    compiled = _compile(function, tuple(map(numba_type, arguments)))
    numbers = itertools.count()
    passed = fill(arguments, lambda d: d.kind.named(f"%argument.{next(numbers)}", d.lanes))
    scratch = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), ()), "wrapper")
    builder = ir.IRBuilder(scratch.append_basic_block("entry"))
    with Trace(context, builder) as trace:
        result = _call(trace, builder, compiled.descriptor, passed)
        trace.lines += finish(trace.from_numba(compiled.descriptor.restype, result))
    parameters = ", ".join(value.typed for value in values_in(passed))
    body = str(scratch).partition("\n")[2]
    declaration = builder.module.get_global(compiled.descriptor.mangled_name)
    wrapper = f'define {head}({parameters}) nounwind "no-jump-tables"="true"\n{body}\n{declaration}'
    return [wrapper, *compiled.sources.values()], compiled


def _call(trace: Trace, builder: ir.IRBuilder, descriptor: Any, arguments: Sequence[Any]) -> Any:
    context = _target_context()
    values = [trace.to_numba(*pair) for pair in zip(descriptor.argtypes, arguments, strict=True)]
    signature = descriptor.restype(*descriptor.argtypes)
    return context.call_internal_no_propagate(builder, descriptor, signature, values)[1]


def _truth(condition: Any) -> Any:
    return boolean(condition) if isinstance(condition, Value) else bool(condition)


def _negation(condition: Any) -> Any:
    return ~boolean(condition) if isinstance(condition, Value) else not condition


def _subscript(container: Any, index: Any) -> Any:
    is_table = isinstance(container, tuple) and isinstance(index, Value)
    return primitives.choose(container, index) if is_table else container[index]


def _extreme(builtin: Callable[..., Any], pairwise: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *all: functools.reduce(pairwise, all) if values_in(all) else builtin(*all)


_BUILTINS: dict[Any, Callable[..., Any]] = {
    bool: _truth,
    operator.not_: _negation,
    operator.getitem: _subscript,
    min: _extreme(min, primitives.minimum),
    max: _extreme(max, primitives.maximum),
}


def _resolve(operands: Sequence[Any]) -> tuple[Any, list[Any] | None]:
    """Perform `invoke(*operands)` if it is primitive. Else, the callee and its arguments."""
    callee, names, *arguments = operands
    if isinstance(callee, tuple):
        callee, *arguments = *callee, *arguments
    first_keyword = len(arguments) - len(names)
    positional, keywords = (
        arguments[:first_keyword],
        dict(zip(names, arguments[first_keyword:], strict=True)),
    )
    is_python = inspect.isfunction(callee) and not callee.__module__.startswith(_PACKAGE)
    if is_python and not hasattr(callee, "is_primitive"):
        return callee, bind(callee, positional, keywords)
    return _BUILTINS.get(callee, callee)(*positional, **keywords), None


def _compile_call(callee: Callable[..., Any], arguments: list[Any]) -> _Compiled:
    return _compile(callee, tuple(map(numba_type, describe(arguments))))


@functools.cache
def _result_type(operand_types: tuple[Any, ...]) -> Any:
    operands = fill(tuple(map(description, operand_types)), lambda d: d.kind.named("%x", d.lanes))
    with Builder():
        result, arguments = _resolve(operands)
    if arguments is None:
        return numba_type(result)
    return _compile_call(result, arguments).descriptor.restype


@_typing.register_global(invoke)
class _InvokeTyping(AbstractTemplate):
    def generic(self, operand_types: tuple[Any, ...], keywords: Any) -> Any:
        try:
            return _result_type(tuple(operand_types))(*operand_types)
        except (TypeError, AttributeError, LookupError) as error:
            raise errors.TypingError(f"{type(error).__name__}: {error}") from error


@lowering.lower(invoke, types.VarArg(types.Any))
def _lower_invoke(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
    with Trace(context, builder) as trace:
        operands = [trace.from_numba(*pair) for pair in zip(signature.args, values, strict=True)]
        result, arguments = _resolve(operands)
        if arguments is None:
            return trace.to_numba(signature.return_type, result)
        compiled = _compile_call(result, arguments)
        context.sources.update(compiled.sources)
        context.callees.update(compiled.callees)
        return _call(trace, builder, compiled.descriptor, arguments)


class _TypingContext(typing.Context):
    def load_additional_registries(self) -> None:
        self.install_registry(_typing)


class _TargetContext(cpu.CPUContext):
    """Loads loops and tuples only: all of numba's library takes a second."""

    def load_additional_registries(self) -> None:
        load_loops_and_tuples()
        self.install_registry(lowering)

    def create_module(self, name: str) -> ir.Module:
        return ir.Module(name)

    def add_linking_libs(self, libraries: Any) -> None:
        """Callees are linked as text instead: see `sources`."""


@functools.cache
def _target_context() -> Any:
    context = _TargetContext(_TypingContext(), CPU_TARGET_NAME)
    context.enable_nrt = False
    context.sources, context.callees = {}, {}
    return context


class _Collector:
    """Stands in for numba's code library, which would optimise and load each function."""

    create_ir_module = ir.Module


@register_pass(mutates_CFG=True, analysis_only=False)
class _LowerToText(FunctionPass):
    _name = "rocemu_lower_to_text"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        context = state.targetctx
        context.sources, context.callees = {}, {}  # what the function turns out to call
        symbol = f"{state.func_id.func_name.strip('<>')}.{next(_symbols)}"
        descriptor = funcdesc.PythonFunctionDescriptor.from_specialized_function(
            state.func_ir, state.typemap, state.return_type, state.calltypes,
            mangler=lambda *names, **options: symbol, inline=True, noalias=False, abi_tags=(),
        )  # fmt: skip
        lower = Lower(context, _Collector(), descriptor, state.func_ir, metadata=state.metadata)
        lower.lower_normal_function(descriptor)
        declarations = [callee.declaration for callee in context.callees.values()]
        sources = context.sources | {symbol: "\n".join([str(lower.module), *declarations])}
        state.cr = _Compiled(descriptor, sources, context.callees)
        return True


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        passes = PassManager("rocemu")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            RouteThroughInvoke,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            _LowerToText,
        ):
            passes.add_pass(step, step.name())
        passes.finalize()
        return [passes]


@functools.cache
def _compile(function: Callable[..., Any], argument_types: tuple[Any, ...]) -> _Compiled:
    hint: Any = type_hints(function).get("return")
    is_scalar = all(
        d.lanes == 1 for d in map(description, argument_types) if isinstance(d, Dynamic)
    )
    returns = numba_type(Dynamic(hint)) if is_concrete(hint) and is_scalar else None
    flags = compiler.Flags()
    flags.forceinline = True
    context = _target_context()
    pipeline = _Pipeline(context.typing_context, context, None, argument_types, returns, flags, {})
    compiled: _Compiled = pipeline.compile_extra(function)
    return compiled
