"""`python -m pytest_rocemu.server LISTENER_FD`, as `runtime.process` starts it."""

import faulthandler
import gc
import os
import resource
import shutil
import signal
import socket
import sys
import threading
import traceback


def main() -> None:
    faulthandler.enable()
    # Importing and translating make many objects. Collecting at the usual pace doubles their cost.
    gc.set_threshold(50_000)
    from pytest_rocemu.checks import monitor
    from pytest_rocemu.device.dispatcher import scheduler
    from pytest_rocemu.engine.recipes import is_first_run
    from pytest_rocemu.server.listener import serve
    from pytest_rocemu.server.wiring import SERVICES

    # These import, which a thread could not do safely beside those that serve clients.
    monitor.warm_up()
    if is_first_run():  # so every kernel will be new
        from pytest_rocemu.engine import translation

        translation.warm_up()
    gc.freeze()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # Whatever our parent had blocked.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    listener = socket.socket(fileno=int(sys.argv[1]))
    # The first client is busy compiling: use that time.
    threading.Thread(target=scheduler.warm_up, daemon=True).start()
    status = 0
    try:
        serve(listener, SERVICES, lifeline=sys.stdin.fileno())
    except Exception:
        traceback.print_exc()
        status = 1
    finally:
        shutil.rmtree(os.path.dirname(listener.getsockname()), ignore_errors=True)
        os._exit(status)  # Threads may be deep in a kernel that nobody is waiting for.


if __name__ == "__main__":
    main()
