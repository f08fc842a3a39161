"""Turns the optimised IR of a scalar function into branch-free IR for any number of lanes.

Every block runs, and each phi becomes a select on the edges that led to it. That is what LLVM's
loop vectoriser would do, but this always succeeds, and costs nothing per use.

The result is a format string: `{0}` is the first argument, and `{t}` makes names unique. `«i32»`
marks a type and `«i32 5»` a constant, for `widen` to spell as scalars or vectors.
"""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

_TYPE = r"i\d+|half|float|double"
_CONSTANT = r"true|false|poison|undef|0x\w+|-?\d[\d.]*(?:e[+-]\d+)?"
_NAME = r'%[\w.$\-]+|%"[^"]*"|@[\w.]+'
_TOKEN = re.compile(rf"{_NAME}|\b(?P<type>{_TYPE})\b|(?<= )(?:{_CONSTANT})(?=[ ,)]|$)")
_NOISE = re.compile(r" range\([^)]*\)| nofpclass\([^)]*\)| noundef|tail |,? ![\w.]+ !\d+| #\d+")
# The last operand of these is a flag, and stays scalar.
_FLAGGED = ("@llvm.ctlz", "@llvm.cttz", "@llvm.abs", "@llvm.is.fpclass")
_TRUE, _FALSE = "«i1 true»", "«i1 false»"


def widen(template: str, lanes: int) -> str:
    if lanes == 1:
        return re.sub(r"«(?:\w+ )?(.*?)»", r"\1", template)
    vectors = re.sub(r"«(\w+)»", rf"<{lanes} x \1>", template)
    return re.sub(r"«(.*?)»", r"splat (\1)", vectors)


def flatten(function: str, name: str) -> tuple[str, list[str]]:
    """The body of `function`, and the operands of its call to `@result`."""
    flattener = _Flattener(name)
    blocks = _blocks(function)
    order: TopologicalSorter[str] = TopologicalSorter({label: () for label in blocks})
    for label, lines in blocks.items():
        for successor in re.findall(r"label (%[^\s,]+)", lines[-1]):
            order.add(successor, label)
    try:
        for label in order.static_order():
            flattener.add_block(label, blocks[label])
    except CycleError:
        raise TypeError(f"{name} has a loop that LLVM did not unroll") from None
    return "\n".join(flattener.lines), flattener.results


def _blocks(function: str) -> dict[str, list[str]]:
    body = function[function.index("{\n") + 2 : function.rindex("}")]
    body = re.sub(r"\[\n(.*?)\]", lambda m: " ".join(m[1].split()), body, flags=re.DOTALL)
    blocks: dict[str, list[str]] = {}
    for line in body.splitlines():
        if line.startswith(" "):
            blocks[next(reversed(blocks))].append(_NOISE.sub("", line.strip()))
        elif line:
            blocks["%" + line.partition(":")[0]] = []
    return blocks


class _Flattener:
    def __init__(self, name: str) -> None:
        self.lines: list[str] = []
        self.results: list[str] = []
        self._name = name
        self._names: dict[str, str] = {}
        self._edges: dict[str, dict[str, str]] = defaultdict(dict)  # taken[to][from]

    def add_block(self, label: str, lines: list[str]) -> None:
        reached = self._any(list(self._edges[label].values())) if self._edges[label] else _TRUE
        for line in lines[:-1]:
            if "@result(" in line:
                operands = re.findall(rf"({_TYPE}) ([^,)]+)", line.partition("(")[2])
                self.results = [self._operand(kind, text) for kind, text in operands]
            elif " = phi " in line:
                self._phi(label, line)
            elif "@llvm.assume" not in line:
                self._instruction(line)
        self._terminator(label, reached, lines[-1])

    def _assign(self, expression: str) -> str:
        name = f"%{{t}}.{len(self.lines)}"
        self.lines.append(f"{name} = {expression}")
        return name

    def _operand(self, kind: str, text: str) -> str:
        if re.fullmatch(r"%argument\.\d+", text):
            return "{" + text.removeprefix("%argument.") + "}"
        return self._names[text] if text[0] == "%" else f"«{kind} {text}»"

    def _select(self, condition: str, kind: str, yes: str, no: str) -> str:
        return self._assign(f"select «i1» {condition}, «{kind}» {yes}, «{kind}» {no}")

    def _any(self, conditions: list[str]) -> str:
        # Selects, unlike `and` and `or`, ignore the poison of blocks that were not reached.
        result = conditions[0]
        for condition in conditions[1:]:
            result = self._select(result, "i1", _TRUE, condition)
        return result

    def _instruction(self, line: str) -> None:
        name, _, expression = line.partition(" = ")
        touches_memory = not expression or expression.startswith(("load", "alloca", "getelem"))
        if touches_memory or re.match(r"[us](div|rem) .*, %", expression):
            raise TypeError(f"{self._name} cannot run on all lanes at once: {line}")
        kept = ""
        if expression.startswith("extractvalue") or any(f in expression for f in _FLAGGED):
            expression, comma, flag = expression.rpartition(",")
            kept = comma + flag
        expression = re.sub(r"(\.(i\d+|f\d+))+\(", "(", expression)
        kind = ""

        def mark(token: re.Match[str]) -> str:
            nonlocal kind
            if token["type"]:
                kind = token["type"]
                return f"«{kind}»"
            return token[0] if token[0][0] == "@" else self._operand(kind, token[0])

        escaped = expression.replace("{", "{{").replace("}", "}}")
        self._names[name] = self._assign(_TOKEN.sub(mark, escaped) + kept)

    def _phi(self, label: str, line: str) -> None:
        name, kind = line.partition(" ")[0], re.findall(rf" ({_TYPE}) \[", line)[0]
        (result, _), *others = [
            (self._operand(kind, text), source)
            for text, source in re.findall(r"\[ ([^,]+), (\S+) \]", line)
        ]
        for value, source in others:
            result = self._select(self._edges[label][source], kind, value, result)
        self._names[name] = result

    def _terminator(self, label: str, reached: str, line: str) -> None:
        targets = re.findall(r"label (%[^\s,]+)", line)
        conditions = [_TRUE] if targets else []
        if len(targets) > 1:
            kind, text = line.replace(",", "").split()[1:3]
            tested = self._operand(kind, text)
            if line.startswith("br"):
                conditions = [tested, self._select(tested, "i1", _FALSE, _TRUE)]
            else:
                cases = re.findall(rf"{kind} (-?\d+), label", line)
                hits = [self._assign(f"icmp eq «{kind}» {tested}, «{kind} {c}»") for c in cases]
                conditions = [self._select(self._any(hits), "i1", _FALSE, _TRUE), *hits]
        for target, condition in zip(targets, conditions, strict=True):
            taken = self._select(reached, "i1", condition, _FALSE)
            earlier = self._edges[target].get(label)
            self._edges[target][label] = self._any([earlier, taken]) if earlier else taken
