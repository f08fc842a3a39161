"""Instructions that move values between lanes."""

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.dpp import readable_lanes
from pytest_rocemu.engine.lowering.operands import accept_modifiers, read_source
from pytest_rocemu.engine.lowering.registry import lowers
from pytest_rocemu.engine.machine import Unsupported
from pytest_rocemu.engine.state import Cause
from pytest_rocemu.isa.instruction import Instruction, Kind, Operand
from pytest_rocemu.isa.lane_patterns import swizzle_source
from pytest_rocemu.native import (
    Pointer,
    count_ones,
    lanes_to_mask,
    load,
    routine,
    select,
    shuffle,
    store,
    trailing_zeros,
    u32,
    u64,
    zero_bytes,
)

_ALL_LANES = ~0


@routine
def _gather(
    results: Pointer[u32], values: Pointer[u32], sources: Pointer[u32], readable: u64, lanes: int
) -> u64:
    """Lanes that name an unreadable source get 0. Returns the others."""
    for lane in range(lanes):
        results[lane] = values[sources[lane] & lanes - 1]
    source = load(sources, lanes) & lanes - 1
    can_read = select(source < 32, u32(readable), u32(readable >> 32)) >> source & 1 != 0
    store(results, select(can_read, load(results, lanes), 0))
    return lanes_to_mask(can_read, u64)


@routine
def _scatter(
    results: Pointer[u32], values: Pointer[u32], targets: Pointer[u32], mask: u64, lanes: int
) -> None:
    zero_bytes(results, 4 * lanes)
    while mask:
        lane = trailing_zeros(mask)
        results[targets[lane] & lanes - 1] = values[lane]
        mask &= mask - 1


def gather_lanes(
    code: Emitter, result: Operand, values: Operand, source: u32, readable: u64, keep: bool = False
) -> None:
    """Each lane reads lane `source`. If that is unreadable it gets 0, or with `keep` nothing."""
    sources, results = code.stage(source), code.rows(1)
    succeeded = _gather(results, code.address_of(values), sources, readable, code.wave_size)
    if keep:
        code.restrict(succeeded)
    code.write(result, code.load_lanes(results))


def _whole(code: Emitter, operand: Operand) -> u32:
    code.close_loop()
    return load(code.address_of(operand), code.wave_size)


def _write_whole(code: Emitter, *results: tuple[Operand, u32]) -> None:
    rows = [code.rows(1) for _ in results]
    for row, (_, value) in zip(rows, results, strict=True):
        store(row, value)
    for row, (operand, _) in zip(rows, results, strict=True):
        code.write(operand, code.load_lanes(row))


@lowers(r"v_read(first)?lane_b32")
def read_lane(code: Emitter, instruction: Instruction) -> None:
    result, source, *selector = instruction.operands
    if source.kind is not Kind.VGPR:
        raise Unsupported("the source lds_direct belongs to graphics")
    code.close_loop()
    lane = (
        read_source(code, selector[0], u32) if selector else u32(trailing_zeros(code.mask_bits()))
    )
    code.write(result, code.address_of(source)[lane & code.wave_size - 1])


@lowers("v_writelane_b32")
def write_lane(code: Emitter, instruction: Instruction) -> None:
    result, source, selector = instruction.operands
    code.close_loop()
    lane = read_source(code, selector, u32) & code.wave_size - 1
    code.address_of(result)[lane] = read_source(code, source, u32)


@lowers("ds_swizzle_b32")
def swizzle(code: Emitter, instruction: Instruction) -> None:
    result, values = instruction.operands
    pattern = code.reveal(instruction.modifiers["offset"])
    sources = [swizzle_source(pattern, lane) for lane in range(code.wave_size)]
    moved = shuffle(_whole(code, values), sources)
    _write_whole(code, (result, select(readable_lanes(code, sources, False), moved, u32(0))))


