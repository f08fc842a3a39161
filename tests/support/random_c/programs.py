"""Random statements, functions and whole programs. A seed decides a program and its inputs."""

import functools
import itertools
import random
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.support.random_c.expressions import Scope, Variable
from tests.support.random_c.values import (
    F16,
    F32,
    INTEGERS,
    TYPES,
    U16,
    U32,
    Type,
    random_bits,
    random_literal,
)

GRID, BLOCK = 2, 75  # every workgroup ends in a partial wave
OUTPUTS = (*(f"{type}_0" for type in TYPES), "hash")

_ARRAY_LENGTHS = (3, 4, 8, 13, 40)
_MAX_NESTING = 3
_MAX_TRIPS = 5
_LANES = GRID * BLOCK


class Function(NamedTuple):
    name: str
    result: Type
    parameters: tuple[Variable, ...]


def kernel_name(seed: int) -> str:
    return f"kernel_{seed}"


@functools.cache
def inputs(seed: int) -> np.ndarray:
    """A row for each lane, with the bits of one value of each type."""
    rng = random.Random(seed)
    return np.array([[random_bits(rng, type) for type in TYPES] for _ in range(_LANES)], np.uint64)


def translation_unit(seeds: Iterable[int]) -> str:
    """One C file with a kernel for each seed, which builds for a GPU and for the host."""
    sizes = {"GRID": GRID, "BLOCK": BLOCK, "INPUTS": len(TYPES), "OUTPUTS": len(OUTPUTS)}
    lines = [f"#define {name} {value}" for name, value in sizes.items()]
    lines.append(Path(__file__).with_name("prelude.h").read_text())
    for seed in seeds:
        lines += _Program(seed).lines()
    return "\n".join(lines) + "\n"


def _braced(head: str, body: Iterable[str], tail: str = "") -> list[str]:
    return [f"{head} {{".lstrip(), *(f"  {line}" for line in body), f"}}{tail}"]


def _hashed(type: Type, value: str) -> str:
    return f"hash = mix(hash, {type}_bits({value}));"


