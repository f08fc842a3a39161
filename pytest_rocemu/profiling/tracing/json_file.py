"""rocprofv3's JSON. Records name their kind and operation by places in `strings.buffer_records`."""

import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_rocemu.device.events import Call, Copy, MemoryEvent
from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.profiling.launches import arch_vgprs, lds_bytes, work_items
from pytest_rocemu.profiling.tracing.agents import agents
from pytest_rocemu.profiling.tracing.recording import (
    API_TABLES,
    DOMAIN_NAMES,
    Recording,
    agent_of,
    described_arguments,
    truncated,
)
from pytest_rocemu.profiling.tracing.statistics import statistics
from pytest_rocemu.profiling.tracing.store import operation_name

_KINDS = ("NONE", *DOMAIN_NAMES.values())
_AGENT_TYPES = {"CPU": 1, "GPU": 2}
_NEVER_RECORDED = "hsa_api scratch_memory rocdecode_api rocjpeg_api"
_NEVER_RECORDED += " pc_sample_host_trap pc_sample_stochastic"


def write(recording: Recording, prefix: str) -> Iterator[Path]:
    processes = (_Process(recording, pid).describe() for pid in recording.pids)
    path = Path(f"{prefix}_results.json")
    with path.open("w") as file:
        file.writelines(_pieces(_Object({"rocprofiler-sdk-tool": processes})))
    yield path


class _Object(dict[str, Any]):
    """An object that holds iterators, which are read only as it is written."""


def _pieces(value: Any) -> Iterator[str]:
    if isinstance(value, _Object):
        members, brackets = ((f"{json.dumps(k)}: ", v) for k, v in value.items()), "{}"
    elif isinstance(value, Iterator):
        members, brackets = (("", each) for each in value), "[]"
    else:
        yield json.dumps(value)
        return
    yield brackets[0]
    for position, (label, member) in enumerate(members):
        yield ", " * bool(position) + label
        yield from _pieces(member)
    yield brackets[1]


def _handle(number: int) -> dict[str, int]:
    return {"handle": number}


def _xyz(extents: tuple[int, int, int]) -> dict[str, int]:
    return dict(zip("xyz", extents, strict=True))


