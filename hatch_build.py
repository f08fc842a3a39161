"""Builds the C libraries into the wheel. A checkout builds them on first use instead."""

import platform
import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BuildLibraries(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._output = tempfile.TemporaryDirectory(prefix="rocemu-wheel-")
        if version == "editable" or (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            return
        # Run as a file: the package's own dependencies are not installed yet.
        builder = runpy.run_path(str(Path(self.root, "pytest_rocemu/hip/build.py")))
        builder["build"](Path(self._output.name))
        build_data["force_include"][self._output.name] = "pytest_rocemu/hip/lib"
        build_data["tag"] = f"py3-none-{builder['WHEEL_PLATFORM']}"
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._output.cleanup()
