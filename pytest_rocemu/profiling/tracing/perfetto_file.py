"""A Perfetto trace: a track for each thread and stream, with flows from calls to their work."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

from pytest_rocemu.device.events import Call
from pytest_rocemu.profiling.tracing.recording import (
    API_TABLES,
    DOMAIN_NAMES,
    Recording,
    described_arguments,
)
from pytest_rocemu.profiling.tracing.store import operation_name

_SEQUENCE = 1


class _Timeline:
    """Perfetto sorts packets by their times, and files of packets can be joined."""

    def __init__(self, program: str, file: BinaryIO) -> None:
        self._program, self._file = _valid(program), file
        self._tracks: dict[Any, int] = {}
        self._track_numbers = itertools.count(1)

    def _track(self, key: Any, **description: Any) -> int:
        if key not in self._tracks:
            self._tracks[key] = self._new_track(**description)
        return self._tracks[key]

    def _new_track(self, **description: Any) -> int:
        number = next(self._track_numbers)
        self._packet(track_descriptor={"uuid": number, **description})
        return number

    def _packet(self, **fields: Any) -> None:
        packet = {"trusted_packet_sequence_id": _SEQUENCE, **fields}
        self._file.write(Trace(packet=[packet]).SerializeToString())

    def apart(self, pid: int, name: str) -> int:
        return self._new_track(name=_valid(name), parent_uuid=self._process(pid))

    def thread(self, pid: int, thread: int) -> int:
        self._process(pid)
        return self._track((pid, thread), thread={"pid": pid, "tid": thread})

    def named(self, pid: int, name: str) -> int:
        return self._track((pid, name), name=_valid(name), parent_uuid=self._process(pid))

    def _process(self, pid: int) -> int:
        return self._track(pid, process={"pid": pid, "process_name": self._program})

    def add(self, track: int, record: Any, domain: str, name: str) -> None:
        arguments = described_arguments(record) if isinstance(record, Call) else ()
        lasts = record.end > record.start
        event = {
            "type": TrackEvent.TYPE_SLICE_BEGIN if lasts else TrackEvent.TYPE_INSTANT,
            "track_uuid": track,
            "categories": [DOMAIN_NAMES[domain].lower()],
            "name": _valid(name),
            "flow_ids": [record.correlation],
            "debug_annotations": [
                {"name": "corr_id", "uint_value": record.correlation},
                *({"name": each["name"], "string_value": each["value"]} for each in arguments),
            ],
        }
        self._packet(timestamp=record.start, track_event=event)
        if lasts:
            end = {"type": TrackEvent.TYPE_SLICE_END, "track_uuid": track}
            self._packet(timestamp=record.end, track_event=end)


def _valid(name: str) -> str:
    """A program's or a marker's name may be any bytes, and protobuf takes Unicode only."""
    return name.encode(errors="replace").decode()


def write(recording: Recording, prefix: str) -> Iterator[Path]:
    path = Path(f"{prefix}_results.pftrace")
    with path.open("wb") as file:
        _fill(_Timeline(os.path.basename(recording.command[0]), file), recording)
    yield path


def _fill(timeline: _Timeline, recording: Recording) -> None:
    open_ranges: dict[tuple[int, int], list[int]] = {}
    for call in recording.calls(*API_TABLES):
        # A track's slices must nest, which ranges that are started and stopped need not.
        ends = open_ranges.setdefault((call.pid, call.thread), [])
        ends[:] = [end for end in ends if end > call.start]
        if ends and call.end > ends[-1]:
            track = timeline.apart(call.pid, f"{call.name} #{call.correlation}")
        else:
            track = timeline.thread(call.pid, call.thread)
            ends.append(call.end)
        timeline.add(track, call, call.domain, call.name)
    for kernel in recording.kernels():
        track = timeline.named(kernel.pid, f"GPU {kernel.gpu}, stream {kernel.stream}")
        timeline.add(track, kernel, "kernel", recording.name_of(kernel))
    for copy in recording.copies():
        track = timeline.named(copy.pid, f"copies, stream {copy.stream}, thread {copy.thread}")
        timeline.add(track, copy, "memory_copy", operation_name(copy))
