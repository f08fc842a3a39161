"""Builds a function that alternates between scalar code and loops over a wave's lanes."""

from collections.abc import Iterator
from contextlib import contextmanager

from pytest_rocemu.native import (
    Integer,
    Pointer,
    boolean,
    i64,
    iota,
    lanes_to_mask,
    load,
    store,
    u32,
    u64,
)
from pytest_rocemu.native.builder import Builder
from pytest_rocemu.native.host import has_avx512


class LaneLoops(Builder):
    """Sorts each line by its width.

    A lane value has exactly `chunk` lanes, and lives in the open loop. Everything else is uniform,
    and runs before that loop. So consecutive vector instructions share a loop, even with scalar
    ones between them.
    """

    def __init__(self, wave_size: int) -> None:
        super().__init__()
        self.wave_size = wave_size
        # Two host registers a value hide latency, and keep the code small. It is never the whole
        # wave, whose values belong outside the loop.
        self.chunk = wave_size // 2 if has_avx512() else 16
        self.length = 0
        """Lines so far."""
        self._loops = 0
        self._body: list[str] = []
        self._gathered: list[str] = []
        self._forced_inside = False

    def _is_inside(self, lanes: int) -> bool:
        return lanes == self.chunk or self._forced_inside

    def fresh_name(self, lanes: int = 1) -> str:
        name = super().fresh_name()
        return f"L{self._loops}.{name}" if self._is_inside(lanes) else name

    def append(self, line: str, lanes: int = 1) -> None:
        if f"%L{self._loops - 1}." in line:
            raise AssertionError(f"a lane value outlived its loop: {line}")
        self.length += 1
        (self._body if self._is_inside(lanes) else self.lines).append(line)

    @contextmanager
    def _inside(self) -> Iterator[i64]:
        """For scalars that depend on the chunk. Gives its first lane."""
        self._forced_inside = True
        try:
            yield i64.named(f"%L{self._loops}.lane")
        finally:
            self._forced_inside = False

    def lane_ids(self) -> u32:
        with self._inside() as first:
            return u32(first) + iota(u32, self.chunk)

    def load_lanes(self, row: Pointer[u32]) -> u32:
        with self._inside() as first:
            return load(row + first, self.chunk)

    def store_lanes(self, row: Pointer[u32], value: u32) -> int:
        """Store in all lanes, whatever EXEC says. `cancel_store` takes what this returns."""
        with self._inside() as first:
            store(row + first, value)
        return len(self._body) - 1

    def cancel_store(self, line: int) -> None:
        self._body[line] = ""

    def spread_mask(self, mask: Integer) -> boolean:
        with self._inside() as first:
            # LLVM would insert the bits one by one if they were a bitcast that meets a comparison.
            return u32(mask >> first) & 1 << iota(u32, self.chunk) != 0

    def gather_mask(self, truths: boolean) -> u64:
        """One bit a lane. The result exists only once the loop is closed."""
        name = super().fresh_name()
        inner = f"%L{self._loops}.{name}"
        self._gathered.append(name)
        with self._inside() as first:
            bits = lanes_to_mask(truths, u64) << first
            self.append(f"{inner} = or i64 {inner}.so_far, {bits.text}")
        return u64.named(f"%{name}")

    def close_loop(self) -> None:
        if not self._body:
            return
        loop, after = f"L{self._loops}.", f"after{self._loops}"
        # Volatile, or LLVM makes a masked store of each blend, which is slow on AMD's processors.
        texts = {loop: self._loop_text(loop, after).replace("\nstore ", "\nstore volatile ")}
        if shortcut := self.shortcut(len(self._body)):
            condition, truths = shortcut
            all_true = f"{truths.text} = freeze {truths.spelled(self.chunk)} splat (i1 true)"
            self._body = [all_true if x.startswith(f"{truths.text} =") else x for x in self._body]
            twin = loop.replace("L", "F")
            texts[twin] = self._loop_text(loop, after).replace(loop, twin)
            self.lines.append(f"br {condition.typed}, label %{twin}before, label %{loop}before")
        else:
            self.lines.append(f"br label %{loop}before")
        self.lines += [*texts.values(), f"{after}:"]
        for name in self._gathered:
            arms = ", ".join(f"[%{version}{name}, %{version}loop]" for version in texts)
            self.lines.append(f"%{name} = phi i64 {arms}")
        self._loops += 1
        self._body, self._gathered = [], []

    def shortcut(self, length: int) -> tuple[boolean, boolean] | None:
        """A condition under which a lane value is all true, if the loop deserves a twin for it."""
        return None

    def _loop_text(self, loop: str, after: str) -> str:
        def carried(name: str, update: str) -> str:
            return f"%{loop}{name} = phi i64 [0, %{loop}before], [%{loop}{update}, %{loop}loop]"

        return "\n".join([
            f"{loop}before:\nbr label %{loop}loop\n{loop}loop:",
            carried("lane", "next"),
            *(carried(f"{name}.so_far", name) for name in self._gathered),
            *self._body,
            f"%{loop}next = add nuw i64 %{loop}lane, {self.chunk}",
            f"%{loop}more = icmp ne i64 %{loop}next, {self.wave_size}",
            f"br i1 %{loop}more, label %{loop}loop, label %{after}",
        ])  # fmt: skip

    @contextmanager
    def only_if(self, condition: boolean) -> Iterator[None]:
        """Run the enclosed scalar code conditionally. Its values do not outlive it."""
        self.close_loop()
        label = super().fresh_name()
        self.lines.append(
            f"br {condition.typed}, label %if.{label}, label %end.{label}\nif.{label}:"
        )
        yield
        if not self.lines[-1].startswith("ret "):
            self.lines.append(f"br label %end.{label}")
        self.lines.append(f"end.{label}:")
