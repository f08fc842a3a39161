"""The programs in an SDK folder's `bin/`. Each is a script that runs this module with its name."""

import importlib
import sys

from pytest_rocemu.cli import run_command, version_line

TOOLS = {
    "rocjitsu": "run:rocjitsu",
    "mirage": "run:mirage",
    "hipcc": "hipcc:main",
    "hipconfig": "hipconfig:main",
    "rocprof-compute": "rocprof_compute:main",
    "rocprofv3": "trace:rocprofv3",
    "rocminfo": "rocminfo:main",
    "rocm-smi": "rocminfo:list_products",
    "rocm_agent_enumerator": "rocminfo:list_architectures",
    "amdgpu-arch": "rocminfo:list_architectures",
    "offload-arch": "rocminfo:list_architectures",
}
"""For each, the module of this package and the function in it that takes the arguments."""

_ANSWER_VERSION_THEMSELVES = ("hipcc", "hipconfig")


def main(name: str, *arguments: str) -> int:
    if arguments in (("--version",), ("-V",)) and name not in _ANSWER_VERSION_THEMSELVES:
        print(version_line(name))
        return 0
    module, function = TOOLS[name].split(":")
    command = getattr(importlib.import_module(f"{__package__}.{module}"), function)
    return run_command(command, list(arguments))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
