"""Constant tables, which emitted code reads with an index for each lane."""

from collections.abc import Sequence

from pytest_rocemu.cache import digest
from pytest_rocemu.native.builder import current_builder
from pytest_rocemu.native.values import i32

Row = tuple[int, int, int, int]


def look_up(table: Sequence[Row], index: i32) -> list[i32]:
    """The four columns. Loading whole rows is faster than gathering each column."""
    builder, lanes = current_builder(), index.lanes
    rows = ", ".join(f"<4 x i32> <{', '.join(f'i32 {n}' for n in row)}>" for row in table)
    name = f"@table.{digest(rows):.16}"
    builder.constants[name] = f"{name} = private constant [{len(table)} x <4 x i32>] [{rows}]"

    def assign(expression: str) -> str:
        return builder.assign(expression, lanes)

    def row_of(lane: int) -> str:
        at = assign(f"extractelement {index.typed}, i64 {lane}") if lanes > 1 else index.text
        return assign(
            f"load <4 x i32>, ptr {assign(f'getelementptr <4 x i32>, ptr {name}, i32 {at}')}"
        )

    def pick(first: str, second: str, length: int, picks: range) -> str:
        kind, mask = f"<{length} x i32>", ", ".join(f"i32 {each}" for each in picks)
        return assign(
            f"shufflevector {kind} {first}, {kind} {second}, <{len(picks)} x i32> <{mask}>"
        )

    parts, length = [row_of(lane) for lane in range(lanes)], 4
    if lanes == 1:
        return [i32.emit(f"extractelement <4 x i32> {parts[0]}, i64 {n}") for n in range(4)]
    while len(parts) > 2:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts, length = [pick(a, b, length, range(2 * length)) for a, b in pairs], 2 * length
    return [
        i32.named(pick(parts[0], parts[1], length, range(n, 2 * length, 4)), lanes)
        for n in range(4)
    ]
