"""The kernel driver: each case is a real process, which runs `driver_program.py`."""

import contextlib
import random
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pytest_rocemu.library.programs import run_program
from tools.fuzz import Step
from tools.fuzz.bystander import MEMORY_LIMIT, TARGET, bystander, refuse_internal_errors

_PROGRAM = Path(__file__).with_name("driver_program.py")
_ENDINGS = {0: "finished", -signal.SIGABRT: "refused", -signal.SIGALRM: "waiting"}


@contextlib.contextmanager
def fuzzer() -> Iterator[Step]:
    limits = {"timeout": 0.01, "memory_limit": MEMORY_LIMIT}
    with bystander() as watcher, tempfile.NamedTemporaryFile() as code:
        Path(code.name).write_bytes(watcher.module.data)

        def step(generator: random.Random) -> str:
            command = [sys.executable, "-S", str(_PROGRAM), code.name, generator.getrandbits(64)]
            try:
                result = run_program(
                    command, TARGET, gpus=2, runtime="amd", allow_faults=True, device_options=limits
                )
            finally:
                watcher.check()
            refuse_internal_errors("\n".join([result.stderr, *result.faults]))
            assert result.returncode <= 0, result.stderr
            ending = _ENDINGS.get(result.returncode, "harmed itself")
            return f"{ending} after kernels" if result.dispatches else ending

        yield step
