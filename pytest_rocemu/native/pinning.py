"""Spells float arithmetic as x86 instructions, so that it gives the same NaN wherever it stands.

LLVM swaps operands and folds signs and constants as the surrounding code suits it, which changes
a NaN's sign and payload. An x86 instruction always passes on its first NaN operand.
"""

import re
from typing import NamedTuple

from pytest_rocemu.native.builder import Builder

_TYPE = r"(?P<type><(?P<lanes>16|32|64) x (?:float|double)>|float|double)"
_HALF = r"(?P<type><\d+ x half>|half)"
_OPERAND = r"splat \([^)]*\)|<[^>]*>|[^\s,)]+"
_FLAGS = r"(?: nnan| ninf| nsz)*"
_OPERATION = rf"f(?P<operation>add|sub|mul|div){_FLAGS}"
_PURE = "nounwind willreturn memory(none)"


def _assignment(expression: str) -> re.Pattern[str]:
    return re.compile(rf"^(?P<name>%\S+) = {expression}$", re.MULTILINE)


_HALF_ARITHMETIC = _assignment(rf"{_OPERATION} {_HALF} (?P<a>{_OPERAND}), (?P<b>{_OPERAND})")
_ARITHMETIC = _assignment(rf"{_OPERATION} {_TYPE} (?P<a>{_OPERAND}), (?P<b>{_OPERAND})")
_FMA = _assignment(
    rf"call{_FLAGS} {_TYPE} @llvm\.fma\("
    + ", ".join(rf"(?P=type) (?P<{operand}>{_OPERAND})" for operand in "abc")
    + r"\)"
)
_WIDENING = _assignment(rf"(?P<widening>fpext .* to {_TYPE})")


class VectorUnit(NamedTuple):
    register_bits: int
    has_fma: bool


def pin_nans(source: str, unit: VectorUnit) -> str:
    source = _WIDENING.sub(lambda line: _Rewrite(line, unit).widening(), source)
    source = _HALF_ARITHMETIC.sub(_in_single_precision, source)
    source = _ARITHMETIC.sub(lambda line: _Rewrite(line, unit).arithmetic(), source)
    return _FMA.sub(lambda line: _Rewrite(line, unit).fma(), source)


def _in_single_precision(line: re.Match[str]) -> str:
    name, half, single = line["name"], line["type"], line["type"].replace("half", "float")
    return "\n".join([
        *(f"{name}.{operand} = fpext {half} {line[operand]} to {single}" for operand in "ab"),
        f"{name}.wide = f{line['operation']} {single} {name}.a, {name}.b",
        f"{name} = fptrunc {single} {name}.wide to {half}",
    ])  # fmt: skip


class _Rewrite(Builder):
    """The lines that take the place of one."""

    def __init__(self, line: re.Match[str], unit: VectorUnit) -> None:
        super().__init__(prefix=line["name"].removeprefix("%") + ".pin")
        self._line, self._unit = line, unit
        self._type, self._lanes = line["type"], int(line["lanes"] or 1)
        bits, precision = (32, "s") if "float" in self._type else (64, "d")
        self._suffix = ("s" if self._lanes == 1 else "p") + precision
        self._register_lanes = min(self._lanes, unit.register_bits // bits)

    def widening(self) -> str:
        """A narrowing would cancel it, and leave a signalling NaN as it was."""
        return self._ending_in(self._hidden(self.assign(self._line["widening"])))

    def arithmetic(self) -> str:
        mnemonic = self._line["operation"] + self._suffix
        if self._unit.register_bits == 128:
            form = f"{mnemonic} $2, $0", "=x,0,x"
        elif self._unit.register_bits == 512 and self._lanes > 1:
            form = f"v{mnemonic} $2, $1, $0", "=v,v,v"
        else:  # The assembler would swap operands too, for the shorter of two encodings.
            form = f"{{vex3}} v{mnemonic} $2, $1, $0", "=x,x,x"
        return self._ending_in(self._assembly(*form, self._line["a"], self._line["b"]))

    def fma(self) -> str:
        operands = self._line.group("a", "b", "c")
        if self._unit.has_fma:
            form = f"vfmadd231{self._suffix} $2, $1, $0", "=v,v,v,0"
            return self._ending_in(self._assembly(*form, *operands))
        arguments = ", ".join(f"{self._type} {self._hidden(operand)}" for operand in operands)
        return self._ending_in(self.assign(f"call {self._type} @llvm.fma({arguments})"))

    def _hidden(self, value: str) -> str:
        return self._assembly("", "=v,0", value)

    def _assembly(self, instruction: str, constraints: str, *operands: str) -> str:
        """Apply `instruction` to one host register of lanes at a time."""
        whole, result = self._type, "poison"
        part = whole.replace(f"<{self._lanes} ", f"<{self._register_lanes} ")

        def call(*values: str) -> str:
            arguments = ", ".join(f"{part} {value}" for value in values)
            callee = f'asm "{instruction}", "{constraints}"'
            return self.assign(f"call {part} {callee}({arguments}) {_PURE}")

        if part == whole:
            return call(*operands)
        for first in range(0, self._lanes, self._register_lanes):
            extract = f"call {part} @llvm.vector.extract({whole} {{}}, i64 {first})"
            done = call(*(self.assign(extract.format(operand)) for operand in operands))
            places = f"{whole} {result}, {part} {done}, i64 {first}"
            result = self.assign(f"call {whole} @llvm.vector.insert({places})")
        return result

    def _ending_in(self, result: str) -> str:
        return "\n".join(self.lines).replace(f"{result} =", f"{self._line['name']} =")