class _Program:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.rng = random.Random(seed)
        self.functions: list[Function] = []
        self.numbers = itertools.count(1)
        self.result: Type | None = None  # of the function being written

    def lines(self) -> list[str]:
        element = self.rng.choice(INTEGERS)
        table = Variable(f"table_{self.seed}", element, uniform=True, writable=False, length=7)
        entries = ", ".join(random_literal(self.rng, table.type) for _ in range(table.length))
        lines = [f"static const {table.type} {table.name}[] = {{{entries}}};"]
        scope = Scope(self.rng, (table,))
        for _ in range(self.rng.randint(0, 2)):
            lines += self._function(scope)
        name = f"program_{self.seed}"
        head = f"static void {name}(const u64* own, const u64* shared, u64* out)"
        lines += _braced(head, self._main(scope))
        return [*lines, f"KERNEL({kernel_name(self.seed)}, {name})", ""]

    def _main(self, scope: Scope) -> list[str]:
        self.result = None
        lines = ["u64 hash = 0;"]
        for column, type in enumerate(TYPES):
            own = Variable(f"{type}_0", type)
            shared = Variable(f"{type}_shared", type, uniform=True, writable=False)
            lines.append(f"{type} {own.name} = {type}_from_bits(own[{column}]);")
            lines.append(f"{type} {shared.name} = {type}_from_bits(shared[{column}]);")
            scope = scope.including(own, shared)
        for _ in range(self.rng.randint(1, 2)):
            array = self._array()
            lines += self._filled(scope, array)
            scope = scope.including(array)
        lines += self._block(scope, self.rng.randint(5, 9), nesting=0, in_loop=False)
        for array in (variable for variable in scope.variables if variable.length):
            lines.append(_hashed(array.type, scope.place(array)))
        results = [*(f"{type}_bits({type}_0)" for type in TYPES), "hash"]
        return lines + [f"out[{column}] = {value};" for column, value in enumerate(results)]

    def _function(self, scope: Scope) -> list[str]:
        """A function that may change the caller's array through a pointer, and return early."""
        self.result = result = self.rng.choice(TYPES)
        scalars = [self._scalar() for _ in range(self.rng.randint(2, 6))]
        parameters = (*scalars, self._array()._replace(length=min(_ARRAY_LENGTHS)))
        scope = scope.including(*parameters)
        function = Function(f"{self._name('function')}_{self.seed}", result, parameters)
        declared = ", ".join(f"{p.type}{'*' if p.length else ''} {p.name}" for p in parameters)
        attribute = "__attribute__((noinline)) " if self.rng.random() < 0.8 else ""
        body = [
            "u64 hash = 0;",
            *self._block(scope, self.rng.randint(1, 3), nesting=1, in_loop=False),
            self._return(scope),
        ]
        self.functions.append(function)
        return _braced(f"{attribute}static {result} {function.name}({declared}, u64* trace)", body)

    def _block(self, scope: Scope, count: int, nesting: int, in_loop: bool) -> list[str]:
        lines = []
        for _ in range(count):
            roll = self.rng.random()
            if roll < 0.1:
                # Never assigned again, so it stays uniform in divergent code.
                value = self._scalar()._replace(uniform=True, writable=False)
                start = scope.uniform().expression(value.type, 2)
                lines += [f"{value.type} {value.name} = {start};", _hashed(value.type, value.name)]
                scope = scope.including(value)
            elif roll < 0.45 - 0.1 * nesting and nesting < _MAX_NESTING:
                compound = self.rng.choice(
                    [self._if, self._if, self._loop, self._loop, self._switch]
                )
                lines += compound(scope, nesting + 1, in_loop)
            elif roll < 0.5 and (in_loop or self.result):
                exits = ["break;", "continue;"] if in_loop else []
                exits += [self._return(scope)] if self.result else []
                lines += _braced(f"if ({scope.condition(1)})", [self.rng.choice(exits)])
            elif roll < 0.6 and self.functions:
                lines += self._call(scope)
            elif roll > 0.93:
                lines += self._packed(scope)
            else:
                lines += self._assignment(scope)
        return lines

    def _body(self, scope: Scope, nesting: int, in_loop: bool) -> list[str]:
        return self._block(scope, self.rng.randint(1, 3), nesting, in_loop)

    def _if(self, scope: Scope, nesting: int, in_loop: bool) -> list[str]:
        test = scope.sometimes_uniform().condition(1)
        lines = _braced(f"if ({test})", self._body(scope, nesting, in_loop))
        if self.rng.random() < 0.5:
            lines += _braced("else", self._body(scope, nesting, in_loop))
        return lines

    def _loop(self, scope: Scope, nesting: int, in_loop: bool) -> list[str]:
        counter = Variable(self._name("index"), U32, writable=False)
        i, limit = counter.name, self._name("limit")
        trips = f"{scope.sometimes_uniform().expression(U32, 1)} % {_MAX_TRIPS}"
        scope = scope.including(counter)
        body = self._body(scope, nesting, in_loop=True)
        if self.rng.random() < 0.7:
            return _braced(f"for (u32 {i} = 0, {limit} = {trips}; {i} <= {limit}; ++{i})", body)
        again = f" while (++{i} < {_MAX_TRIPS} && {scope.condition(1)});"
        return [f"u32 {i} = 0;", *_braced("do", body, again)]

    def _switch(self, scope: Scope, nesting: int, in_loop: bool) -> list[str]:
        cases = []
        for label in [*(f"case {n}:" for n in self.rng.sample(range(5), 2)), "default:"]:
            falls_through = self.rng.random() < 0.3
            body = self._block(scope, 1, nesting, in_loop)
            cases += _braced(label, body, "" if falls_through else " break;")
        return _braced(f"switch ({scope.sometimes_uniform().expression(U32, 1)} % 5)", cases)

    def _call(self, scope: Scope) -> list[str]:
        function = self.rng.choice(self.functions)
        *scalars, pointer = function.parameters
        arrays = [v for v in scope.variables if v.length and v.writable and v.type == pointer.type]
        array = arrays[0] if arrays else self._array()._replace(type=pointer.type)
        lines = [] if arrays else self._filled(scope, array)
        arguments = ", ".join(scope.expression(scalar.type, 1) for scalar in scalars)
        result = self._scalar()._replace(type=function.result)
        lines.append(
            f"{result.type} {result.name} = {function.name}({arguments}, {array.name}, &hash);"
        )
        for output in (result, array):
            lines.append(_hashed(output.type, scope.place(output)))
        return lines

    def _packed(self, scope: Scope) -> list[str]:
        type = self.rng.choice([U16, U32, F16, F32])
        a, b = (
            f"({type}x2){{{scope.expression(type, 1)}, {scope.expression(type, 0)}}}" for _ in "ab"
        )
        pair, swizzle = self._name("pair"), self.rng.choice(["xy", "yx", "xx", "yy"])
        return [
            f"{type}x2 {pair} = {a};",
            f"{pair} = {pair}.{swizzle} {self.rng.choice('+-*')} {b};",
            *(_hashed(type, f"{pair}.{half}") for half in "xy"),
        ]

    def _assignment(self, scope: Scope) -> list[str]:
        writable = [variable for variable in scope.variables if variable.writable]
        (target,) = self.rng.choices(writable, [3 if v.length else 1 for v in writable])
        place = scope.place(target)
        lines = [f"{place} = {scope.expression(target.type, self.rng.randint(1, 3))};"]
        if self.rng.random() < 0.6:
            lines.append(_hashed(target.type, place))
        return lines

    def _return(self, scope: Scope) -> str:
        assert self.result
        return f"return *trace = mix(*trace, hash), {scope.expression(self.result, 2)};"

    def _filled(self, scope: Scope, array: Variable) -> list[str]:
        index = Variable(self._name("index"), U32, writable=False)
        i, start = index.name, scope.including(index).expression(array.type, 1)
        return [
            f"{array.type} {array.name}[{array.length}];",
            f"for (u32 {i} = 0; {i} < {array.length}; ++{i})",
            f"  {array.name}[{i}] = {array.type}_from_bits({array.type}_bits({start}) + {i});",
        ]

    def _scalar(self) -> Variable:
        return Variable(self._name("value"), self.rng.choice(TYPES))

    def _array(self) -> Variable:
        length = self.rng.choice(_ARRAY_LENGTHS)
        return Variable(self._name("array"), self.rng.choice(TYPES), length=length)

    def _name(self, stem: str) -> str:
        return f"{stem}{next(self.numbers)}"
