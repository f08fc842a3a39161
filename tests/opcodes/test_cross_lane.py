"""Instructions that move values between lanes, against their pseudocode."""

import itertools

import numpy as np
import pytest

from pytest_rocemu import KernelFault
from tests.support.assembly import ALL_LANES, PARTIAL_EXEC
from tests.support.memory_cases import Case, check, random_for
from tests.support.opcode_matrix import EACH_FAMILY, on_machines, opcodes_matching


def gathering(code, source_of, *, reads_inactive=False, keeps=False, **registers):
    """Each active lane's v1 becomes that of lane `source_of(lane, state)`: it is moved in place."""

    def expect(state):
        old = state.v[:, 1].copy()
        for lane in state.active:
            source = source_of(lane, state)
            if reads_inactive or source in state.active:
                state.v[lane, 1] = old[source]
            elif not keeps:
                state.v[lane, 1] = 0

    return [Case(code, expect, exec=exec, **registers) for exec in (ALL_LANES, PARTIAL_EXEC)]


@on_machines(presubmit=EACH_FAMILY)
def test_single_lanes(machine):
    def first(state):
        state.s[1] = state.v[(*state.active, 0)[0], 1]

    def read(state):
        state.s[1] = state.v[state.s[0] % machine.lanes, 1]

    def write(state):
        state.v[state.s[0] % machine.lanes, 1] = 55

    highest = 1 << machine.lanes - 1
    cases = [Case("v_readfirstlane_b32 s1, v1", first, exec=n) for n in (PARTIAL_EXEC, highest, 0)]
    for lane in (0, 3, 63, 70):
        cases.append(Case("v_readlane_b32 s1, v1, s0", read, s={0: lane}))
        cases.append(Case("v_writelane_b32 v1, 55, s0", write, s={0: lane}, exec=0))
    check(machine, cases)


@on_machines(presubmit=EACH_FAMILY)
def test_lds_permutes(machine):
    reach = 32 if machine.generation == 11 else machine.lanes
    addresses = random_for().integers(0, 2**32, machine.lanes, np.uint32)

    def named(lane, state):
        return lane // reach * reach + (int(addresses[lane]) + 6) // 4 % reach

    def scatter(state):
        received = np.zeros(machine.lanes, np.uint32)
        for lane in state.active:
            received[named(lane, state)] = state.v[lane, 1]
        state.v[state.active, 1] = received[state.active]

    cases = [Case("ds_permute_b32 v1, v0, v1 offset:6", scatter, v={0: addresses})]
    for name in opcodes_matching(machine, r"ds_bpermute\w+"):
        code = f"{name} v1, v0, v1 offset:6"
        cases += gathering(code, named, reads_inactive="_fi" in name, v={0: addresses})
    check(machine, cases)


def reversed_bits(place):
    return sum((place >> n & 1) << 4 - n for n in range(5))


SWIZZLES = {  # of the 32 places in half a wave64
    "QUAD_PERM,2,0,3,3": lambda n: n // 4 * 4 + (2, 0, 3, 3)[n % 4],
    'BITMASK_PERM,"0pi1p"': lambda n: n & 0b01001 | ~n & 0b00100 | 0b00010,
    "BROADCAST,8,5": lambda n: n // 8 * 8 + 5,
    "SWAP,16": lambda n: (n + 16) % 32,
    "REVERSE,4": lambda n: n // 4 * 4 + 3 - n % 4,
    "FFT,0": reversed_bits,
    "FFT,16": lambda n: n // 16 * 16 + reversed_bits(n % 16) // 2,
    "ROTATE,0,3": lambda n: (n + 3) % 32,
    "ROTATE,1,5": lambda n: (n - 5) % 32,
}


@on_machines()
def test_swizzles(machine):
    cases = []
    for pattern, place in SWIZZLES.items():
        code = f"ds_swizzle_b32 v1, v1 offset:swizzle({pattern})"
        cases += gathering(code, lambda lane, _, place=place: lane // 32 * 32 + place(lane % 32))
    check(machine, cases)


@on_machines("gfx1", presubmit=EACH_FAMILY)
def test_permutes_within_and_between_rows(machine):
    cases = []
    for name, fi, bc in itertools.product(
        opcodes_matching(machine, "v_permlanex?16(_var)?_b32"), (0, 1), (0, 1)
    ):

        def source(lane, state, name=name):
            selectors = int(state.s[:2].view(np.uint64)[0]) >> lane % 16 * 4
            column = (int(state.v[lane, 0]) if "var" in name else selectors) % 16
            return (lane // 16 ^ ("x16" in name)) * 16 + column

        code = f"{name} v1, v1, {'v0' if 'var' in name else 's0, s1'} op_sel:[{fi},{bc}]"
        cases += gathering(code, source, reads_inactive=fi, keeps=not bc)
    for name in opcodes_matching(machine, "v_permlane64_b32"):
        other_half = lambda lane, _: (lane + 32) % machine.lanes  # noqa: E731
        cases += gathering(f"{name} v1, v1", other_half, reads_inactive=True)
    check(machine, cases)


@on_machines("gfx950|gfx1250")
def test_row_swaps(machine):
    def swapping(name, exec):
        def expect(state):
            width = int(name[10:12])
            rows = state.v[:, 1:3].reshape(-1, 2, width, 2).copy()
            rows[:, 1, :, 0], rows[:, 0, :, 1] = rows[:, 0, :, 1].copy(), rows[:, 1, :, 0].copy()
            state.v[state.active, 1:3] = rows.reshape(-1, 2)[state.active]

        return Case(f"{name} v1, v2", expect, exec=exec)

    names = opcodes_matching(machine, r"v_permlane\d+_swap_b32")
    check(machine, [swapping(name, exec) for name in names for exec in (ALL_LANES, PARTIAL_EXEC)])


def in_group(kind, lane, amount, width):
    first, place = lane // width * width, lane % width
    if kind == "xor":  # as in CUDA's shuffle, earlier groups can be read
        return lane ^ amount if lane ^ amount < first + width else lane
    wanted = {"bcast": amount % width, "up": place - amount, "down": place + amount}[kind]
    return first + wanted if 0 <= wanted < width else lane


@on_machines("gfx1250")
def test_permutes_within_groups(machine):
    cases = []
    for width in (1, 8, 32):
        for kind, amount in itertools.product(("bcast", "up", "down", "xor"), (0, 3, 9, 2**32 - 1)):
            cases += gathering(
                f"v_permlane_{kind}_b32 v1, v1, s0, s1",
                lambda lane, _, how=(kind, amount, width): in_group(how[0], lane, *how[1:]),
                reads_inactive=True,
                s={0: amount, 1: width},
            )

        def addresses(state, width=width):
            for lane in state.active:
                state.v[lane, 1] = 4 * in_group("bcast", lane, int(state.v[lane, 0]), width)

        cases.append(Case(f"v_permlane_idx_gen_b32 v1, v0, {width}", addresses))
    check(machine, cases)
    with pytest.raises(KernelFault, match="invalid operand value 0x6"):
        check(machine, [Case("v_permlane_up_b32 v1, v1, 1, 6", None)])
