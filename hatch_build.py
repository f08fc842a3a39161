"""Builds the C libraries and the common handlers. A checkout builds the libraries on first use."""

import platform
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_LIBRARIES, _HANDLERS = "pytest_rocemu/hip/lib", "pytest_rocemu/prebuilt"


class BuildNativeCode(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._output = tempfile.TemporaryDirectory(prefix="rocemu-wheel-")
        if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            return
        if version == "editable":
            self._build_handlers(Path(self.root, _HANDLERS))
            return
        libraries, handlers = (Path(self._output.name, name) for name in ("lib", "prebuilt"))
        libraries.mkdir()
        builder = runpy.run_path(str(Path(self.root, "pytest_rocemu/hip/build.py")))
        builder["build"](libraries)
        build_data["force_include"][str(libraries)] = _LIBRARIES
        if self._build_handlers(handlers):
            build_data["force_include"][str(handlers)] = _HANDLERS
        build_data["tag"] = f"py3-none-{builder['WHEEL_PLATFORM']}"
        build_data["pure_python"] = False

    def _build_handlers(self, folder: Path) -> bool:
        command = [sys.executable, "-B", "-m", "pytest_rocemu.server.prebuilding", str(folder)]
        if has_failed := subprocess.run(command, cwd=self.root).returncode:
            self.app.display_warning("No handlers were built, so first launches will be slower.")
        return not has_failed

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._output.cleanup()
