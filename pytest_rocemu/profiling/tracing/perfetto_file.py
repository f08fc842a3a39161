"""A Perfetto trace: a track for each thread and stream, with flows from calls to their work."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

from pytest_rocemu.profiling.tracing.recording import DOMAIN_NAMES, Recording, operation_name

_SEQUENCE = 1


class _Timeline:
    def __init__(self, program: str) -> None:
        self._program = _valid(program)
        self._trace = Trace()
        self._tracks: dict[Any, int] = {}
        self._events: list[tuple[int, int, dict[str, Any]]] = []

    def _track(self, key: Any, **description: Any) -> int:
        if key not in self._tracks:
            self._tracks[key] = len(self._tracks) + 1
            self._packet(track_descriptor={"uuid": self._tracks[key], **description})
        return self._tracks[key]

    def _packet(self, **fields: Any) -> None:
        self._trace.packet.add(trusted_packet_sequence_id=_SEQUENCE, **fields)

    def thread(self, pid: int, thread: int) -> int:
        self._process(pid)
        return self._track((pid, thread), thread={"pid": pid, "tid": thread})

    def named(self, pid: int, name: str) -> int:
        return self._track((pid, name), name=_valid(name), parent_uuid=self._process(pid))

    def _process(self, pid: int) -> int:
        return self._track(pid, process={"pid": pid, "process_name": self._program})

    def add(self, track: int, record: Any, domain: str, name: str) -> None:
        lasts = record.end > record.start
        event = {
            "type": TrackEvent.TYPE_SLICE_BEGIN if lasts else TrackEvent.TYPE_INSTANT,
            "track_uuid": track,
            "categories": [DOMAIN_NAMES[domain].lower()],
            "name": _valid(name),
            "flow_ids": [record.correlation],
            "debug_annotations": [{"name": "corr_id", "uint_value": record.correlation}],
        }
        self._events.append((record.start, 1, event))
        if lasts:
            end = {"type": TrackEvent.TYPE_SLICE_END, "track_uuid": track}
            self._events.append((record.end, 0, end))

    def encoded(self) -> bytes:
        for time, _, event in sorted(self._events, key=lambda entry: entry[:2]):
            self._packet(timestamp=time, track_event=event)
        return self._trace.SerializeToString()


def _valid(name: str) -> str:
    """A program's or a marker's name may be any bytes, and protobuf takes Unicode only."""
    return name.encode(errors="replace").decode()


def write(recording: Recording, prefix: str, with_statistics: bool) -> Iterator[Path]:
    timeline = _Timeline(os.path.basename(recording.command[0]))
    open_ranges: dict[tuple[int, int], list[int]] = {}
    for call in recording.calls:
        # A track's slices must nest, which ranges that are started and stopped need not.
        ends = open_ranges.setdefault((call.pid, call.thread), [])
        ends[:] = [end for end in ends if end > call.start]
        if ends and call.end > ends[-1]:
            track = timeline.named(call.pid, f"{call.name} #{call.correlation}")
        else:
            track = timeline.thread(call.pid, call.thread)
            ends.append(call.end)
        timeline.add(track, call, call.domain, call.name)
    for kernel in recording.kernels:
        track = timeline.named(kernel.pid, f"GPU {kernel.gpu}, stream {kernel.stream}")
        timeline.add(track, kernel, "kernel", recording.name_of(kernel))
    for copy in recording.copies:
        track = timeline.named(copy.pid, f"copies, stream {copy.stream}, thread {copy.thread}")
        timeline.add(track, copy, "memory_copy", operation_name(copy))
    path = Path(f"{prefix}_results.pftrace")
    path.write_bytes(timeline.encoded())
    yield path
