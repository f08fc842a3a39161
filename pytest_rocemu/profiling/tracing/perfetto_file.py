"""A Perfetto trace: a track for each thread and each stream, with flows from calls to their work.

The protobuf encoding is written out here, because five messages do not justify a dependency.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_rocemu.profiling.tracing.recording import DOMAIN_NAMES, Recording, operation_name

# Field numbers, from Perfetto's protos.
_PACKET = 1
_TIMESTAMP, _SEQUENCE, _EVENT, _TRACK = 8, 10, 11, 60
_UUID, _TRACK_NAME, _PROCESS, _THREAD, _PARENT = 1, 2, 3, 4, 5
_PID, _TID, _PROCESS_NAME = 1, 2, 6
_ANNOTATION, _TYPE, _ON_TRACK, _CATEGORY, _NAME, _FLOW = 4, 9, 11, 22, 23, 47
_ANNOTATION_NUMBER, _ANNOTATION_NAME = 3, 10
_BEGIN, _END, _INSTANT = 1, 2, 3


def _varint(number: int) -> bytes:
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def _message(fields: dict[int, Any]) -> bytes:
    encoded = b""
    for number, value in fields.items():
        if number == _FLOW:
            encoded += _varint(number << 3 | 1) + value.to_bytes(8, "little")
        elif isinstance(value, int):
            encoded += _varint(number << 3) + _varint(value)
        else:
            data = value.encode(errors="replace") if isinstance(value, str) else _message(value)
            encoded += _varint(number << 3 | 2) + _varint(len(data)) + data
    return encoded


class _Timeline:
    def __init__(self, program: str) -> None:
        self.packets: list[dict[int, Any]] = []
        self._program = program
        self._tracks: dict[Any, int] = {}
        self._events: list[tuple[int, int, dict[int, Any]]] = []

    def _track(self, key: Any, description: dict[int, Any]) -> int:
        if key not in self._tracks:
            self._tracks[key] = len(self._tracks) + 1
            self.packets.append({_TRACK: {_UUID: self._tracks[key], **description}})
        return self._tracks[key]

    def thread(self, pid: int, thread: int) -> int:
        self._process(pid)
        return self._track((pid, thread), {_THREAD: {_PID: pid, _TID: thread}})

    def named(self, pid: int, name: str) -> int:
        return self._track((pid, name), {_TRACK_NAME: name, _PARENT: self._process(pid)})

    def _process(self, pid: int) -> int:
        return self._track(pid, {_PROCESS: {_PID: pid, _PROCESS_NAME: self._program}})

    def add(self, track: int, record: Any, domain: str, name: str) -> None:
        event = {
            _TYPE: _BEGIN if record.end > record.start else _INSTANT,
            _ON_TRACK: track,
            _CATEGORY: DOMAIN_NAMES[domain].lower(),
            _NAME: name,
            _FLOW: record.correlation,
            _ANNOTATION: {_ANNOTATION_NAME: "corr_id", _ANNOTATION_NUMBER: record.correlation},
        }
        self._events.append((record.start, 1, event))
        if record.end > record.start:
            self._events.append((record.end, 0, {_TYPE: _END, _ON_TRACK: track}))

    def encoded(self) -> bytes:
        events = sorted(self._events, key=lambda entry: entry[:2])
        packets = self.packets + [{_TIMESTAMP: time, _EVENT: event} for time, _, event in events]
        return b"".join(_message({_PACKET: {_SEQUENCE: 1, **packet}}) for packet in packets)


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
