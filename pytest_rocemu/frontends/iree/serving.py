"""The runner's process: `python -m ...serving SOCKET_FD [RUNTIME_FLAGS]`."""

import fcntl
import os
import pickle
import re
import signal
import socket
import sys

from pytest_rocemu.errors import OutOfMemory, RocemuError
from pytest_rocemu.frontends.iree.installation import import_from_the_build
from pytest_rocemu.frontends.iree.messages import send

_IREE_INTERNALS = re.compile(
    r"^.*?\.cc?:\d+: |; while (invoking native|calling import).*", re.DOTALL
)


def _die_with_parent() -> None:
    """Have the kernel send SIGIO when stdin closes. IREE may block while it holds the GIL."""
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(sys.stdin, fcntl.F_SETFL, os.O_ASYNC)


def main() -> None:
    _die_with_parent()
    stream = socket.socket(fileno=int(sys.argv[1])).makefile("rwb")
    import_from_the_build()
    from pytest_rocemu.frontends.iree.runner import Runner

    runner = Runner(sys.argv[2:])
    while stream.peek(1):
        released, method, *arguments = pickle.load(stream)
        runner.release(released)
        try:
            reply = getattr(runner, method)(*arguments)
        except Exception as error:
            kind = OutOfMemory if "hipErrorOutOfMemory" in str(error) else RocemuError
            reply = kind(f"IREE cannot {method} that: {_IREE_INTERNALS.sub('', str(error))}")
        send(stream, reply)
        arguments = reply = None
    os._exit(0)


if __name__ == "__main__":
    main()
