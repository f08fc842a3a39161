"""Makes Triton notice an edit to a library that a kernel links through `extern_libs`.

Triton reads each such file once in a process, and finds compiled kernels by the file's name.
"""

import os
from contextlib import AbstractContextManager
from typing import Any

from pytest_rocemu.cache import digest
from pytest_rocemu.toolchain.file_states import state_of
from pytest_rocemu.triton import internals


def libraries_by_content() -> AbstractContextManager[None]:
    return internals.caching_with(_kernel_key, _options_key)


def _kernel_key(known: Any, specialization: Any, options: dict[str, Any]) -> str:
    by_name = internals.compute_cache_key(known, specialization, options)
    return str(by_name) + _states(options.get("extern_libs"))


def _options_key(options: Any) -> str:
    return digest(internals.hash_options(options), _states(options.extern_libs))


def _states(libraries: Any) -> str:
    return "".join(state_of(os.fspath(path)) for path in dict(libraries or ()).values())
