"""Rewrites numba's IR so that every operator, attribute and call is a call of `invoke`.

numba then infers types and lowers control flow as usual, while our values decide what each
operation means. Its own rules would widen 32-bit integers and know no f16.
"""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_rocemu.native.numba_internals import FunctionPass, ir, register_pass
from pytest_rocemu.native.numba_types import Constant


def invoke(callee: Any, keywords: tuple[str, ...], *arguments: Any) -> Any:
    """Stands for `callee(*arguments)`, of which the last are named by `keywords`."""


@register_pass(mutates_CFG=False, analysis_only=False)
class RouteThroughInvoke(FunctionPass):
    _name = "rocemu_route_through_invoke"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        ranges = {
            statement.target.name
            for block in state.func_ir.blocks.values()
            for statement in block.find_insts(ir.Assign)
            if isinstance(statement.value, ir.Global) and statement.value.value is range
        }
        for block in state.func_ir.blocks.values():
            block.body = list(_Rewriter(block, ranges).statements())
        return True


class _Rewriter:
    def __init__(self, block: ir.Block, ranges: set[str]) -> None:
        self._block = block
        self._ranges = ranges  # numba's own `range` drives loops
        self._preamble: list[ir.Assign] = []

    def statements(self) -> Iterator[ir.Stmt]:
        for statement in self._block.body:
            self._loc, self._preamble = statement.loc, []
            rewritten = self._statement(statement)
            yield from self._preamble
            yield rewritten

    def _statement(self, statement: ir.Stmt) -> ir.Stmt:
        if isinstance(statement, ir.SetItem):
            operands = [statement.target, statement.index, statement.value]
            return self._assignment(self._invoke(self._constant(operator.setitem), operands))
        if isinstance(statement, ir.SetAttr):
            operands = [statement.target, self._constant(statement.attr), statement.value]
            return self._assignment(self._invoke(self._constant(setattr), operands))
        if isinstance(statement, ir.Assign) and statement.target.name not in self._ranges:
            statement.value = self._expression(statement.value)
        return statement

    def _expression(self, node: Any) -> Any:
        if isinstance(node, ir.Const) and isinstance(node.value, tuple):
            return ir.Expr.build_tuple([self._constant(part) for part in node.value], self._loc)
        if isinstance(node, ir.Const | ir.Global | ir.FreeVar) and node.value is not None:
            return ir.Global("constant", Constant(node.value), self._loc)
        if not isinstance(node, ir.Expr):
            return node
        if node.op == "call" and node.func.name not in self._ranges:
            names, values = zip(*node.kws, strict=True) if node.kws else ((), ())
            return self._invoke(node.func, [*node.args, *values], names)
        if node.op in ("binop", "inplace_binop"):
            function = node.fn if node.op == "binop" else node.immutable_fn
            return self._invoke(self._constant(function), [node.lhs, node.rhs])
        if node.op == "unary":
            return self._invoke(self._constant(node.fn), [node.value])
        if node.op == "getitem":
            return self._invoke(self._constant(operator.getitem), [node.value, node.index])
        if node.op == "getattr":
            return self._invoke(self._constant(getattr), [node.value, self._constant(node.attr)])
        return node

    def _assignment(self, value: Any) -> ir.Assign:
        return ir.Assign(value, self._block.scope.make_temp(self._loc), self._loc)

    def _variable(self, name: str, value: Any) -> ir.Var:
        self._preamble.append(self._assignment(ir.Global(name, value, self._loc)))
        return self._preamble[-1].target

    def _constant(self, constant: Any) -> ir.Var:
        return self._variable("constant", Constant(constant))

    def _invoke(self, callee: ir.Var, arguments: list[ir.Var], names: Sequence[str] = ()) -> Any:
        operands = [callee, self._constant(tuple(names)), *arguments]
        return ir.Expr.call(self._variable("invoke", invoke), operands, (), self._loc)
