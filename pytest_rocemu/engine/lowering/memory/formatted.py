"""Buffer loads and stores that convert, by the format in the instruction or in the descriptor."""

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.memory.addressing import (
    GlobalAddresses,
    Rows,
    buffer_addresses,
    required,
)
from pytest_rocemu.engine.lowering.memory.elements import write_half
from pytest_rocemu.engine.lowering.memory.lds_copies import consecutive_slots
from pytest_rocemu.engine.lowering.registry import lowers
from pytest_rocemu.engine.memory import formats
from pytest_rocemu.engine.memory.buffers import FORMATTED, Family, format_field
from pytest_rocemu.engine.memory.moves import Transfer
from pytest_rocemu.engine.state import Cause
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.native import boolean, u32, zero_bytes

_FORMAT = r"(d16_(hi_)?)?format_(d16_(hi_)?)?xy?z?w?"
_ELEMENT_SIZES = (1, 2, 4, 8, 12, 16)


class _Conversion:
    def __init__(self, code: Emitter, instruction: Instruction) -> None:
        self.code, self._instruction, name = code, instruction, instruction.name
        self.stores, self.has_halves = "store" in name, "d16" in name
        self.count, self.first_half = len(name.rpartition("_")[2]), int("_hi" in name)
        family, is_typed = Family.of(code.machine), instruction.encoding == "MTBUF"
        descriptor = code.address_of(required(instruction, "srsrc"))
        if is_typed:
            self.format = u32(instruction.modifiers.get("format", 0))
            self.selectors = u32(formats.IDENTITY)
        else:
            self.format, self.selectors = format_field(descriptor, family), descriptor[3] & 0xFFF
            if family.is_gfx9:
                self.format |= (descriptor[3] >> 12 & 7) << 4
        self.how = formats.HALVES * self.has_halves
        if not family.is_gfx9:
            self.format = formats.from_unified(self.format)
            self.how |= formats.IS_RDNA | formats.WRAPS_CHANNELS * (not is_typed)
        supported = formats.is_supported(self.format, self.selectors, boolean(self.stores))
        code.fault(Cause.BAD_FORMAT, descriptor[3], when=~supported)

    def blank_elements(self) -> Rows:
        elements = self.code.rows(4)
        zero_bytes(elements, 16 * self.code.wave_size)
        return elements

    def transfer(self, elements: Rows) -> None:
        """An element is in range as a whole, or not at all."""
        code, size = self.code, formats.element_size(self.format)
        offset = code.number(self._instruction.modifiers["offset"], u32)
        buffer = buffer_addresses(code, self._instruction, offset, FORMATTED)
        base, low, high, mask = buffer.flat(size)
        addresses = GlobalAddresses(code, base, low, high, lanes=mask)
        for known in _ELEMENT_SIZES:
            with code.only_if(size == known):
                addresses.transfer(elements, Transfer(known, self.stores, code.wave_size))


@lowers(f"t?buffer_load_{_FORMAT}")
def load(code: Emitter, instruction: Instruction) -> None:
    conversion, lanes = _Conversion(code, instruction), code.wave_size
    elements, components = conversion.blank_elements(), code.rows(4)
    conversion.transfer(elements)
    how = conversion.format, conversion.selectors, u32(conversion.how)
    formats.unpack(components, elements, *how, u32(lanes))
    if "lds" in instruction.modifiers:
        consecutive_slots(code, instruction, 4).transfer(components, Transfer(4, True, lanes))
        return
    register = required(instruction, "vdata")
    values = [code.load_lanes(components + n * lanes) for n in range(conversion.count)]
    if conversion.has_halves:
        if len(values) % 2:
            write_half(code, register, values[-1], conversion.first_half, len(values) // 2)
        values = [x & 0xFFFF | y << 16 for x, y in zip(values[::2], values[1::2], strict=False)]
    for dword, value in enumerate(values):
        code.write(register, value, dword)


@lowers(f"t?buffer_store_{_FORMAT}")
def store(code: Emitter, instruction: Instruction) -> None:
    conversion, register = _Conversion(code, instruction), required(instruction, "vdata")
    elements = conversion.blank_elements()
    values = [
        code.read(register, n // 2) >> 16 * (n % 2 + conversion.first_half)
        if conversion.has_halves
        else code.read(register, n)
        for n in range(conversion.count)
    ]
    missing = values[0] if code.machine.generation == 12 else u32(0)
    components = code.stage(*values, *[missing] * (4 - len(values)))
    formats.pack(elements, components, conversion.format, u32(conversion.how), u32(code.wave_size))
    conversion.transfer(elements)
