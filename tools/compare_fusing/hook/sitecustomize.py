"""Python imports this at start-up. In an emulator process, it records every launch."""

import sys

if "pytest_rocemu.server" in sys.orig_argv:
    from tools.compare_fusing.recording import record_launches

    record_launches()
