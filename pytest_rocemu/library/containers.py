"""Running a program in a container, while the emulator stays outside."""

import contextlib
import functools
import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, cast

from pytest_rocemu.errors import RocemuError

PROVIDER_VARIABLES = ("ROCEMU_CONTAINER_PROVIDER", "MIRAGE_CONTAINER_PROVIDER")

_PROVIDERS = ("podman", "docker")
_SIGNS_OF_ROCM = (
    "/opt/rocm/lib/libhsa-runtime64.so.1",
    "/usr/lib/x86_64-linux-gnu/libhsa-runtime64.so.1",
    "/usr/lib64/libhsa-runtime64.so.1",
)
_MOUNT_FORM = "HOST[:GUEST[:ro]]"
_KILLED = 128
_NAME_OPTION = "--name="
_RETRY_SECONDS = 0.05

Mounts = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Containers:
    """Those of one run. Closing it removes any that are left."""

    def __init__(self, image: str, mounts: Mounts = (), provider: str | None = None) -> None:
        if not image or image.startswith("-"):
            raise RocemuError(f"{image!r} is not the name of an image.")
        listed = [mounts] if isinstance(mounts, str | os.PathLike) else mounts
        self._mounts = [_mount(os.fspath(each)) for each in listed]
        self._provider = _find_provider(provider)
        self._image = _inspect(self._provider, image)
        self._cleanup = contextlib.ExitStack()

    @classmethod
    def chosen(cls, image: str | None, mounts: Mounts, provider: str | None) -> Self | None:
        if image is None and (mounts or provider):
            raise RocemuError("Mounts and a container provider need an image.")
        return None if image is None else cls(image, mounts, provider)

    @property
    def variables(self) -> dict[str, str]:
        """The image's own."""
        return dict(each.partition("=")[::2] for each in self._image["Config"].get("Env") or ())

    @property
    def carries_rocm(self) -> bool:
        named = any(name in self.variables for name in ("ROCM_PATH", "ROCM_HOME", "ROCM_VERSION"))
        return named or _has_any_file(self._provider, self._image["Id"], _SIGNS_OF_ROCM)

    def command(
        self,
        args: Sequence[str],
        environment: Mapping[str, str],
        shared_folder: str,
        cwd: str | os.PathLike[str] | None,
        options: Sequence[str] = (),
    ) -> list[str]:
        """What runs `args` in a new container. `cwd` is a folder in there."""
        name = f"rocemu-{secrets.token_hex(8)}"
        # In a file, as any user can read a command line. Such a file has no way to quote.
        file = self._cleanup.enter_context(tempfile.NamedTemporaryFile(prefix="rocemu-env-"))  # noqa: SIM115
        for variable, value in environment.items():
            if "\n" in value:
                raise RocemuError(f"A container's variable cannot have a line break: {variable}")
            file.write(os.fsencode(f"{variable}={value}\n"))
        file.flush()
        self._cleanup.callback(_ask, self._provider, "rm", "--force", name)
        self._cleanup.callback(_ask, self._provider, "kill", name)
        mounts = (*self._mounts, f"{shared_folder}:{shared_folder}")
        return [
            *(self._provider, "run", "--rm", "--interactive", _NAME_OPTION + name),
            # As process 1, it would be spared the signals that it does not handle.
            *("--pid=host", "--security-opt=label=disable", f"--env-file={file.name}"),
            *(["--user=0"] if self._image["Config"].get("User") else []),  # to reach our socket
            *(f"--volume={mount}" for mount in mounts),
            *([f"--workdir={os.fspath(cwd)}"] if cwd else []),
            *(*options, f"--entrypoint={args[0]}", self._image["Id"], *args[1:]),
        ]

    def send_signal(self, running: subprocess.Popen[bytes], number: int) -> None:
        """To the program of a `command`, once it has started.

        podman passes signals on only from a moment after that. Until then, SIGTERM is a success.
        """
        words = cast(list[str], running.args)
        name = next(each for each in words if each.startswith(_NAME_OPTION))[len(_NAME_OPTION) :]
        kill = self._provider, "kill", f"--signal={int(number)}", name
        while running.poll() is None and _ask(*kill).returncode:
            time.sleep(_RETRY_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()


def status_inside(status: int) -> int:
    """A provider reports a death by a signal as a shell does."""
    return _KILLED - status if status - _KILLED in range(1, signal.SIGSYS + 1) else status


def _mount(text: str) -> str:
    host, *rest = text.split(":")
    path = os.path.abspath(os.path.expanduser(host))
    guest, *mode = rest or [path]
    if not host or not guest.startswith("/") or mode not in ([], ["ro"], ["rw"]) or ":" in path:
        raise RocemuError(f"Cannot mount {text!r}. Write {_MOUNT_FORM}, with an absolute GUEST.")
    if not os.path.exists(path):
        raise RocemuError(f"Cannot mount {host}, which does not exist. Create it first.")
    return ":".join([path, guest, *mode])


def _find_provider(wanted: str | None) -> str:
    wanted = wanted or next(filter(None, map(os.getenv, PROVIDER_VARIABLES)), None)
    for name in [wanted] if wanted else _PROVIDERS:
        if program := shutil.which(name):
            return program
    raise RocemuError(f"Cannot find {wanted or 'podman or docker'}, which an image needs.")


def _ask(*command: str) -> subprocess.CompletedProcess[str]:
    streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "capture_output": True}
    return subprocess.run(command, text=True, errors="replace", **streams)


def _inspect(provider: str, image: str) -> dict[str, Any]:
    if (found := _ask(provider, "image", "inspect", image)).returncode:
        if (pulled := _ask(provider, "pull", image)).returncode:
            raise RocemuError(f"{provider} cannot get the image {image}:\n{pulled.stderr.strip()}")
        found = _ask(provider, "image", "inspect", image)
    try:
        return dict(json.loads(found.stdout)[0])
    except (ValueError, LookupError):
        raise RocemuError(f"{provider} cannot inspect {image}:\n{found.stderr.strip()}") from None


@functools.cache
def _has_any_file(provider: str, image: str, paths: Sequence[str]) -> bool:
    """An image may have no shell, so they are copied out of a container that never starts."""
    name = _ask(provider, "create", "--entrypoint=none", image).stdout.strip()
    try:
        return any(not _ask(provider, "cp", f"{name}:{path}", "-").returncode for path in paths)
    finally:
        _ask(provider, "rm", name)
