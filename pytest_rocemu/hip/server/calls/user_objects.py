"""Objects of the program's that graphs keep alive."""

from pytest_rocemu.hip.facts import INT_MAX
from pytest_rocemu.hip.server.api import Pointer, Unsigned, api
from pytest_rocemu.hip.server.graph import Graph, UserObject
from pytest_rocemu.hip.server.status import require
from pytest_rocemu.hip.server.thread import Thread

_NO_DESTRUCTOR_SYNC = _MOVE = 1


def _living(thread: Thread, handle: int, count: int) -> UserObject | None:
    """ROCm lets calls on a destroyed one succeed."""
    require(0 < count <= INT_MAX)
    found = thread.program.handles.get(handle)
    return found if isinstance(found, UserObject) else None


@api()
def hipUserObjectCreate(
    thread: Thread, out: Pointer, data: int, destructor: Pointer, count: Unsigned, flags: Unsigned
) -> None:
    require(0 < count <= INT_MAX and flags == _NO_DESTRUCTOR_SYNC)
    thread.remote.write_word(out, UserObject(thread.program, destructor, data, count).handle)


@api()
def hipUserObjectRetain(thread: Thread, handle: Pointer, count: Unsigned) -> None:
    if held := _living(thread, handle, count):
        held.references += count


@api()
def hipUserObjectRelease(thread: Thread, handle: Pointer, count: Unsigned) -> None:
    if held := _living(thread, handle, count):
        held.release(thread.remote, count)


@api()
def hipGraphRetainUserObject(
    thread: Thread, graph: Graph, handle: Pointer, count: Unsigned, flags: Unsigned
) -> None:
    require(flags <= _MOVE)
    if held := _living(thread, handle, count):
        held.references += 0 if flags else count
        graph.user_objects[held] += count


@api()
def hipGraphReleaseUserObject(
    thread: Thread, graph: Graph, handle: Pointer, count: Unsigned
) -> None:
    if (held := _living(thread, handle, count)) and count <= graph.user_objects[held]:
        graph.user_objects[held] -= count
        held.release(thread.remote, count)
