"""LLVM for this host: optimises IR, makes object code of it, and loads that into the process."""

import functools
import os
import platform
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import llvmlite.binding as llvm

from pytest_rocemu.cache import digest
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.native.miscompiles import may_be_miscompiled
from pytest_rocemu.native.pinning import VectorUnit, pin_nans

# Neither numba nor one execution engine may be used by two threads at once.
compiler_lock = threading.RLock()
# Those of x86-64-v4. Later ones gain nothing, and would tie compiled code to one model.
_USEFUL_FEATURES = {
    *("64bit", "cmov", "cx8", "cx16", "fxsr", "mmx", "sahf", "xsave", "crc32", "movbe"),
    *("popcnt", "lzcnt", "bmi", "bmi2", "sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2"),
    *("avx", "avx2", "f16c", "fma", "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"),
}


@functools.cache
def _processor() -> tuple[str, str]:
    """`ROCEMU_HOST_CPU` names an LLVM processor to compile for instead of this one."""
    if chosen := os.environ.get("ROCEMU_HOST_CPU"):
        return chosen, ""
    found = sorted(llvm.get_host_cpu_features().items())
    features = (("+" if has and name in _USEFUL_FEATURES else "-") + name for name, has in found)
    # LLVM applies them in order, and turning one off takes those that need it along.
    return llvm.get_host_cpu_name(), ",".join(sorted(features, reverse=True))


def has_avx512() -> bool:
    return "+avx512f" in _processor()[1]


@functools.cache
def host_fingerprint() -> str:
    """Among models with the same features, the name only tunes the code."""
    name, features = _processor()
    return digest(features or name)


def _new_machine(*changes: str) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    name, features = _processor()
    features = ",".join(filter(None, (features, *changes)))
    target = llvm.Target.from_default_triple()
    return target.create_target_machine(name, features, reloc="pic", codemodel="small", jit=True)


_machine = functools.cache(_new_machine)


@functools.cache
def _vector_unit(*changes: str) -> VectorUnit:
    """LLVM has no list of a named processor's features, so see what it compiles for it."""
    probe = """define <16 x float> @probe(<16 x float> %a, <16 x float> %b) {
      %product = call <16 x float> @llvm.fmuladd(<16 x float> %a, <16 x float> %b, <16 x float> %a)
      ret <16 x float> %product
    }"""
    with llvm.parse_assembly(probe) as module:
        text = _machine(*changes).emit_assembly(module)
    has_fma = re.search(r"vfmadd\d", text) is not None
    return VectorUnit(512 if "%zmm" in text else 256 if "%ymm" in text else 128, has_fma)


def warm_up() -> None:
    """LLVM's first function takes it the longest."""
    with compiler_lock:
        _vector_unit()


@functools.cache
def _engine() -> llvm.ExecutionEngine:
    if "+f16c" not in _processor()[1]:
        _load_half_conversions()
    # llvmlite's memory manager keeps an object's sections together, as the small model needs.
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _new_machine(), use_lmm=True)


def _load_half_conversions() -> None:
    """Without instructions for f16, compiled code calls these functions of GCC's runtime."""
    with suppress(RuntimeError):
        llvm.load_library_permanently("libgcc_s.so.1")
    if platform.machine() == "x86_64" and not llvm.address_of_symbol("__truncsfhf2"):
        raise RocemuError("This processor lacks F16C, so it needs libgcc 12 or later: install it.")


@contextmanager
def _optimised(sources: list[str], entry: str, thorough: bool) -> Iterator[llvm.ModuleRef]:
    # A context keeps every constant that it has seen, so each module gets its own.
    with llvm.create_context() as context, llvm.parse_assembly(sources[0], context) as module:
        for source in sources[1:]:
            module.link_in(llvm.parse_assembly(source, context))
        module.triple, module.data_layout = _machine().triple, str(_machine().target_data)
        for function in module.functions:
            if function.name != entry and not function.is_declaration:
                function.linkage = "internal"
        module.verify()
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = tuning.slp_vectorization = False  # our vectors are explicit
        with llvm.create_pass_builder(_machine(), tuning) as builder:
            if thorough:
                passes = builder.getModulePassManager()
            else:
                passes = llvm.create_new_module_pass_manager()
                passes.add_instruction_combine_pass()
            with passes:
                passes.run(module, builder)
        yield module


def optimise(sources: list[str], entry: str) -> str:
    """The IR of the function `entry`, with all that it calls inlined."""
    with _optimised(sources, entry, thorough=True) as module:
        return str(module.get_function(entry))


def make_object(sources: list[str], entry: str, *, thorough: bool) -> bytes:
    # The loader reserves no room for the addresses of callees, and aborts when it needs some. One
    # writable byte makes it reserve a page.
    sources = [*sources, f"@{entry}.room = global i8 1"]

    def compiled(*changes: str) -> bytes:
        # A routine is compiled once, so only what is emitted in many surroundings needs pinning.
        pinned = sources if thorough else [pin_nans(x, _vector_unit(*changes)) for x in sources]
        with _optimised(pinned, entry, thorough) as module:
            return bytes(_machine(*changes).emit_object(module))

    object_code = compiled()
    may_use_avx512 = "-avx512f" not in _processor()[1].split(",")
    return (
        compiled("-avx512f") if may_use_avx512 and may_be_miscompiled(object_code) else object_code
    )


def load_object(object_code: bytes, symbol: str) -> int:
    """Load object code whose dependencies are loaded, and return the address of `symbol`."""
    engine = _engine()
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
    engine.finalize_object()
    return int(engine.get_function_address(symbol))
