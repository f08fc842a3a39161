"""Random C expressions without side effects or undefined behaviour.

In a template, `{x}` is a new operand of the result's type, `{n}` one of type u32, `{k}` a literal,
`{test}` a condition, `{T}` the type, `{W}` its wrapping type and `{top}` its highest bit's index.
"""

import random
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from tests.support.random_c.values import F16, FLOATS, INTEGERS, TYPES, U32, Type, random_literal

_INTEGER = (
    *(f"({{W}}){{x}} {operator} ({{W}}){{x}}" for operator in "++--**&|^"),
    "({W}){x} * ({W}){x} + ({W}){x}",
    "({W}){x} + ({W}){x} + ({W}){x}",
    "({x} & {k}) | ({x} & ~{x})",
    "~{x}",
    "-({W}){x}",
    "({W}){x} << ({n} & {top})",
    "{x} >> ({n} & {top})",
    "(({W}){x} << ({k} & {top})) + ({W}){x}",
    "({x} >> ({k} & {top})) & ((({W})1 << ({k} & {top})) - 1)",
    "__builtin_rotateleft{bits}({x}, {n})",
    "{T}_div({x}, {x})",
    "{T}_rem({x}, {x})",
    "{T}_div({x}, {k})",
    "{T}_rem({x}, {k})",
    "(unsigned __int128){x} * (unsigned __int128){x} >> {bits}",
    # A 24-bit product. Not by masks, which LLVM 22 wrongly drops when it makes a v_mad_u64_u32.
    "((u32){x} >> 8) * ((u32){x} >> 8)",
    *(
        f"__builtin_elementwise_{name}({{x}}, {{x}})"
        for name in ("min", "max", "add_sat", "sub_sat")
    ),
    "__builtin_elementwise_min(__builtin_elementwise_max({x}, {x}), {x})",
    "__builtin_popcountg((u{bits}){x})",
    "__builtin_clzg((u{bits}){x}, {bits})",
    "__builtin_ctzg((u{bits}){x}, {bits})",
    "__builtin_bitreverse{bits}({x})",
    "__builtin_bswap64({x}) >> (64 - {bits})",
    "{T}_carry({x}, {x}) + ({W}){x}",
    "{T}_overflow({x}, {x}) + ({W}){x}",
    "{test}",
    "{test} ? {x} : {x}",
)
_FLOAT = (
    *(f"{{x}} {operator} {{x}}" for operator in "+++---***/"),
    "-{x}",
    *(f"__builtin_elementwise_{name}({{x}})" for name in ("abs", "floor", "ceil", "trunc")),
    *(f"__builtin_elementwise_{name}({{x}})" for name in ("roundeven", "round")),
    *(f"__builtin_elementwise_{name}({{x}}, {{x}})" for name in ("minimum", "maximum")),
    # These two may return either zero; adding +0 settles it.
    *(f"__builtin_elementwise_{name}({{x}}, {{x}}) + ({{T}})0" for name in ("minnum", "maxnum")),
    "__builtin_elementwise_copysign({x}, {T}_from_bits({T}_bits({x})))",
    "{test} ? {x} : {x}",
)
# In half precision the GPU's square root is not correctly rounded, nor every host's fma.
_WIDE_FLOAT = (
    *_FLOAT,
    *["__builtin_elementwise_fma({x}, {x}, {x})"] * 3,
    "__builtin_elementwise_sqrt(__builtin_elementwise_abs({x}))",
    "__builtin_ldexp{suffix}({x}, (i8){n})",
)
_COMPARISONS = ("<", "<=", ">", ">=", "<", ">", "==", "!=")


class Variable(NamedTuple):
    name: str
    type: Type
    uniform: bool = False  # the same in all lanes, so the compiler may use scalar instructions
    writable: bool = True
    length: int = 0  # of an array


@dataclass(frozen=True)
class Scope:
    """The variables in sight, and the expressions that can be made from them."""

    rng: random.Random
    variables: tuple[Variable, ...]

    def including(self, *variables: Variable) -> "Scope":
        return replace(self, variables=self.variables + variables)

    def uniform(self) -> "Scope":
        return replace(self, variables=tuple(v for v in self.variables if v.uniform))

    def sometimes_uniform(self) -> "Scope":
        return self.uniform() if self.rng.random() < 0.15 else self

    def place(self, variable: Variable) -> str:
        """The variable, or an element of it."""
        if not variable.length:
            return variable.name
        return f"{variable.name}[{self._leaf(U32, scalar=True)} % {variable.length}]"

    def expression(self, type: Type, depth: int) -> str:
        """An expression of exactly this type: the cast also drops any excess precision."""
        roll = self.rng.random()
        if depth == 0 or roll < 0.1:
            return self._leaf(type)
        if roll < 0.25:
            source = self.rng.choice(TYPES)
            return self._converted(self.expression(source, depth - 1), source, type)
        templates = _INTEGER if type in INTEGERS else _FLOAT if type == F16 else _WIDE_FLOAT
        scope = self.sometimes_uniform()
        fields = {
            "x": lambda: scope.expression(type, depth - 1),
            "n": lambda: scope.expression(U32, depth - 1),
            "k": lambda: random_literal(self.rng, type),
            "test": lambda: scope.condition(depth - 1),
            "T": lambda: type,
            "W": lambda: type.wrapping,
            "bits": lambda: type.bits,
            "top": lambda: type.bits - 1,
            "suffix": lambda: "f" if type.bits == 32 else "",
        }
        template = self.rng.choice(templates)
        text = re.sub(r"\{([A-Za-z]+)\}", lambda field: str(fields[field[1]]()), template)
        return f"({type})({text})"

    def condition(self, depth: int) -> str:
        roll = self.rng.random()
        if depth and roll < 0.25:
            operator = self.rng.choice(["&&", "||", "^"])
            return f"({self.condition(depth - 1)} {operator} !{self.condition(depth - 1)})"
        if roll < 0.35:
            value = self.expression(self.rng.choice(FLOATS), depth)
            # Any classes of number, but either both kinds of NaN or neither.
            classes = self.rng.getrandbits(8) << 2 | self.rng.choice([0, 3])
            return f"__builtin_isfpclass({value}, {classes})"
        type = self.rng.choice(TYPES)
        left, right = self.expression(type, depth), self.expression(type, depth)
        return f"({left} {self.rng.choice(_COMPARISONS)} {right})"

    def _leaf(self, type: Type, scalar: bool = False) -> str:
        candidates = [v for v in self.variables if not (scalar and v.length)]
        if not candidates or self.rng.random() < 0.15:
            return random_literal(self.rng, type)
        alike = [variable for variable in candidates if variable.type == type]
        pool = alike if alike and self.rng.random() < 0.85 else candidates
        (variable,) = self.rng.choices(pool, [1 if v.uniform else 5 for v in pool])
        return self._converted(self.place(variable), variable.type, type)

    def _converted(self, text: str, source: Type, type: Type) -> str:
        if source == type:
            return text
        if source.bits == type.bits and self.rng.random() < 0.3:
            return f"{type}_from_bits({source}_bits({text}))"
        if source in FLOATS and type in INTEGERS:
            return f"{type}_of_{source}({text})"
        return f"({type}){text}"
