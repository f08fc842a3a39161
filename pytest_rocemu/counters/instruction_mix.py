"""What one execution of an instruction adds to the counters, whatever its operands hold."""

import re
from collections import Counter

from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.isa.matrix.shapes import MatrixShape, bits_in, shape_of

_FLOPS_PER_MOP = 512
# Per SIMD and cycle, for f16. Other types go at this rate times 16 over their width.
_MATRIX_FLOPS_PER_CYCLE = {"gfx908": 256, "gfx90a": 256, "gfx942": 512, "gfx950": 1024}
_MATRIX_FLOPS_PER_CYCLE |= {"gfx1100": 256, "gfx1151": 256, "gfx1201": 512, "gfx1250": 2048}
_MATRIX_TYPES = {"i8": "I8", "u8": "I8", "u4": "I8", "fp8": "F8", "bf8": "F8"}
_MATRIX_TYPES |= {"fp6": "F6F4", "bf6": "F6F4", "fp4": "F6F4"}
_RELATIVE_COST = {"I8": 0.5, "F8": 0.5, "F6F4": 0.25, "XF32": 2, "F32": 8, "F64": 8}

_FLOAT_OPERATIONS = {
    "ADD": "add|sub|subrev",
    "MUL": "mul(_legacy|_dx9_zero)?",
    "FMA": r"(fma|mad|mac)\w*|div_fmas|dot2\w*",
    "TRANS": r"(s_)?(exp|log|rcp|rsq|sqrt|sin|cos|tanh)\w*",
}
_BRANCHES = re.compile(r"s_(branch|cbranch|call|(set|swap|add)_?pc)\w*")
_CACHE_CONTROL = re.compile(r"\w+_(wb|inv|prefetch)\w*")


def matrix_flops_per_cycle(arch: str, kind: str) -> float:
    """One SIMD's peak rate in the model, for one of `names.MATRIX_TYPES`."""
    return _MATRIX_FLOPS_PER_CYCLE[arch] / _RELATIVE_COST.get(kind, 1)


def mix_of(instruction: Instruction, arch: str) -> Counter[str]:
    name, encoding = instruction.name, instruction.encoding
    counts = Counter(SQ_INSTS=1)
    if shape := shape_of(name):
        counts += _matrix(shape, instruction, arch)
    elif encoding.startswith("VOP"):
        counts += Counter(SQ_INSTS_VALU=1, SQ_ACTIVE_INST_VALU=_quad_cycles(name))
        for part in filter(None, (instruction, instruction.partner)):
            counts += _vector_operation(part.name)
    elif encoding == "DS":
        counts += _lds(instruction)
    elif encoding == "SMEM":
        counts["SQ_INSTS_SMEM"] = 1
    elif not encoding.startswith("SOP"):
        if not _CACHE_CONTROL.fullmatch(name):
            path = "BUFFER" if "BUF" in encoding else "FLAT"
            use = "ATOMIC" if "atomic" in name else "WRITE" if "store" in name else "READ"
            counts[f"TA_{path}_{use}_WAVEFRONTS"] = 1
    elif _BRANCHES.fullmatch(name):
        counts["SQ_INSTS_BRANCH"] = 1
    elif name.startswith(("s_sendmsg", "s_endpgm")):  # a wave's end is a message too
        counts["SQ_INSTS_SENDMSG"] = 1
    elif encoding != "SOPP" and "wait" not in name and "barrier" not in name:
        counts["SQ_INSTS_SALU"] = 1
    return counts


def _quad_cycles(name: str) -> int:
    return 4 if re.fullmatch(rf"v_({_FLOAT_OPERATIONS['TRANS']})", name) else 1


def _vector_operation(mnemonic: str) -> Counter[str]:
    name = re.sub("^v_(dual_)?(pk_)?", "", mnemonic)
    if name.startswith("cvt"):
        return Counter(SQ_INSTS_VALU_CVT=1)
    stem, _, kind = name.rpartition("_")
    if re.fullmatch(r"[iu]\d+", kind):
        return Counter({"SQ_INSTS_VALU_INT64" if "64" in name else "SQ_INSTS_VALU_INT32": 1})
    if kind in ("f16", "bf16", "f32", "f64"):
        width = "32" if "mix" in stem else kind[-2:]
        operations = 2 if "_pk_" in mnemonic or "dot2" in stem else 1
        for operation, pattern in _FLOAT_OPERATIONS.items():
            if re.fullmatch(pattern, stem):
                return Counter({f"SQ_INSTS_VALU_{operation}_F{width}": operations})
    return Counter()


def _matrix(shape: MatrixShape, instruction: Instruction, arch: str) -> Counter[str]:
    shape = shape.with_selected_types(instruction.modifiers)
    element = max(shape.a, shape.b, key=bits_in)  # the wider of the two sets the pace
    kind = _MATRIX_TYPES.get(element, element.upper())
    flops = 2 * shape.m * shape.n * shape.k * shape.blocks
    cycles = flops * shape.products / shape.k * _RELATIVE_COST.get(kind, 1)
    return Counter({
        "SQ_INSTS_VALU": 1,
        "SQ_INSTS_MFMA": 1,
        "SQ_ACTIVE_INST_VALU": 1,
        f"SQ_INSTS_VALU_MFMA_{kind}": 1,
        f"SQ_INSTS_VALU_MFMA_MOPS_{kind}": flops // _FLOPS_PER_MOP,
        "SQ_VALU_MFMA_BUSY_CYCLES": max(4, int(cycles) // _MATRIX_FLOPS_PER_CYCLE[arch]),
    })  # fmt: skip


def _lds(instruction: Instruction) -> Counter[str]:
    name, counts = instruction.name, Counter(SQ_INSTS_LDS=1)
    if re.match("ds_(read|load)", name):
        counts["SQ_INSTS_LDS_LOAD"] = 1
    elif re.match(r"ds_(write|store(?!xchg))", name):
        counts["SQ_INSTS_LDS_STORE"] = 1
    elif not re.match("ds_(b?permute|swizzle|nop|gws)", name):
        counts.update(SQ_INSTS_LDS_ATOMIC=1, SQ_LDS_ATOMIC_RETURN=int("_rtn" in name))
    return counts
