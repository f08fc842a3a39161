"""Random instruction streams, valid and not, run on registers full of awkward values.

One kernel loads all registers and jumps to one of many slots, each of which holds a stream. Every
new shape of instruction costs a compilation, so streams draw on a pool of shapes.
"""

import contextlib
import itertools
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from pytest_rocemu import Device, KernelFault
from pytest_rocemu.engine import PRIVATE_APERTURE, SHARED_APERTURE, machine
from pytest_rocemu.engine.shapes import RegisterFile, split
from pytest_rocemu.isa.decoder import DecodeError, Decoder
from tests.support.kernel_text import Machine, Snippet, module_text
from tests.support.random_instructions import forms_of, valid_samples, with_flipped_bits
from tools.fuzz import Step
from tools.fuzz.bystander import Bystander, EmulatorHarmed, bystander, refuse_internal_errors

MACHINES = (Machine("gfx950", 64), Machine("gfx1100", 64), Machine("gfx1250", 32))

_SLOTS, _SLOT_BYTES, _LONGEST_STREAM = 256, 192, 8
_VGPRS, _SGPRS, _WAVES = 248, 80, 2
_MARK = b"\xde\xc0\xad\x0b"
_DATA_BYTES, _GUARD_BYTES = 8192, 64 << 10
_JUMP = "s_getpc_b64 s[84:85]\n1:\ns_add_u32 s84, s84, s79\ns_addc_u32 s85, s85, 0"
_CODE = f"""{_JUMP}
s_add_u32 s84, s84, 2f-1b
s_addc_u32 s85, s85, 0
s_setpc_b64 s[84:85]
2:
.fill {_SLOTS * _SLOT_BYTES // 4}, 4, {int.from_bytes(_MARK, "little")}"""
# These steer registers, barriers or the mode, so they are the likeliest ways out of the engine.
_RISKY = re.compile(r"movrel|swaprel|gpr_idx|barrier|setreg|vgpr_msb|lane|permute|_lds|tensor")
_EXTREMES = (0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 0xFFFFFFFC, 0xFFFF, 0x10000, 255, 1023)


