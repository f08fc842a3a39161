"""The SDK folder's `rocprof-compute`, whose modes are `rocemu profile` and `rocemu analyze`."""

import importlib

from pytest_rocemu.errors import RocemuError

_MODES = ("profile", "analyze")


def main(arguments: list[str]) -> int:
    mode = next((word for word in arguments if not word.startswith("-")), None)
    if mode in _MODES:
        place = arguments.index(mode)
        run = importlib.import_module(f"{__package__}.{mode}").main
        return run(arguments[:place] + arguments[place + 1 :], f"rocprof-compute {mode}")
    if mode is None and {"-h", "--help"} & set(arguments):
        print("usage: rocprof-compute {profile,analyze} [options]\n\nEach has a --help.")
        return 0
    raise RocemuError("This stand-in for rocprof-compute has the modes profile and analyze.")
