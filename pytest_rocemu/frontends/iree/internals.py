"""All that we know of IREE's wheels and builds beyond their documented interface."""

from typing import Any

TOOL_FOLDERS = ("compiler/_mlir_libs", "_runtime_libs")
"""Where the programs are that the wheels' Python wrappers start, within the package `iree`."""
BUILD_TOOL_FOLDERS = ("tools", "bin")
PACKAGE_PLACES = (
    *("compiler/bindings/python/iree", "runtime/bindings/python/iree"),
    *("python_packages/*/iree", "lib/python3*/site-packages/iree", "iree"),
)
"""In a build tree, an install, a virtual environment, and a folder of `pip install --target`."""
RUNTIME_EXTENSION = "_runtime_libs/_runtime*.so"
COMPILER_PARTS = (
    *("libIREECompiler.so", "iree-lld", "iree_platform_libs/rocm/*.bc"),
    *("../lib/libIREECompiler.so*", "../lib/iree_platform_libs/rocm/*.bc"),
)
"""What `iree-compile` may open as it runs, from its own folder."""


def parameter_kinds(function: Any) -> str:
    """Python gets the calling convention only in the text: `<VmFunction add(0rr_r), ...>`."""
    convention = repr(function).partition(f"{function.name}(0")[2]
    return convention.partition("_")[0].replace("v", "")


def matmul_adapter() -> str:
    """The MLIR of `matmul_test`, which passes its calls on to `matmul_host` with a wider flag.

    A module in Python misreads the references that follow a single i32.
    """
    view, functions = "!hal.buffer_view", []
    for name, sizes in ("generate_random_matrix", 2), ("generate_random_matrix_3d", 3):
        types = ["!hal.device", *["i64"] * sizes, "i32", "i32"]
        functions.append(_forwarder(name, types, types, view))
    for name, sizes in ("check_matmul_results", 3), ("check_batch_matmul_results", 4):
        narrow, wide = (["!hal.device", *["i64"] * sizes, t, *[view] * 4] for t in ("i32", "i64"))
        functions.append(_forwarder(name, narrow, wide, ""))
    return f"module @matmul_test {{{''.join(functions)}}}"


def _forwarder(name: str, given: list[str], passed: list[str], result: str) -> str:
    parameters = ", ".join(f"%a{n}: {kind}" for n, kind in enumerate(given))
    changed = [n for n, kind in enumerate(given) if kind != passed[n]]
    arguments = ", ".join(f"%{'w' if n in changed else 'a'}{n}" for n in range(len(given)))
    signature = f"({', '.join(passed)}) -> ({result})"
    return f"""
    func.func private @matmul_host.{name}{signature}
    func.func @{name}({parameters}) -> ({result}) {{
      {"".join(f"%w{n} = arith.extsi %a{n} : i32 to i64" for n in changed)}
      {"%result = " * bool(result)}call @matmul_host.{name}({arguments}) : {signature}
      return {f"%result : {result}" * bool(result)}
    }}"""
