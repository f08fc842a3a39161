"""A code image on one target, and how each of its kernels is started."""

import ctypes
import functools
import threading
from collections import OrderedDict
from typing import Any

from pytest_rocemu.codeobject import Kernel
from pytest_rocemu.engine.blocks import Blocks
from pytest_rocemu.engine.images import CodeImage
from pytest_rocemu.engine.machine import Machine, Mode
from pytest_rocemu.engine.observers import Observer
from pytest_rocemu.engine.recipes import Flavour
from pytest_rocemu.engine.shapes import RegisterFile
from pytest_rocemu.targets import Target

_REMEMBERED_PROGRAMS = 128
_GFX908_ACCUM_OFFSET = 256  # its AccVGPRs are a second file, as large as the first

_recent: OrderedDict[tuple[Any, ...], dict[Any, "KernelCode"]] = OrderedDict()
_lock = threading.Lock()


class KernelCode:
    """What all launches of one kernel share, wherever its code is loaded."""

    def __init__(
        self,
        target: Target,
        image: CodeImage,
        kernel: Kernel,
        observers: tuple[Observer, ...],
    ) -> None:
        descriptor = kernel.descriptor
        self.machine = Machine(
            target.arch, target.generation, descriptor.wave_size, bool(target.sramecc)
        )
        self.file = RegisterFile(descriptor.vgprs, descriptor.accum_offset)
        if target.arch == "gfx908":
            self.file = RegisterFile(_GFX908_ACCUM_OFFSET + descriptor.vgprs, _GFX908_ACCUM_OFFSET)
        flavour = Flavour(self.machine, observers)
        self.translation = Blocks(image, kernel.entry, flavour, self.file)
        self.observers = observers
        self.kernel = kernel

    @functools.cached_property
    def entry(self) -> int:
        """The address of the first block."""
        descriptor = self.kernel.descriptor
        mode = descriptor.float_mode | Mode.FP16_OVERFLOW * descriptor.fp16_overflow
        if self.machine.generation < 12:
            mode |= Mode.IEEE * descriptor.ieee_mode | Mode.DX10_CLAMP * descriptor.dx10_clamp
        mode |= Mode.STARTING * bool(self.observers)
        # Code that preloads arguments begins with a fallback for firmware that cannot.
        skips_fallback = descriptor.preload_dwords and not self.machine.is_gfx1250
        return self.translation.block_address(self.kernel.entry + 256 * bool(skips_fallback), mode)

    @property
    def buckets(self) -> int:
        return ctypes.addressof(self.translation.buckets)


class Program:
    """Images with the same code share their translations."""

    def __init__(self, target: Target, image: CodeImage) -> None:
        self.target, self.image = target, image
        key = target.arch, target.sramecc, image.digest
        with _lock:
            self._kernels = _recent.setdefault(key, {})
            _recent.move_to_end(key)
            if len(_recent) > _REMEMBERED_PROGRAMS:
                _recent.popitem(last=False)

    def code_of(self, kernel: Kernel, observers: tuple[Observer, ...]) -> KernelCode:
        key = kernel.entry, kernel.descriptor.raw, observers
        if known := self._kernels.get(key):
            return known
        with _lock:
            if key not in self._kernels:
                self._kernels[key] = KernelCode(self.target, self.image, kernel, observers)
            return self._kernels[key]