@lowers(r"ds_(permute|bpermute|bpermute_fi)_b32")
def permute(code: Emitter, instruction: Instruction) -> None:
    result, address, values = instruction.operands
    active = code.mask_bits()
    other = (code.read(address) + code.number(instruction.modifiers["offset"], u32)) >> 2
    if code.machine.generation == 11:  # its wave64 is two wave32s here
        other = other & 31 | code.lane_ids() & 32
    if "bpermute" in instruction.name:
        readable = u64(_ALL_LANES) if "_fi_" in instruction.name else active
        gather_lanes(code, result, values, other, readable)
    else:
        targets, results = code.stage(other), code.rows(1)
        _scatter(results, code.address_of(values), targets, active, code.wave_size)
        code.write(result, code.load_lanes(results))


@lowers(r"v_permlanex?16(_var)?_b32")
def permute_rows(code: Emitter, instruction: Instruction) -> None:
    result, values, *selectors = instruction.operands
    flags = instruction.modifiers.get("op_sel", 0)
    readable = u64(_ALL_LANES) if flags & 1 else code.mask_bits()
    words = [read_source(code, selector, u32) for selector in selectors]
    lane = code.lane_ids()
    column = words[0] if len(words) == 1 else select(lane & 8 == 0, *words) >> 4 * (lane & 7)
    row = lane & ~15 ^ (16 if "x16" in instruction.name else 0)
    gather_lanes(code, result, values, row | column & 15, readable, keep=not flags & 2)


def _group_mask(code: Emitter, width: Operand) -> u32:
    """The bits that number a lane within its group."""
    lanes = read_source(code, width, u32)
    code.fault(Cause.BAD_OPERAND, lanes, when=count_ones(lanes) != 1)
    return lanes - 1 & code.wave_size - 1


@lowers(r"v_permlane_(bcast|up|down|xor)_b32")
def permute_groups(code: Emitter, instruction: Instruction) -> None:
    """A lane whose source would lie beyond its group keeps its own value."""
    result, values, selector, width = instruction.operands
    last, amount = _group_mask(code, width), read_source(code, selector, u32)
    lane = code.lane_ids()
    match instruction.name.split("_")[2]:
        case "bcast":
            source = lane & ~last | amount & last
        case "up":
            source = select(lane & last >= amount, lane - amount, lane)
        case "down":
            source = select(~lane & last >= amount, lane + amount, lane)
        case _:
            source = select(lane ^ amount <= lane | last, lane ^ amount, lane)
    gather_lanes(code, result, values, source, u64(_ALL_LANES))


@lowers("v_permlane_idx_gen_b32")
def address_group_member(code: Emitter, instruction: Instruction) -> None:
    """The address that `ds_bpermute_b32` takes."""
    result, member, width = instruction.operands
    last = _group_mask(code, width)
    code.write(result, 4 * (code.lane_ids() & ~last | code.read(member) & last))


@lowers("v_permlane64_b32")
def swap_halves(code: Emitter, instruction: Instruction) -> None:
    result, values = instruction.operands
    if code.wave_size == 64:
        swapped = shuffle(_whole(code, values), [lane ^ 32 for lane in range(64)])
        _write_whole(code, (result, swapped))


@lowers(r"v_permlane(16|32)_swap_b32")
def swap_rows(code: Emitter, instruction: Instruction) -> None:
    """The odd rows of the first register trade places with the even rows of the second."""
    first, second = instruction.operands
    # These say what a lane gets from an inactive one, and here all lanes can be read.
    accept_modifiers(instruction, "op_sel", "fi", "bound_ctrl")
    width, size = int(instruction.name[10:12]), code.wave_size
    a, b = _whole(code, first), _whole(code, second)
    new_a = shuffle(a, [size + n - width if n & width else n for n in range(size)], b)
    new_b = shuffle(a, [size + n if n & width else n + width for n in range(size)], b)
    _write_whole(code, (first, new_a), (second, new_b))