class _Bench:
    """One target's device, pool of instructions and sets of registers."""

    def __init__(self, watcher: Bystander, device: Device, gpu: Machine, shapes: int) -> None:
        self._watcher, self._device, self._gpu = watcher, device, gpu
        self._decoder = Decoder(gpu.target, gpu.lanes)
        shared_file = {"accum_offset": 256, "next_free_vgpr": 512}
        self._snippet = Snippet(
            _CODE,
            vgprs=_VGPRS,
            sgprs=_SGPRS,
            lds=4096,
            scratch=256,
            waves_per_group=_WAVES,
            descriptor=shared_file if gpu.target == "gfx950" else {"next_free_vgpr": 256},
        )
        self._template = device.compile(module_text(gpu, [self._snippet]), language="assembly").data
        self._data = device.zeros(_DATA_BYTES, np.uint8)
        self._rows = device.empty((_WAVES, gpu.lanes, self._snippet.row_dwords), np.uint32)
        self._shapes, self._slot = shapes, _SLOTS
        self._pool: list[list[bytes]] = []
        self._forms = defaultdict(list)
        for name, form in forms_of(gpu.target, gpu.lanes):
            if name == "s_endpgm":
                self._end = form.word.to_bytes(4, "little")
            self._forms["risky" if _RISKY.search(name) else form.encoding].append(form)

    def run_one(self, generator: random.Random) -> str:
        if self._slot == _SLOTS:
            self._load_streams(generator)
        rows = generator.choice(self._register_sets)
        rows[:, 0, _VGPRS + 79] = self._slot * _SLOT_BYTES
        self._slot += 1
        self._rows.copy_from(rows)
        try:
            self._kernel.launch(1, _WAVES * self._gpu.lanes, (self._rows,))
        except KernelFault as fault:
            refuse_internal_errors(str(fault))
            return str(fault).partition(": ")[2].split()[0].rstrip(":,")
        finally:
            self._check_guards()
        return "ended"

    def _check_guards(self) -> None:
        self._watcher.check()
        start, view = self._data.data_ptr(), self._device.client.view
        for gap in (start - _GUARD_BYTES, start + _DATA_BYTES):
            if np.frombuffer(view(gap, _GUARD_BYTES), np.uint64).any():
                raise EmulatorHarmed("a kernel wrote outside its allocation")

    def _load_streams(self, generator: random.Random) -> None:
        groups = [*self._forms, "risky", "risky", "risky"]
        while len(self._pool) < self._shapes:
            form = generator.choice(self._forms[generator.choice(groups)])
            self._pool.append(self._variants(form, generator))
        code = b"".join(self._stream(generator) for _ in range(_SLOTS))
        data = self._template.replace(_MARK * (len(code) // 4), code)
        self._kernel, self._slot = self._device.load(data)["snippet0"], 0
        values = np.random.default_rng(generator.getrandbits(32))
        self._register_sets = [self._registers(values) for _ in range(16)]

    def _variants(self, form: object, generator: random.Random) -> list[bytes]:
        """Instructions of one shape, with other registers, constants and offsets."""
        ((code, instruction),) = valid_samples(self._decoder, form, generator, 1)
        variants = [code[: instruction.size]]
        shape = self._shape_of(variants[0])
        for _ in range(24):
            changed = with_flipped_bits(variants[-1], 1, generator)
            with contextlib.suppress(DecodeError):
                variants += [changed] * (self._shape_of(changed) == shape)
        return variants

    def _shape_of(self, code: bytes) -> object:
        any_gpu, any_file = machine.Machine("", 0, 0), RegisterFile(1024, 0)
        return split(self._decoder.decode(code), any_gpu, machine.Mode(0), any_file)[0]

    def _stream(self, generator: random.Random) -> bytes:
        parts = [generator.choice(generator.choice(self._pool)) for _ in range(_LONGEST_STREAM)]
        if generator.random() < 0.2:
            parts[generator.randrange(len(parts))] = self._invalid(generator)
        code = b"".join(parts)
        return code + self._end * ((_SLOT_BYTES - len(code)) // 4)

    def _invalid(self, generator: random.Random) -> bytes:
        while True:
            try:
                self._decoder.decode(code := generator.randbytes(20))
            except DecodeError:
                return code

    def _registers(self, values: np.random.Generator) -> np.ndarray:
        """Each pair of registers holds one kind of value. The mix differs from set to set."""
        shape = (*self._rows.shape[:2], self._rows.shape[2] // 2)
        small = 4 * values.integers(0, 16, shape, np.uint64)
        kinds = [
            small,
            small | small << np.uint64(32),
            self._data.data_ptr() + 16 * values.integers(0, _DATA_BYTES // 16, shape, np.uint64),
            values.choice(np.uint64([SHARED_APERTURE, PRIVATE_APERTURE]), shape) + small,
            np.full(shape, self._watcher.buffer.data_ptr(), np.uint64),
            values.choice(np.uint32(_EXTREMES), self._rows.shape).view(np.uint64),
            values.integers(0, 2**64, shape, np.uint64),
        ]
        chosen = values.choice(len(kinds), shape[2], p=values.dirichlet([2, 1, 2, 0.3, 0.1, 1, 1]))
        return np.choose(chosen, kinds).view(np.uint32)


@contextlib.contextmanager
def fuzzer(machines: Sequence[Machine] = MACHINES, shapes: int = 500) -> Iterator[Step]:
    """`shapes` is the size of each machine's pool."""
    with contextlib.ExitStack() as stack:
        benches = []
        for gpu in machines:
            watcher = stack.enter_context(bystander(gpu.target))
            device = stack.enter_context(Device(gpu.target, timeout=0.005))
            benches.append(_Bench(watcher, device, gpu, shapes))
        turns = itertools.cycle(benches)
        yield lambda generator: next(turns).run_one(generator)
