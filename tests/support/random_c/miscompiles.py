"""The random programs for which LLVM 22 emits wrong machine code, and the evidence."""

from dataclasses import dataclass, field

WITHOUT_HALF_REGISTERS = {"flags": ("-Xclang", "-target-feature", "-Xclang", "-real-true16")}
GFX11 = ("gfx1100", "gfx1151")
_UNREAD = "it agrees with the host without half registers; its code has not been read"


@dataclass(frozen=True, kw_only=True)
class Miscompile:
    levels: dict[int, int]
    """By seed, the optimisation level at which it shows."""
    evidence: str
    architectures: tuple[str, ...] = GFX11
    workaround: dict = field(default_factory=WITHOUT_HALF_REGISTERS.copy)
    """Options of `compile` with which the same source agrees with the host."""
    wrong_code: str = ""
    """A regular expression for it in llvm-objdump's listing, where a few lines show it."""


MISCOMPILES = (
    Miscompile(
        levels=dict.fromkeys((7, 15, 16, 103, 119, 206, 215, 305, 314, 413), 0),
        evidence="a 64-bit byte swap copies 16 bits of each word, and then swaps all 32",
        # v_mov_b16_e32 v6.l, v4.l
        # v_perm_b32 v6, 0, v6, s1
        wrong_code=r"v_mov_b16_e32 (v\d+)\.l, v\d+\.l.*\n(?:.*\n){0,2}\s*v_perm_b32 \1, 0, \1,",
    ),
    Miscompile(
        levels={506: 2},
        evidence="an f16 copysign never computes its uniform sign, and takes the magnitude's",
        # v_mul_f16_e32 v0.l, v0.l, v0.l
        # v_bfi_b32 v4, 0x7fff, v0, v0
        wrong_code=r"v_bfi_b32 v\d+, 0x7fff, (v\d+), \1\b",
    ),
    Miscompile(
        levels={37: 1, 71: 2, 83: 3},
        evidence="the uniform element of an f16 pair is never computed",
        # Seed 37 multiplies by `(f16x2){(f16)(i8)u64_shared, f16_0}`. Cut down to that, it ends:
        #   v_cndmask_b16 v2.h, 0x7e00, v2.l, vcc_lo    the second element, from the input in v2.l
        #   v_pk_mul_f16 v6, v2, v5                     v2.l still holds that input
    ),
    Miscompile(
        levels={161: 2, 169: 2, 179: 3, 243: 1, 438: 1, 488: 3, 492: 3, 498: 3},
        evidence=_UNREAD,
    ),
    Miscompile(levels={167: 2}, evidence=_UNREAD, architectures=("gfx1100",)),
    Miscompile(
        levels={455: 2},
        evidence="an array is read from a copy that the default case of a switch does not make",
        # Cut down to that switch, for gfx950: v[0:11] go to v[12:23] under the EXEC masks of
        # `u32_0 % 5 == 2` and of `u32_0 % 5 <= 1`. The lanes with 3 or 4 get no copy.
        # For gfx1250 only the first element moves, by `v_mov_b32 v0, v15`, with the same gap.
        architectures=("gfx90a", "gfx942", "gfx950", "gfx1250"),
        workaround={"optimize": 1},
    ),
)
MISCOMPILED_SEEDS = {seed for miscompile in MISCOMPILES for seed in miscompile.levels}
