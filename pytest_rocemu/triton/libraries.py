"""Makes Triton notice an edit to a library that a kernel links through `extern_libs`.

Triton reads each such file once in a process, and finds compiled kernels by the file's name.
"""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from triton.backends.amd import compiler
from triton.runtime import jit

from pytest_rocemu.toolchain.file_states import state_of
from pytest_rocemu.triton.patching import replaced


@contextlib.contextmanager
def libraries_by_content() -> Iterator[None]:
    by_name = jit.compute_cache_key

    def by_content(known: Any, specialization: Any, options: dict[str, Any]) -> str:
        libraries = dict(options.get("extern_libs") or ()).values()
        return str(by_name(known, specialization, options)) + "".join(map(_state, libraries))

    with replaced(compiler, file_hash=_state), replaced(jit, compute_cache_key=by_content):
        yield


def _state(library: str | os.PathLike[str]) -> str:
    return state_of(os.fspath(library))
