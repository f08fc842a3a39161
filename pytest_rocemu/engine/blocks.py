"""A kernel's code as blocks, each made runnable when a wave first reaches it, and fused if hot."""

import ctypes
import functools
import os
import struct
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from pytest_rocemu.engine.background import give_way, in_background, right_of_way
from pytest_rocemu.engine.execution import bucket_of
from pytest_rocemu.engine.images import CodeImage
from pytest_rocemu.engine.machine import Mode, Unsupported
from pytest_rocemu.engine.recipes import Call, Flavour, Recipe, RecipeBook
from pytest_rocemu.engine.shapes import RegisterFile
from pytest_rocemu.engine.state import BLOCK_BUCKETS, Block
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.native.routines import address_of

if TYPE_CHECKING:
    from pytest_rocemu.engine.translation import Translator

_FUSING_POLICIES = ("hot", "never", "always")
_MOST_MODES = 1024  # of one block: each is translated anew, which no timeout counts
_RUNS_WORTH_FUSING = 12_000
_RUNS_BETWEEN_LOOKS = 1_000
_STEP = struct.Struct("<QII")  # a `state.Step`
# One translation at a time: handlers are shared by all kernels.
_lock = threading.Lock()


class _Entry:
    def __init__(self, block: Any) -> None:
        self.block = block
        self.is_fused = False
        self.runs = 0
        self.hazard_calls: Sequence[Call] = ()
        self.steps: list[bytes] = []  # a wave may still be in any of them

    def install(self, calls: Sequence[Call]) -> None:
        self.steps.append(b"".join(map(_step, calls)))
        self.block.steps = ctypes.cast(ctypes.c_char_p(self.steps[-1]), ctypes.c_void_p).value

    @property
    def run(self) -> tuple[int, Mode, int]:
        return self.block.pc, Mode(self.block.mode), self.block.instructions

    def install_fused(self, recipe: Recipe) -> None:
        self.is_fused = True
        self.install([*self.hazard_calls, *recipe.calls])


class Blocks:
    def __init__(self, image: CodeImage, entry: int, flavour: Flavour, file: RegisterFile) -> None:
        self._subject = image, flavour, file
        self._book = RecipeBook(flavour, image.digest, str(entry), str(file))
        self._entries: dict[tuple[int, int], _Entry] = {}
        self._modes: Counter[int] = Counter()
        self._policy = _fusing_policy()
        self.buckets = (ctypes.c_uint64 * BLOCK_BUCKETS)()
        self.refusals: dict[int, str] = {}  # why the instruction at a program counter faults
        self.hazards: dict[tuple[int, int], str] = {}  # what is amiss between two of them

    @functools.cached_property
    def translator(self) -> "Translator":
        from pytest_rocemu.engine.translation import Translator

        return Translator(*self._subject)

    def recall(self) -> None:
        """Use what earlier processes have translated."""
        if not self._book.is_loaded:
            with _lock:
                self._book.load()

    def remember(self) -> None:
        """Leave later processes what is new."""
        if not self._book.is_saved:
            with _lock:
                self._book.save()

    def block_address(self, pc: int, mode: int) -> int:
        with _lock:
            return self._address(pc, mode)

    def translate(self, address: int) -> None:
        with _lock, right_of_way():
            entry = self._entry_at(address)
            if not entry.steps:
                self._translate(entry)

    def consider_fusing(self, address: int, share_done: float) -> None:
        """Fuse a hot block if it has earned that, or will have by the end of its launch.

        Its handlers run on while it is compiled. Time is counted in instructions, so nothing
        depends on when that ends.
        """
        with _lock:
            entry = self._entry_at(address)
            entry.runs += _RUNS_BETWEEN_LOOKS
            if entry.is_fused:
                return
            if recipe := self._recalled(entry.run):
                entry.install_fused(recipe)
            elif entry.runs >= _RUNS_WORTH_FUSING * share_done:
                entry.is_fused = True
                in_background(functools.partial(self._fuse_aside, entry))
            else:
                entry.block.heat = _RUNS_BETWEEN_LOOKS

    def _entry_at(self, address: int) -> _Entry:
        block = Block.at(address)
        return self._entries[block.pc, block.mode]

    def _address(self, pc: int, mode: int) -> int:
        pc = pc if 0 <= pc <= 0xFFFFFFFF else 0xFFFFFFFF  # in no code object
        if (pc, mode) not in self._entries:
            bucket: Any = bucket_of(pc)  # type: ignore[arg-type]
            block = Block.new(pc=pc, mode=mode, same_bucket=self.buckets[bucket])
            self._entries[pc, mode] = _Entry(block)
            self.buckets[bucket] = ctypes.addressof(block)
        return ctypes.addressof(self._entries[pc, mode].block)

    def _translate(self, entry: _Entry) -> None:
        block = entry.block
        pc, mode = block.pc, Mode(block.mode)
        self._modes[pc] += not mode.has(Mode.STARTING)
        if self._modes[pc] > _MOST_MODES:
            reason = Unsupported(f"it is reached with over {_MOST_MODES} values of MODE")
            recipe = self.translator.refusing(pc, reason)
        else:
            recipe = self._recipe((pc, mode), lambda: self.translator.with_handlers(pc, mode))
        if recipe.refusal:
            self.refusals[pc] = recipe.refusal
        self.hazards.update({(first, second): text for first, second, text in recipe.hazards})
        entry.hazard_calls = recipe.calls[: len(recipe.hazards)]
        block.instructions, block.polls = recipe.instructions, recipe.polls
        block.touches = recipe.touches
        block.following = self._address(*recipe.following) if recipe.following else 0
        block.target = self._address(*recipe.target) if recipe.target else 0
        if self._policy == "always" and recipe.instructions:
            fuse = functools.partial(self.translator.fused, *entry.run)
            entry.install_fused(self._recipe(entry.run, lambda: Recipe(list(fuse()))))
        else:
            may_fuse = self._policy == "hot" and recipe.instructions > 1
            block.heat = _RUNS_BETWEEN_LOOKS if may_fuse else 0
            entry.install(recipe.calls)

    def _fuse_aside(self, entry: _Entry) -> None:
        calls = []
        for call in self.translator.fused(*entry.run):
            calls.append(call)
            give_way()
        recipe = Recipe(calls)
        with _lock:
            entry.install_fused(recipe)
            self._book.add(entry.run, recipe)
        in_background(self.remember)

    def _recalled(self, key: tuple[int, ...]) -> Recipe | None:
        recipe = self._book.get(key)
        return recipe if recipe and all(address_of(call[0]) for call in recipe.calls) else None

    def _recipe(self, key: tuple[int, ...], write: Callable[[], Recipe]) -> Recipe:
        recipe = self._recalled(key)
        if recipe is None:
            recipe = write()
            if not recipe.refusal:  # its cause may pass, as a full disk does
                self._book.add(key, recipe)
        return recipe


def _step(call: Call) -> bytes:
    symbol, pc, numbers = call
    head = _STEP.pack(address_of(symbol), pc & 0xFFFFFFFF, _STEP.size + 8 * len(numbers))
    return head + struct.pack(f"<{len(numbers)}Q", *numbers)


def _fusing_policy() -> str:
    policy = os.environ.get("ROCEMU_FUSE", "").strip().lower() or "hot"
    if policy not in _FUSING_POLICIES:
        raise RocemuError(f"ROCEMU_FUSE must be hot, never or always, not {policy!r}.")
    return policy