class _Process:
    def __init__(self, recording: Recording, pid: int) -> None:
        self._recording, self._pid = dataclasses.replace(recording, pids=[pid]), pid
        self._operations: dict[str, dict[str, int]] = {kind: {} for kind in _KINDS}
        self._kernels: dict[str, Dispatch] = {}

    def describe(self) -> _Object:
        """The records come first, because writing them fills the tables of names."""
        recording = self._recording
        markers = ({"key": c.correlation, "value": c.name} for c in recording.calls("marker_api"))
        kinds = ({"kind": kind, "operations": list(ops)} for kind, ops in self._operations.items())
        summary = statistics(recording) if recording.request.statistics else {}
        started = recording.store.started.get(self._pid)
        return _Object(
            metadata={
                "pid": self._pid,
                "command": started.command if started else recording.command,
                "node": {"hostname": os.uname().nodename},
                "emulated_by": "rocemu",
            },
            agents=list(map(self._agent, agents(recording.target, recording.gpus))),
            counters=[
                {"id": _handle(number), "name": name}
                for number, name in enumerate(recording.request.counters, start=1)
            ],
            callback_records=_Object(counter_collection=self._counter_records()),
            buffer_records=self._buffer_records(),
            strings=_Object(buffer_records=kinds, marker_api=markers),
            code_objects=[],
            kernel_symbols=self._kernel_symbols(),
            host_functions=[],
            summary=(_Object(domain=table.upper(), stats=rows) for table, rows in summary.items()),
        )

    def _agent(self, facts: dict[str, Any]) -> dict[str, Any]:
        identity = {"id": _handle(facts["Node_Id"]), "type": _AGENT_TYPES[facts["Agent_Type"]]}
        return identity | {name.lower(): value for name, value in facts.items()}

    def _common(self, record: Any, domain: str, operation: str) -> dict[str, Any]:
        kind = DOMAIN_NAMES[domain]
        operations = self._operations[kind]
        return {
            "kind": _KINDS.index(kind),
            "operation": operations.setdefault(operation, len(operations)),
            "thread_id": record.thread,
            "correlation_id": {"internal": record.correlation, "external": 0},
            "start_timestamp": record.start,
            "end_timestamp": record.end,
        }

    def _buffer_records(self) -> _Object:
        recording = self._recording
        return _Object(
            {name: [] for name in _NEVER_RECORDED.split()},
            **{table: map(self._call, recording.calls(table)) for table in API_TABLES},
            kernel_dispatch=map(self._dispatch, recording.kernels()),
            memory_copy=map(self._copy, recording.copies()),
            memory_allocation=map(self._memory_event, recording.memory_events()),
        )

    def _call(self, call: Call) -> dict[str, Any]:
        if call.domain == "marker":  # Its name is its message, which is among the strings.
            function = "roctxRangePushA" if call.end > call.start else "roctxMarkA"
            return self._common(call, call.domain, function)
        outcome = {"args": list(described_arguments(call)), "retval": call.result}
        return self._common(call, call.domain, call.name) | outcome

    def _copy(self, copy: Copy) -> dict[str, Any]:
        return self._common(copy, "memory_copy", operation_name(copy)) | {
            "src_agent_id": _handle(agent_of(copy.source)),
            "dst_agent_id": _handle(agent_of(copy.destination)),
            "bytes": copy.size,
            "stream_id": _handle(copy.stream),
        }

    def _memory_event(self, event: MemoryEvent) -> dict[str, Any]:
        return self._common(event, "memory_allocation", operation_name(event)) | {
            "agent_id": _handle(agent_of(event.gpu)),
            "address": _handle(event.address),
            "allocation_size": event.size,
        }

    def _dispatch(self, kernel: Dispatch) -> dict[str, Any]:
        self._kernels[kernel.symbol] = kernel
        facts = {
            "agent_id": _handle(agent_of(kernel.gpu)),
            "queue_id": _handle(kernel.stream + 1),
            "kernel_id": self._recording.kernel_ids[kernel.symbol],
            "dispatch_id": kernel.id,
            "private_segment_size": kernel.resources.scratch_bytes,
            "group_segment_size": lds_bytes(kernel),
            "workgroup_size": _xyz(kernel.block),
            "grid_size": _xyz(work_items(kernel)),
        }
        common = self._common(kernel, "kernel", "KERNEL_DISPATCH_COMPLETE")
        return common | {"dispatch_info": facts, "stream_id": _handle(kernel.stream)}

    def _counter_records(self) -> Iterator[dict[str, Any]]:
        for kernel, values in self._recording.counted() if self._recording.request.counters else ():
            numbered = enumerate(values, start=1)
            if found := [{"counter_id": _handle(n), "value": value} for n, (_, value) in numbered]:
                described = self._dispatch(kernel)
                yield {"thread_id": kernel.thread, "dispatch_data": described, "records": found}

    def _kernel_symbols(self) -> Iterator[dict[str, Any]]:
        """A kernel's id is its place in the list, as in rocprofv3's own files."""
        yield {"kernel_id": 0, "kernel_name": ""}
        for symbol, number in self._recording.kernel_ids.items():
            described = {"kernel_id": number, "kernel_name": f"{symbol}.kd"}
            if kernel := self._kernels.get(symbol):
                described |= {
                    "formatted_kernel_name": self._recording.name_of(kernel),
                    "demangled_kernel_name": kernel.kernel,
                    "truncated_kernel_name": truncated(kernel.kernel),
                    "group_segment_size": kernel.resources.lds_bytes,
                    "private_segment_size": kernel.resources.scratch_bytes,
                    "sgpr_count": kernel.resources.sgprs,
                    "arch_vgpr_count": arch_vgprs(kernel, self._recording.target),
                    "accum_vgpr_count": kernel.resources.agprs,
                }
            yield described
