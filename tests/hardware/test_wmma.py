"""Against outputs of a W7900 (gfx1100) and an R9700 (gfx1201).

The captures are from ROCm/rocm-systems, emulation/rocjitsu/tests. They give instructions as words.
A starts at v0, B at v8, C at v16, D usually at v24, and a sparse A's indices are in v32.
"""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.hardware.one_wave import cases_in
from tests.support.assembly import Machine, Snippet, assemble

RDNA3, RDNA3_64, RDNA4, RDNA4_64 = (Machine(t, n) for t in ("gfx1100", "gfx1201") for n in (32, 64))


def execute(machine, words, registers):
    """`registers` and the result, which starts at D, are (registers, lanes)."""
    snippets = [Snippet(f".long {first}, {second}", vgprs=36) for first, second in words]
    for program, (first, _) in zip(assemble(machine, snippets), words, strict=True):
        yield program.run(v=dict(enumerate(registers))).vgprs[0].T[first & 255 :]


def seeded(seed, machine, addends, factors_of):
    """The registers that the captures were made with: Marsaglia's xorshift32, lane by lane."""
    noise = []
    for _ in range(33 * machine.lanes):
        seed ^= seed << 13 & 0xFFFFFFFF
        seed ^= seed >> 17
        seed ^= seed << 5 & 0xFFFFFFFF
        noise.append(seed)
    a_and_b, c_and_d, indices = np.split(np.uint32(noise).reshape(33, -1), [16, 32])
    if machine.generation == 11:
        a_and_b = np.tile(a_and_b[:, :16], machine.lanes // 16)
    pairs = np.uint32([4, 8, 12, 9, 13, 14])
    indices = sum(pairs[(indices >> at & 15) % 6] << at for at in range(0, 32, 4))
    return np.vstack([factors_of(a_and_b), cases_in(addends, 1)[0][c_and_d >> 24 & 7], indices])


def integers(machine):
    addends = "0 1 ffffffff 7fffffff 80000000 7ffff000 80001000 12345678"
    return seeded(0x12056101, machine, addends, np.copy)


def floats(unsigned, first_special):
    def finite(words):
        parts, sign = words.view(unsigned), np.iinfo(unsigned).max // 2 + 1
        return (parts & sign | parts % sign % first_special).view(np.uint32)

    addends = "0 1 80000000 3f800001 bf800001 43800001 c3800001 80000001"
    return lambda machine: seeded(0x12056F10, machine, addends, finite)


F16, FP8, BF8 = floats(np.uint16, 0x7C00), floats(np.uint8, 0x7F), floats(np.uint8, 0x7C)
MANY = [*range(16), 31, 32, 63, 64, 95, 96, 127, 128, 159, 160, 191, 192, 223, 224, 254, 255]
FEW = [0, 31, 32, 63, 128, 255]
SAMPLES = {
    "iu8": (RDNA3, integers, "cc44c018 7c421100", MANY, """
    80003f12 ffffaab0 000016b9 ffff7231 800025b4 00007906 1233d723 7fffe382
    800048f1 80007bdb 80000693 ffff335a fffff11d 7fffe2ee 7ffffb04 7fff9638
    00007adb 8000421e 7fffffff ffffc893 80004a76 00000e1c 80000000 800047ea
    ffffdf4a 7ffff74e 7fffedc9 12349b35 7fffaee8 80002be5 80004453 7fffb2ae"""),
    "iu8-rdna4": (RDNA4_64, integers, "cc44c018 7c421100", FEW, """
    12335e33 0000ba94 7fffb643 ffffe324 00001bbb 80000000"""),
    "iu4": (RDNA4, integers, "cc4ac018 7c421100", FEW, """
    8000009f ffffffa3 8000003d 7fffefcd 80000f9d 7fffffff"""),
    "iu4-wave64": (RDNA4_64, integers, "cc4ac018 7c421100", FEW, """
    1234560c 0000010b 7fffffcb ffffffe1 0000006f 80000fe8"""),
    "sparse-iu8": (RDNA4_64, integers, "cc54d81d 7c821100", FEW, """
    ffff1a17 00005c69 ffffd507 12346527 ffff9cf7 ecce839d"""),
    "sparse-iu4": (RDNA4, integers, "cc55c818 7c821100", FEW, """
    ffffffcb 0000000c ffffff8e 80000000 7fffefe9 fffffff6"""),
    "sparse-iu4-k64": (RDNA4, integers, "cc56c018 7c821100", MANY, """
    0000001b 7fffffff 00000068 ffffff00 8000107e 8000103b 80001099 80000fbd
    80000fd6 00000001 12345682 000000a6 80000fda ffffff9e 80000000 7fffef33
    00000058 ffffffe6 80000000 123456cc 00000042 ffffff8f 000000cd 7ffff007
    000000e0 80001004 7fffffff 1234560f fffffffd 80001025 7fffef74 ffffff91"""),
    "fp8": (RDNA4_64, FP8, "cc464000 1c421100", MANY, """
    c69085f6 c74056e1 c6680734 4406f6c0 45204c13 c6a4dd9f c589b720 443fa944
    c77fc235 c5e3756c 473d2b0a c41bcd27 c4bdc782 c6200940 45ed3179 c700ed18
    460115a6 c32b5cc0 c3f0c9bc 43c2d704 45c136e6 c585d157 45c78ca0 c5a8bbac
    c3806c74 c63a2e02 460383b6 c3dc272c 468ea880 45ab0417 466bb365 c3260a6a"""),
    "bf8": (RDNA4, BF8, "cc494008 1c421100", MANY, """
    49d2ff7e 4a48145d 47441e06 cb0d3ac1 c5c85e40 c8a83c0a c98cbe4d 4a51a57a
    c7a9702d 4a275ff0 c4c33e95 c4bfb968 cbeffcd5 473ba19d 4b0ef17f 4aa62a58
    cb0c3c82 cba00898 4c23b99b 4df10830 48ddc9cb 4cffd93e cca807a8 4c3c08c8
    cc6c8e41 4c978cf4 497cb718 4c7cd405 494a8800 4cdfd50a 4b1961ff 4a201f5f"""),
    "sparse-f16": (RDNA4_64, F16, "cc50401d 1c821100", MANY, """
    4babaedf c99a6a3e ca32be36 cc681f72 c9704ca9 4622cf1e 45a8bfee 4c8540d1
    475f8357 c934f0d1 48aef528 c8242b91 ccc20108 c4130fed 3fcd1b4e 488e1ce6
    4b1e663a 4953a408 464eefd2 4a802bf4 ce5ab34a c8334f46 ceb17d0d cb0977a9
    cb818bbb cb4183e8 c6c8e9ca 4a0ebea4 cd5ea600 48a5d075 ed4dc8d4 d8948ed9"""),
    "sparse-f16-key2": (RDNA4_64, F16, "cc505018 1c821100", [0, 255], "cc879066 47832038"),
    "to-high-f16": (RDNA3_64, F16, "cc426018 1c421100", [
        0, 1, 9, 26, 31, 32, 63, 64, 71, 95, 96, 98, 115, 127, 128, 137,
        159, 160, 163, 191, 192, 199, 221, 223, 224, 225, 231, 237, 253, 254, 255], """
    7c000000 fc000001 68bd0001 76ae0001 fc000001 7c000001 7c000001 f3990001
    ec150001 7c000001 fc000001 fa160001 e1f30001 7c000001 f4af0000 73430000
    fc000001 7c000001 dcf50001 7c000001 7c000001 64930001 d4230000 fc000001
    66d30000 660b0001 ec750000 6e3f0001 fa360001 7c000001 7c000000"""),
}  # fmt: skip


@pytest.mark.parametrize("name", SAMPLES)
def test_random_matrices(name):
    machine, registers_of, words, places, expected = SAMPLES[name]
    (d,) = execute(machine, cases_in(words, 2).T, registers_of(machine))
    assert_array_equal(d.flat[places], cases_in(expected, 1)[0])


# The instruction's two words, then A, B, C, D and the indices, then the result.
UNIFORM = {
    RDNA3: """
    cc424018 1c421100  bc003c00 42004000 c0003c00 13579bdf 0  1357c700
    cc426018 1c421100  bc003c00 42004000 c0003c00 13579bdf 0  c9009bdf""",
    RDNA4: """
    cc474018 1c421100  013840b8 407b3c01 bf000000 0 0  486001e0
    cc474018 1c421100  7f7f7f7f 3c3c3c3c 0 0 0  ffc00a3d
    cc494018 1c421100  7c7c7c7c 0 ffc54321 0 0  ffc00a3d
    cc494018 1c421100  7c7c7c7c 3cbc3cbc 3f800000 0 0  ffc00a3d
    cc494018 1c421100  7c7c7c7c 3c3c3c3c ff800000 0 0  ffc00a3d
    cc464018 9c421100  38383838 38383838 3f800000 0 0  41880000
    cc414018 1c421100  bf803f80 40404000 bf000000 0 0  c1080000
    cc444018 03061100  0 0 0 55 0  ffffffff
    cc404018 1b061100  0 0 0 0 0  ffffffff
    cc404418 1b061100  0 0 0 0 0  7fffffff
    cc504a18 1c821100  bc003c00 42004000 0 bf000000 eeddc988  422e0000
    cc534818 1c821100  3f003f00 3f003f00 0 43804380 44444444  43804380
    cc584018 1c821100  013840b8 407b3c01 0 bf000000 eeddc988  48e01bb0
    cc524818 9c821100  3c003c00 40004000 0 b800b800 eeddc988  50105010
    cc504818 9c821100  3c003c00 40004000 0 bf000000 eeddc988  42020000
    cc504c18 9c821100  3c003c00 40004000 0 bf000000 eeddc988  41fc0000""",
    RDNA4_64: """
    cc484018 1c421100  013c40bc 407e3801 bf000000 0 0  44e0efc1
    cc464418 1c421100  38383838 38383838 bf800000 0 0  41700000
    cc434018 1c421100  0 0 00010001 0 0  00010001
    cc575818 1c821100  013840b8 407e3801 0 bf000000 eeddc988  41784000
    cc524818 9c821100  3c003c00 40004000 0 b800b800 eeddc988  50105010
    cc504c18 9c821100  3c003c00 40004000 0 bf000000 eeddc988  41fc0000""",
}


@pytest.mark.parametrize("machine", UNIFORM, ids=str)
def test_uniform_matrices(machine):
    wrong = []
    for first, second, *sources, expected in cases_in(UNIFORM[machine], 8).T:
        (d,) = execute(machine, [(first, second)], np.repeat(sources, 8)[:33])
        if (d[:2] != expected).any():
            wrong.append(f"{first:x} {second:x} gave {d[0, 0]:x}, not {expected:x}")
    assert not wrong


# With results of 16 bits: the instruction's two words, then D on RDNA3 and on RDNA4.
MODIFIERS = {
    (0, 0, 0): """
    cc424018 1a061100 56780001 00010001  cc426018 1b021100 00401234 00400040
    cc424018 1b061100 5678ffff ffffffff  cc426018 1b421100 fff01234 fff0fff0
    cc424018 1bc61100 5678b800 b800b800  cc426018 1be21100 31181234 31183118
    cc434018 1a061100 56780000 00010001  cc436018 1b021100 00001234 00400040
    cc434018 1b061100 5678ffff ffffffff  cc436018 1b421100 fff01234 fff0fff0
    cc434018 1bc61100 5678bf00 bf00bf00  cc436018 1be21100 3e221234 3e223e22""",
    (0x40003C00, 0x44004200, 0xC500C500): """
    cc424018 3c421100 56785060 50605060  cc426018 9c421100 55d01234 55d055d0
    cc424118 5c421100 5678d5d0 d5d0d5d0  cc426218 bc421100 d5301234 d530d530
    cc424418 1c421100 567855d0 55d055d0  cc426718 fc421100 55301234 55305530
    cc420018 04421100 56785530 55305530  cc420818 0c421100 56785530 55305530
    cc425018 14421100 56785530 55305530  cc427818 1c421100 55301234 55305530
    cc42c018 1c421100 56785530 55305530""",
    (0x40003F80, 0x40804040, 0xC0A0C0A0): """
    cc434018 3c421100 5678420c 420c420c  cc436118 9c421100 c20c1234 c20cc20c
    cc434418 1c421100 567842ba 42ba42ba  cc436518 5c421100 c2a61234 c2a6c2a6""",
}


@pytest.mark.parametrize("machine", [RDNA3, RDNA4], ids=str)
@pytest.mark.parametrize("sources", MODIFIERS, ids=["constants", "f16", "bf16"])
def test_modifiers(machine, sources):
    cases = cases_in(MODIFIERS[sources], 4).T
    results = execute(machine, cases[:, :2], np.repeat(np.uint32([*sources, 0x56781234]), 8))
    assert [hex(d[0, 0]) for d in results] == list(map(hex, cases[:, machine.generation - 9]))


# A row of A, a column of B, C, and the results in waves of 32 and of 64.
ROWS = {
    "f16": """
    bd53 36b8 2ae6 b1d2 c7a4 52af d233 4594 2905 47cd b74f 56cc 35d2 3da7 ac54 ab6a
    c142 4be3 d466 4f40 af92 c2ba 5479 414f 3144 a72e c63b 337d 4661 26c6 5512 b324
    3f4725a9 c56665fb c56665fb
    c6e1 b1ea d31d 2d4f 4a45 d1f1 3362 c244 4a75 443e 5623 4ec3 57c7 b82e cf34 3660
    d36c c886 2f3d 30a3 d070 b2cb 4759 cf27 4ed4 3c97 ae37 b63f 35f0 3a25 b0d8 405a
    bf6ba3b9 43dfc44b 43dfc44a
    9844 3f7a 606f c18c be5b 891f bbfb 93b8 c3c6 32f2 f44e 15cf 5eeb 2b55 8bef a075
    8e88 ec18 d3c2 f6ae 0cdb 87c5 4587 5825 6e7d 8ab5 8773 4108 91c2 3987 62ab fbad
    48e26837 48e6175e 48e6175f
    7c01 7c01 03ff 0400 7e01 fc00 fc00 03ff 0400 7c01 8000 fe01 bc00 fbff 8001 7c01
    7c01 3c00 fbff fc01 7e01 7c00 0400 fc00 03ff fbff 7c00 bc00 8001 3c00 03ff 0000
    7fc12345 ffc00a3d ffc00a3d""",
    "bf16": """
    bfaa 3ed7 3d5c be3a c0f4 4255 c246 40b2 3d20 40f9 bee9 42d9 3eba 3fb4 bd8a bd6d
    c028 417c c28c 41e8 bdf2 c057 428f 4029 3e28 bce5 c0c7 3e6f 40cc 3cd8 42a2 be64
    3f4725a9 c565bd89 c565bd8a
    c0dc be3d c263 3da9 4148 c23e 3e6c c048 414e 4087 42c4 41d8 42f8 bf05 c1e6 3ecc
    c26d c110 3de7 3e14 c20e be59 40eb c1e4 41da 3f92 bdc6 bec7 3ebe 3f44 be1b 400b
    bf6ba3b9 43dea4e6 43dea4e7
    9e9c 73d6 c753 4a0b 91c0 8d79 6015 9da4 fc97 b3dd e0e5 4833 9999 dadf bcc6 0ecc
    5297 6ed8 6bfc 6533 ebf5 2249 a05f bc25 3335 b17c 769e f4c9 7f36 816a fcf7 e52a
    3bc81ef9 7f800000 7f800000
    9844 3f7a 606f c18c be5b 891f bbfb 93b8 c3c6 32f2 f44e 15cf 5eeb 2b55 8bef a075
    8e88 ec18 d3c2 f6ae 0cdb 87c5 4587 5825 6e7d 8ab5 8773 4108 91c2 3987 62ab fbad
    48e26837 78bd8ea7 78bd8ea7
    f563 6076 0946 fdb6 d5a6 bb55 bd92 a844 811a db87 7a77 6af2 4301 1e17 e748 8310
    f146 4d72 04ac a156 c524 6472 9f97 1d8b 5428 231f 306a 36ee db3f 495f 0e2b d120
    837fdea1 7f800000 7f800000""",
}


@pytest.mark.parametrize("machine", [RDNA4, RDNA4_64], ids=str)
@pytest.mark.parametrize("kind", ROWS)
def test_rdna4s_order_depends_on_the_waves_size(kind, machine):
    cases = cases_in(ROWS[kind], 35).T
    registers = np.zeros((len(cases), 24, machine.lanes), np.uint32)
    for first, vectors in (0, cases[:, :16]), (8, cases[:, 16:32]):
        by_group = (
            vectors.astype(np.uint16, order="C")
            .view(np.uint32)
            .reshape(len(cases), -1, 128 // machine.lanes)
        )
        registers[:, first : first + by_group.shape[2]] = by_group.mT.repeat(16, axis=2)
    registers[:, 16:] = cases[:, 32, None, None]
    words = [(0xCC404010 if kind == "f16" else 0xCC414010, 0x1C421100)]
    results = [next(execute(machine, words, each))[0, 0] for each in registers]
    assert_array_equal(results, cases[:, 32 + machine.lanes // 32])
